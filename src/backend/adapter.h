/* An adapter as a back end sees it: addends for the products of some matrices. */
#ifndef SK_BACKEND_ADAPTER_H
#define SK_BACKEND_ADAPTER_H

#include "kernel/matrix.h"

/* Adds (x . down) . up to the product of `matrix` and x. Here x is the plain normalized input,
 * before a packed matrix's column scales, rotation and rounding. Padding is zero. */
typedef struct sk_low_rank {
    const sk_matrix *matrix;
    size_t rank;
    const float *down;  /* [matrix columns][down_stride] */
    const float *up;    /* [matrix rows / SK_STRIP_ROWS, rounded up][rank][SK_STRIP_ROWS] */
    size_t down_stride; /* the rank, rounded up to SK_LANES */
} sk_low_rank;

typedef struct sk_adapter {
    const sk_low_rank *addends; /* [count], by rising address of their matrices */
    size_t count;
    size_t rank;       /* the greatest */
    uint64_t identity; /* a hash of the values, and never 0 */
} sk_adapter;

/* NULL if there is none. `adapter` may be NULL. */
const sk_low_rank *sk_adapter_find(const sk_adapter *adapter, const sk_matrix *matrix);

/* The order of an adapter's addends, for qsort. */
int sk_low_rank_compare(const void *left, const void *right);

#endif
