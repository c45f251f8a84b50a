/* How good a set of answers is: accuracy, log loss and calibration. */
#ifndef SK_ENGINE_FIT_MEASURES_H
#define SK_ENGINE_FIT_MEASURES_H

#include <float.h>
#include <math.h>

#include "saker/decide.h"

enum { SK_CONFIDENCE_BINS = 10 };

/* Starts as {0}. */
typedef struct sk_tally {
    size_t answers, correct;
    size_t true_answers, true_labels, true_both; /* of boolean fields */
    double log_loss;                             /* summed */
    struct sk_confidence_bin {
        size_t answers, correct;
        double confidence; /* summed */
    } bins[SK_CONFIDENCE_BINS];
} sk_tally;

void sk_tally_add(sk_tally *tally, const saker_field *field, const double *probabilities,
                  int32_t label);

/* The sum over the bins of |confidence - correct|. For each answer, that is the expected
 * calibration error. */
double sk_tally_confidence_gap(const sk_tally *tally);

/* Finite, also for a probability that has underflowed. */
static inline double sk_log_probability(double probability) {
    return log(fmax(probability, DBL_MIN));
}

#endif
