/* Choosing a token from logits. The filters and their order are those of transformers. */
#ifndef SK_DECODE_SAMPLER_H
#define SK_DECODE_SAMPLER_H

#include "saker/generate.h"

#define SK_SAMPLER_MAX_VOCABULARY (1 << 23)

typedef struct sk_sampler sk_sampler;

/* Checks and copies the sampling fields of `options`. No later call allocates. */
saker_status sk_sampler_create(const saker_generate_options *options, int32_t vocabulary,
                               sk_sampler **sampler, saker_error *error);
void sk_sampler_free(sk_sampler *sampler);

/* The tokens that the repetition penalty weakens, as a stack: forget the latest one first. */
void sk_sampler_remember(sk_sampler *sampler, saker_token token);
void sk_sampler_forget(sk_sampler *sampler, saker_token token);

/* Chooses the reply's token at `position`, leaving the penalty applied to `logits`, [vocabulary].
 * NaN counts as -INFINITY. Fails if every logit is one of the two. */
saker_status sk_sampler_choose(sk_sampler *sampler, float *logits, size_t position,
                               saker_token *token, saker_error *error);

#endif
