/* Where one reply stands in a grammar. A position counts the tokens that it has accepted. A
 * matcher belongs to one thread at a time; any number of them may share a grammar. */
#ifndef SK_DECODE_GRAMMAR_MATCHER_H
#define SK_DECODE_GRAMMAR_MATCHER_H

#include "saker/grammar.h"

#include "text/tokenizer/tokenizer.h"

typedef struct sk_grammar_matcher sk_grammar_matcher;

/* The tokenizer that a grammar was made for. */
const saker_tokenizer *sk_grammar_tokenizer(const saker_grammar *grammar);

/* The grammar must outlive the matcher. `vocabulary` is the model's, which may be larger or smaller
 * than the tokenizer's. */
saker_status sk_grammar_matcher_create(const saker_grammar *grammar, int32_t vocabulary,
                                       sk_grammar_matcher **matcher, saker_error *error);
void sk_grammar_matcher_free(sk_grammar_matcher *matcher);

/* Sets to -INFINITY each of `logits`, [vocabulary], whose token cannot come next. End tokens stay
 * where the grammar may end, and other control tokens where it names them. Fails if none stays. */
saker_status sk_grammar_mask(sk_grammar_matcher *matcher, float *logits, saker_error *error);

/* Fails, and changes nothing, if the token cannot come next. */
saker_status sk_grammar_accept(sk_grammar_matcher *matcher, saker_token token, saker_error *error);

/* Returns to the state before the token at `position`, if there is one, was accepted. */
void sk_grammar_rewind(sk_grammar_matcher *matcher, size_t position);

/* Whether the text so far is one of the grammar's. */
bool sk_grammar_may_end(const sk_grammar_matcher *matcher);

/* Whether, besides, nothing but an end token can follow. */
bool sk_grammar_is_complete(const sk_grammar_matcher *matcher);

/* Appends to `tokens`, without accepting them, those that the grammar forces from here, split as
 * the tokenizer splits that text. A token that might merge with what follows is left to the model,
 * and so is an end token. Often there are none. */
saker_status sk_grammar_forced(sk_grammar_matcher *matcher, sk_token_list *tokens,
                               saker_error *error);

#endif
