/* Profiles: what labelled examples teach about one schema on one model. A decider that is given
 * one answers more accurately, with calibrated probabilities and conformal sets. */
#ifndef SAKER_PROFILE_H
#define SAKER_PROFILE_H

#include "saker/common.h"
#include "saker/decide.h"

#define SAKER_NO_LABEL (-1)
#define SAKER_MIN_EXAMPLES 10
#define SAKER_MAX_EXAMPLES 20000

typedef enum saker_fit_method {
    SAKER_FIT_BEST = 0,    /* whichever of the two does better in cross-validation */
    SAKER_FIT_HEADS = 1,   /* linear heads on the states of early layers, where the pass ends */
    SAKER_FIT_SCALING = 2, /* a temperature and biases on the model's own answers */
} saker_fit_method;

typedef struct saker_fit_options {
    size_t size;
    saker_fit_method method;
    int32_t max_context; /* as in saker_decider_options */
    /* How many examples are also answered without a profile, for the report's "before" and to try
     * scaling on. That pass is slow. 0: a number that bounds its cost; -1: none. A fit that ends
     * in scaling answers all of them. */
    int32_t baseline_examples;

    /* Called on the fitting thread. `fraction` runs from 0 to 1 for each stage. */
    void (*on_progress)(void *user, const char *stage, double fraction);
    /* Told of an example whose text cannot be used, which is left out. NULL: the fit fails. */
    void (*on_bad_example)(void *user, size_t example, const char *message);
    saker_cancel_fn *cancel;
    void *user;
} saker_fit_options;

/* `labels` is [count][fields]: the index of the right choice, or SAKER_NO_LABEL. Every field needs
 * SAKER_MIN_EXAMPLES labels. The profile is immutable, and borrows nothing. */
SAKER_API saker_status saker_profile_fit(saker_model *model, const saker_schema *schema,
                                         const saker_text *texts, const int32_t *labels,
                                         size_t count, const saker_fit_options *options,
                                         saker_profile **profile, saker_error *error);

/* Whether it suits a model and a schema is checked by the decider that is given it. */
SAKER_API saker_status saker_profile_load(const char *path, saker_profile **profile,
                                          saker_error *error);

/* Replaces `path` atomically. */
SAKER_API saker_status saker_profile_save(const saker_profile *profile, const char *path,
                                          saker_error *error);
SAKER_API void saker_profile_free(saker_profile *profile);

/* The schema that it was fitted for. Lent for the profile's lifetime. */
SAKER_API const saker_schema *saker_profile_schema(const saker_profile *profile);

/* What the fit chose and measured, as a JSON object on one line; docs/profiles.md lists its
 * members. Lent for the profile's lifetime. */
SAKER_API const char *saker_profile_report(const saker_profile *profile);

#endif
