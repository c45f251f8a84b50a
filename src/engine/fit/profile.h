/* What stands behind the public profile. */
#ifndef SK_ENGINE_FIT_PROFILE_H
#define SK_ENGINE_FIT_PROFILE_H

#include "saker/profile.h"

#include "base/arena.h"
#include "engine/decide/schema.h"
#include "engine/fit/reader.h"

typedef struct sk_fitted_field {
    /* With heads: [choices - 1][size]. The last choice's score is 0. */
    float *weights;
    double *scaling; /* see scaling.h */

    double *truths; /* [truth_count], rising: the held-out probabilities of the right choices */
    size_t truth_count;
} sk_fitted_field;

/* Sizes are those of the view. */
struct saker_profile {
    sk_profile_base base;
    bool has_heads;
    const char *report;

    const char *family;
    int32_t layers;
    sk_view view;
    float *probes; /* [SK_PROBES][size of its sk_probe_view] */

    float *means, *gains; /* [size], with heads: they standardize a text's states */
    saker_schema *schema;
    sk_fitted_field *fields; /* one for each of the schema's */
    sk_arena arena;
};

/* An empty profile. */
saker_status sk_profile_create(saker_profile **profile, saker_error *error);

/* Standardizes a text's states, and gives each block its pooling's length. The whole has 1. */
void sk_profile_normalize(const saker_profile *profile, float *states);

#endif
