/* Dense float linear algebra on the kernels. Results do not depend on the threads. */
#ifndef SK_QUANT_ALGEBRA_H
#define SK_QUANT_ALGEBRA_H

#include "base/pool.h"
#include "kernel/kernel.h"

typedef struct sk_compute {
    const sk_kernels *kernels;
    sk_pool *pool;
} sk_compute;

/* `size` is a multiple of SK_MAX_GROUP. */
typedef struct sk_square {
    float *values; /* [size][stride] */
    size_t size, stride;
} sk_square;

/* c += a x b for f32 operands of any size, in pieces that fit the first-level cache. */
void sk_add_product(const sk_kernels *kernels, sk_gemm product);

/* Multiplies SK_MAX_GROUP rows of `width` floats, a multiple of SK_LANES, by the Hadamard matrix
 * from the left. */
void sk_hadamard_rows(float *rows, size_t stride, size_t width);

/* Adds the sum over samples of weight x (x xT) to the upper triangle. x is [count][stride], and
 * only its first `columns` are read as numbers; the rest, up to the size, must be readable. */
void sk_add_outer_products(const sk_compute *compute, sk_square sum, const float *x, size_t count,
                           size_t stride, size_t columns, const float *weights);

/* Replaces the upper triangle of a positive definite matrix by V, where VT V is that matrix. */
saker_status sk_cholesky(const sk_compute *compute, sk_square matrix, saker_error *error);

/* Replaces the V that sk_cholesky left by its inverse, which is upper triangular too. */
saker_status sk_invert_triangle(const sk_compute *compute, sk_square matrix, saker_error *error);

#endif
