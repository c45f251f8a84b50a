/* What samples of a matrix's input say about how to quantize that matrix. */
#ifndef SK_QUANT_STATISTICS_H
#define SK_QUANT_STATISTICS_H

#include "base/pages.h"
#include "quant/algebra.h"

/* Correlations are used within blocks of at most this many columns: more would cost time in
 * proportion, and there are too few samples to estimate them. */
enum { SK_MAX_FEEDBACK_COLUMNS = 2048 };

/* Starts as {0}, and can be filled again. */
typedef struct sk_statistics {
    size_t columns;       /* rounded up to SK_MAX_GROUP */
    size_t block_columns; /* a multiple of SK_MAX_GROUP; the last block may be smaller */
    float *column_scales; /* [columns], for the input */
    bool has_feedback;
    sk_pages memory;
} sk_statistics;

/* For the block at column `first`, in scaled and rotated coordinates. With errors e in a row's
 * weights, the row's output is off by the sum over j of F[j][j] x (e[j] + sum over i > j of
 * F[j][i] x e[i])^2, in the mean square. So if columns are rounded from last to first, each can
 * make up for those before it. The values are NULL if there were no samples. */
sk_square sk_feedback_block(const sk_statistics *statistics, size_t first);

typedef struct sk_samples {
    const float *values; /* [count][stride], with each row readable up to a whole group */
    size_t count, stride, columns;
    size_t sink_count; /* this many, at the start, become the values of first positions */
} sk_samples;

/* With no samples the statistics say that all columns are alike. */
saker_status sk_statistics_measure(sk_statistics *statistics, const sk_compute *compute,
                                   const sk_samples *samples, saker_error *error);
void sk_statistics_free(sk_statistics *statistics);

#endif
