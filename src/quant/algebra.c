#include "quant/algebra.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"

enum { BAND = SK_MAX_GROUP, PIECE_DEPTH = 128, PIECE_WIDTH = 32, TASK_WIDTH = 128 };

void sk_add_product(const sk_kernels *kernels, sk_gemm product) {
    sk_gemm piece = product;
    piece.b_type = SK_TYPE_F32;
    piece.accumulate = true;
    for (size_t k = 0; k < product.k; k += PIECE_DEPTH)
        for (size_t n = 0; n < product.n; n += PIECE_WIDTH) {
            piece.k = SK_MIN(product.k - k, (size_t)PIECE_DEPTH);
            piece.n = SK_MIN(product.n - n, (size_t)PIECE_WIDTH);
            piece.a = product.a + k;
            piece.b = (const float *)product.b + k * product.b_stride + n;
            piece.c = product.c + n;
            kernels->gemm(&piece);
        }
}

static inline void butterfly(float *restrict a, float *restrict b) {
    for (size_t i = 0; i < SK_LANES; i++) {
        float sum = a[i] + b[i];
        b[i] = a[i] - b[i];
        a[i] = sum;
    }
}

void sk_hadamard_rows(float *rows, size_t stride, size_t width) {
    for (size_t column = 0; column < width; column += SK_LANES)
        for (size_t distance = 1; distance < SK_MAX_GROUP; distance *= 2)
            for (size_t row = 0; row < SK_MAX_GROUP; row = (row + distance + 1) & ~distance)
                butterfly(rows + row * stride + column, rows + (row + distance) * stride + column);
}

typedef struct outer_job {
    const sk_kernels *kernels;
    sk_square sum;
    const float *x, *weights;
    size_t count, stride, columns;
} outer_job;

enum { OUTER_ROWS = 3 * BAND };

static void add_outer_band(void *context, size_t task, int thread) {
    (void)thread;
    const outer_job *job = context;
    size_t first = task * OUTER_ROWS, rows = SK_MIN(job->columns - first, (size_t)OUTER_ROWS);
    float transposed[OUTER_ROWS][PIECE_DEPTH + SK_LANES];
    for (size_t done = 0; done < job->count; done += PIECE_DEPTH) {
        size_t samples = SK_MIN(job->count - done, (size_t)PIECE_DEPTH);
        const float *x = job->x + done * job->stride + first;
        for (size_t s = 0; s < samples; s++)
            for (size_t r = 0; r < rows; r++)
                transposed[r][s] = x[s * job->stride + r] * job->weights[done + s];
        sk_add_product(job->kernels,
                       (sk_gemm){.m = rows,
                                 .n = job->sum.size - first,
                                 .k = samples,
                                 .a = transposed[0],
                                 .a_stride = SK_COUNT(transposed[0]),
                                 .b = x,
                                 .b_stride = job->stride,
                                 .c = job->sum.values + first * job->sum.stride + first,
                                 .c_stride = job->sum.stride});
    }
}

void sk_add_outer_products(const sk_compute *compute, sk_square sum, const float *x, size_t count,
                           size_t stride, size_t columns, const float *weights) {
    outer_job job = {compute->kernels, sum, x, weights, count, stride, columns};
    sk_pool_run(compute->pool, SK_CEIL_DIV(columns, OUTER_ROWS), add_outer_band, &job);
}

/* One band of rows at a time: first its diagonal block, then the rest of its columns. */
typedef struct cholesky_job {
    const sk_kernels *kernels;
    sk_square matrix;
    size_t first; /* the band's first row */
    float
        *factors; /* [BAND][stride]: minus V's columns above each of the band's diagonal entries */
} cholesky_job;

static void subtract_earlier_bands(const cholesky_job *job, size_t column, size_t width) {
    float *v = job->matrix.values;
    size_t stride = job->matrix.stride;
    sk_add_product(job->kernels, (sk_gemm){.m = BAND,
                                           .n = width,
                                           .k = job->first,
                                           .a = job->factors,
                                           .a_stride = stride,
                                           .b = v + column,
                                           .b_stride = stride,
                                           .c = v + job->first * stride + column,
                                           .c_stride = stride});
}

