/* Finding added tokens in a text, before the rest of it is split and merged. */
#ifndef SK_TEXT_TOKENIZER_ADDED_TOKENS_H
#define SK_TEXT_TOKENIZER_ADDED_TOKENS_H

#include "base/arena.h"
#include "text/tokenizer/image.h"
#include "text/tokenizer/normalizer.h"

/* The tokens to look for at one point of the pipeline. */
typedef struct sk_added_set {
    struct sk_added_token *tokens; /* [count], sorted by text */
    size_t count, capacity;
    bool first_bytes[256];
} sk_added_set;

/* Starts as {0}, and borrows from the image. */
typedef struct sk_added_tokens {
    sk_added_set raw, normalized;
    struct sk_added_token *normalized_by_id; /* [normalized.count] */
    bool *is_control;                        /* [token_count] */
    sk_regex word_character;                 /* compiled if a token must be a single word */
    sk_arena arena;
} sk_added_tokens;

saker_status sk_added_tokens_read(const sk_image *image, const sk_normalizer *normalizer,
                                  sk_added_tokens *added, saker_error *error);
void sk_added_tokens_free(sk_added_tokens *added);

/* The spelling that a token is decoded from: for a normalized one, what the normalizer made. */
sk_bytes sk_added_spelling(const sk_added_tokens *added, const sk_image *image, saker_token token);

/* A pass over a text. Set the first four fields, and zero the rest. */
typedef struct sk_added_scan {
    const sk_added_tokens *added;
    const sk_added_set *set;
    sk_matcher *matcher;
    sk_span text;
    size_t searched;  /* where the search goes on */
    size_t consumed;  /* the end of the last token, with the space that it stripped */
    size_t space_end; /* the furthest that stripping has reached */
} sk_added_scan;

/* Yields the next token and the text before it. The token is -1 with the text after the last. */
saker_status sk_added_next(sk_added_scan *scan, sk_span *before, saker_token *token,
                           saker_error *error);

#endif
