/* All that a decider knows of a profile. An array of probabilities or flags has one element for
 * each choice of each field: see sk_field.first_choice. */
#ifndef SK_ENGINE_DECIDE_CALIBRATOR_H
#define SK_ENGINE_DECIDE_CALIBRATOR_H

#include "saker/decide.h"
#include "saker/sequence.h"

/* One text's way through a profile's heads. */
typedef struct sk_reading {
    saker_text text;
    double *probabilities; /* to fill */
    size_t prompt_tokens, reused_tokens;
    saker_error *error; /* its status is SAKER_OK, until this text alone fails */
} sk_reading;

/* A profile at work for one decider. Its calls must be safe from several threads. */
typedef struct sk_calibrator sk_calibrator;
struct sk_calibrator {
    /* Exactly one of these two is set. The first corrects the model's own probabilities in place.
     * The second takes the place of the decider's prompt and token trees. */
    void (*rescale)(const sk_calibrator *self, double *probabilities);
    saker_status (*read)(sk_calibrator *self, sk_reading *readings, size_t count,
                         const saker_step_options *options, saker_error *error);

    /* Marks the conformal sets, given the final probabilities. */
    void (*mark_sets)(const sk_calibrator *self, const double *probabilities, double error_rate,
                      bool *in_set);
    void (*close)(sk_calibrator *self);

    size_t cached_tokens; /* of the prompt of `read` */
    size_t examples;      /* behind the sets of the field that has most */
};

/* May run one short step. Fails if the profile was fitted for another model or schema. */
typedef saker_status sk_calibrator_open_fn(const saker_profile *profile, saker_model *model,
                                           const saker_schema *schema, size_t max_context,
                                           sk_calibrator **calibrator, saker_error *error);

/* A saker_profile starts with this. */
typedef struct sk_profile_base {
    sk_calibrator_open_fn *open;
} sk_profile_base;

#endif