/* Takes the band's earlier rows off one of its rows, and returns that part of the row. */
static float *reduce_row(const cholesky_job *job, size_t r, size_t column, size_t width) {
    size_t stride = job->matrix.stride;
    float *band = job->matrix.values + job->first * stride + column;
    job->kernels->gemm(&(sk_gemm){.m = 1,
                                  .n = width,
                                  .k = r,
                                  .a = job->factors + r * stride + job->first,
                                  .b = band,
                                  .b_stride = stride,
                                  .c = band + r * stride,
                                  .b_type = SK_TYPE_F32,
                                  .accumulate = true});
    return band + r * stride;
}

static void factor_diagonal_block(const cholesky_job *job) {
    subtract_earlier_bands(job, job->first, BAND);
    for (size_t r = 0; r < BAND; r++) {
        float *row = reduce_row(job, r, job->first, BAND);
        float pivot = sqrtf(SK_MAX(row[r], 1e-12f)); /* rounding can leave it below zero */
        for (size_t i = 0; i < BAND; i++) {
            row[i] = i > r ? row[i] / pivot : i == r ? pivot : 0;
            job->factors[i * job->matrix.stride + job->first + r] = -row[i];
        }
    }
}

static void factor_columns(void *context, size_t task, int thread) {
    (void)thread;
    const cholesky_job *job = context;
    size_t column = job->first + BAND + task * TASK_WIDTH;
    size_t width = SK_MIN(job->matrix.size - column, (size_t)TASK_WIDTH);
    subtract_earlier_bands(job, column, width);
    for (size_t r = 0; r < BAND; r++) {
        float *row = reduce_row(job, r, column, width);
        float pivot = job->matrix.values[(job->first + r) * (job->matrix.stride + 1)];
        job->kernels->blend(row, 1 / pivot, row, 0, width);
    }
}

saker_status sk_cholesky(const sk_compute *compute, sk_square matrix, saker_error *error) {
    cholesky_job job = {compute->kernels, matrix, 0, calloc(BAND * matrix.stride, sizeof(float))};
    if (!job.factors)
        return sk_fail_memory(error);
    for (; job.first < matrix.size; job.first += BAND) {
        for (size_t above = 0; above < job.first; above++)
            for (size_t r = 0; r < BAND; r++)
                job.factors[r * matrix.stride + above] =
                    -matrix.values[above * matrix.stride + job.first + r];
        factor_diagonal_block(&job);
        sk_pool_run(compute->pool, SK_CEIL_DIV(matrix.size - job.first - BAND, TASK_WIDTH),
                    factor_columns, &job);
    }
    free(job.factors);
    return SAKER_OK;
}

/* One band of rows at a time, from the last, so that the rows below it are already inverted. */
typedef struct inversion_job {
    const sk_kernels *kernels;
    sk_square matrix;
    size_t first;   /* the band's first row */
    float *negated; /* [BAND][stride]: minus the band's rows of V */
} inversion_job;

static void invert_columns(void *context, size_t task, int thread) {
    (void)thread;
    const inversion_job *job = context;
    size_t stride = job->matrix.stride, column = job->first + task * BAND;
    float *block = job->matrix.values + job->first * stride + column;
    for (size_t r = 0; r < BAND; r++)
        for (size_t i = 0; i < BAND; i++)
            block[r * stride + i] = task == 0 && i == r ? 1 : 0;
    sk_add_product(job->kernels, (sk_gemm){.m = BAND,
                                           .n = BAND,
                                           .k = column - job->first,
                                           .a = job->negated + job->first + BAND,
                                           .a_stride = stride,
                                           .b = task ? block + BAND * stride : block,
                                           .b_stride = stride,
                                           .c = block,
                                           .c_stride = stride});
    for (size_t r = BAND; r-- > 0;) {
        const float *diagonal = job->negated + r * stride + job->first + r;
        float *row = block + r * stride;
        for (size_t below = 1; r + below < BAND; below++)
            job->kernels->blend(row, 1, row + below * stride, diagonal[below], BAND);
        job->kernels->blend(row, -1 / *diagonal, row, 0, BAND);
    }
}

saker_status sk_invert_triangle(const sk_compute *compute, sk_square matrix, saker_error *error) {
    inversion_job job = {compute->kernels, matrix, matrix.size,
                         calloc(BAND * matrix.stride, sizeof(float))};
    if (!job.negated)
        return sk_fail_memory(error);
    while (job.first) {
        job.first -= BAND;
        for (size_t i = 0; i < BAND * matrix.stride; i++)
            job.negated[i] = -matrix.values[job.first * matrix.stride + i];
        sk_pool_run(compute->pool, (matrix.size - job.first) / BAND, invert_columns, &job);
    }
    free(job.negated);
    return SAKER_OK;
}
