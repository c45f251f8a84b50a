/* Choosing a token from logits. The filters and their order are those of transformers. */
#ifndef SK_DECODE_SAMPLER_H
#define SK_DECODE_SAMPLER_H

#include "saker/generate.h"

#define SK_SAMPLER_MAX_VOCABULARY (1 << 23)

typedef struct sk_sampler sk_sampler;

/* Copies the sampling fields of `options`. No later call allocates. */
saker_status sk_sampler_create(const saker_generate_options *options, int32_t vocabulary,
                               sk_sampler **sampler, saker_error *error);
void sk_sampler_free(sk_sampler *sampler);

/* The lower id in a tie; -1 if no logit is above -INFINITY. */
saker_token sk_likeliest(const float *logits, int32_t vocabulary);

/* Chooses from `logits`, [vocabulary], with the random number that `draw_number` picks from the
 * seed's stream. NaN counts as -INFINITY. Returns -1 if every logit is one of the two. */
saker_token sk_sampler_choose(sk_sampler *sampler, const float *logits, uint64_t draw_number);

#endif
