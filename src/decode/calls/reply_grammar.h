/* The grammar of a whole reply: its reasoning, and then content, calls or both. */
#ifndef SK_DECODE_CALLS_REPLY_GRAMMAR_H
#define SK_DECODE_CALLS_REPLY_GRAMMAR_H

#include "saker/grammar.h"

#include "text/reply/layout.h"

/* `schema` is the JSON Schema of the content; its data is NULL if that is free text. The
 * tools' parameters learn their rules. */
saker_status sk_reply_grammar(const saker_tokenizer *tokenizer, const sk_reply_layout *layout,
                              sk_bytes schema, saker_grammar **grammar, saker_error *error);

#endif
