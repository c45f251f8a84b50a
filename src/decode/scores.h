/* The logprobs of a run of tokens. */
#ifndef SK_DECODE_SCORES_H
#define SK_DECODE_SCORES_H

#include "saker/generate.h"

/* Starts with only `top_count` set, to at most the vocabulary. Lower `count` to drop the latest. */
typedef struct sk_scores {
    size_t top_count, count;
    saker_alternative *entries; /* [count][1 + top_count]: the token, then its alternatives */
    size_t capacity;
} sk_scores;

void sk_scores_free(sk_scores *scores);

/* Scores `token` under `logits`, [vocabulary], which is NULL if nothing came before it. */
saker_status sk_scores_add(sk_scores *scores, saker_token token, const float *logits,
                           int32_t vocabulary, saker_error *error);

/* Borrows from `scores` until they change. */
saker_logprob sk_scores_get(const sk_scores *scores, size_t index);

/* Copies all of them into one block, to be released with free. */
saker_status sk_scores_copy(const sk_scores *scores, saker_logprob **copy, saker_error *error);

#endif
