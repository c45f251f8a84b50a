/* Linear heads in the dual form, whose cost grows with the examples and not with the features.
 * One factorization gives a head, and also each example's scores under a head fitted without it. */
#ifndef SK_ENGINE_FIT_DUAL_H
#define SK_ENGINE_FIT_DUAL_H

#include "base/arena.h"
#include "quant/algebra.h"

typedef struct sk_features {
    float *values;      /* [count][size] */
    size_t count, size; /* the size is a multiple of SK_LANES */
} sk_features;

/* The products of all pairs of examples, in the upper triangle. */
saker_status sk_gram(const sk_compute *compute, sk_features features, sk_arena *arena,
                     sk_square *gram, saker_error *error);

/* The inverse of gram + penalty x I for some of the examples, as U UT - s sT / sum(s), whose second
 * term leaves the intercept unpenalized. */
typedef struct sk_dual {
    const size_t *rows; /* [count] of the Gram matrix, rising */
    size_t count;
    double penalty;
    sk_square root;   /* U */
    double *sums;     /* [count]: s */
    double *diagonal; /* [count] of the inverse */
    double total;     /* sum(s) */
} sk_dual;

/* Borrows `rows`, of which there are at least two. */
saker_status sk_dual_factor(const sk_compute *compute, sk_square gram, const size_t *rows,
                            size_t count, double penalty, sk_arena *arena, sk_dual *dual,
                            saker_error *error);

/* A choice's score is its intercept, plus the sum over the dual's examples of their coefficient x
 * their product with the input. */
typedef struct sk_dual_head {
    const int32_t *labels; /* [count] */
    size_t choices;
    double *coefficients; /* [count][choices] */
    double *intercepts;   /* [choices] */
    double *held_out;     /* [count][choices] */
} sk_dual_head;

/* Ridge regression onto the labels' indicators. `head` comes with its labels and choices set. */
saker_status sk_dual_ridge(const sk_dual *dual, sk_arena *arena, sk_dual_head *head,
                           saker_error *error);

/* Turns that head into linear discriminant analysis with equal priors, whose scatter within choices
 * is shrunk by the same penalty. Every choice needs an example, and one that has no other gets
 * held-out scores of zero. */
saker_status sk_dual_discriminate(const sk_dual *dual, sk_arena *arena, sk_dual_head *head,
                                  saker_error *error);

#endif
