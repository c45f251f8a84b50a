/* From scores to probabilities: the softmax of scale x score + bias, with one scale and a bias for
 * each choice. It calibrates a head's outputs and the model's own log-probabilities alike. */
#ifndef SK_ENGINE_FIT_SCALING_H
#define SK_ENGINE_FIT_SCALING_H

#include "base/error.h"

/* One field's labelled examples. */
typedef struct sk_scored {
    const double *scores;  /* [count][choices], finite */
    const int32_t *labels; /* [count] */
    size_t count, choices;
} sk_scored;

/* A scaling is an array [choices + 1]: the biases, then the scale, which is never negative. */

/* `probabilities` may be `scores`. */
void sk_scaling_apply(const double *scaling, const double *scores, size_t choices,
                      double *probabilities);

/* Minimizes the log loss plus bias_penalty / 2 x the biases' squares, and a weak penalty that keeps
 * the scale finite. `*loss` is that sum. */
saker_status sk_scaling_fit(const sk_scored *data, double bias_penalty, double *scaling,
                            double *loss, saker_error *error);

/* Chooses the penalty by cross-validation. `held_out` [count][choices] gets each example's
 * probabilities under a scaling that was fitted without it. */
saker_status sk_scaling_validate(const sk_scored *data, double *scaling, double *held_out,
                                 saker_error *error);

#endif
