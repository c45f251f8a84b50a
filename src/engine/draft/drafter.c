#include "engine/draft/drafter.h"

#include <math.h>

#include "decode/sampler.h"

/* Tokens this far below the best logit add nothing to the confidence. */
static const float negligible_logit = -10;

void sk_draft_add_likeliest(sk_draft *draft, const float *logits, int32_t vocabulary) {
    saker_token best = sk_likeliest(logits, vocabulary);
    if (best < 0 || isinf(logits[best]))
        return;
    float mass = 0, highest = logits[best];
    for (saker_token token = 0; token < vocabulary; token++)
        if (logits[token] - highest > negligible_logit)
            mass += expf(logits[token] - highest);
    sk_draft_add(draft, best, 1 / mass);
}
