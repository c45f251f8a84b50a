/* What the options do to single logits: biases, banned tokens, and the three penalties. */
#ifndef SK_DECODE_PENALTIES_H
#define SK_DECODE_PENALTIES_H

#include "saker/generate.h"

#include "base/arena.h"

typedef struct sk_penalties {
    float repetition, presence, frequency;
    saker_logit_bias *biases; /* [bias_count]; a banned token has one of -INFINITY */
    size_t bias_count;

    /* NULL while no penalty is on. */
    saker_token *used; /* [used_count] of [vocabulary], in order of first use */
    size_t used_count;
    bool *used_before;    /* [vocabulary]: in the prompt, or listed by the options */
    uint32_t *reply_uses; /* [vocabulary] */
} sk_penalties;

/* Keeps what it needs in `arena`. No later call allocates. */
saker_status sk_penalties_init(sk_penalties *penalties, const saker_generate_options *options,
                               saker_token_span prompt, int32_t vocabulary, sk_arena *arena,
                               saker_error *error);

/* The reply's tokens, as a stack: forget the latest one first. */
void sk_penalties_remember(sk_penalties *penalties, saker_token token);
void sk_penalties_forget(sk_penalties *penalties, saker_token token);

void sk_penalties_apply(const sk_penalties *penalties, float *logits);

/* Whether the token is banned, whatever its logit. */
bool sk_penalties_forbid(const sk_penalties *penalties, saker_token token);

#endif
