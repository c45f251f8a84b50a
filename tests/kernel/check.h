/* The kernel checker: runs every variant of every kernel against the reference, bit for bit, and
 * can time them. It needs no library, so that it builds for any target. */
#ifndef TESTS_KERNEL_CHECK_H
#define TESTS_KERNEL_CHECK_H

#include "kernel/kernel.h"

/* Seeded anew for each kernel set, so that all see the same cases. */
uint32_t random_below(uint32_t bound);
float random_float(void); /* in [-1, 1) */

/* Random bytes that end at an inaccessible page. All are freed by `end_case`. */
void *guarded(size_t size);
float *guarded_floats(size_t count, float magnitude);

/* A difference is reported under the name of its case. */
void begin_case(const char *format, ...) __attribute__((format(printf, 1, 2)));
void expect_same(const void *actual, const void *expected, size_t size);
void end_case(void);

/* Extreme matrices hold only the lowest and highest codes, row by row. */
sk_matrix random_packed_matrix(size_t rows, size_t columns, sk_encoding encoding, bool extreme);
sk_matrix random_float_matrix(size_t rows, size_t columns, sk_type type);
sk_input_block *quantize_tokens(const sk_kernels *kernels, const sk_matrix *matrix,
                                const float *input, size_t stride, size_t tokens);

void check_matrices(const sk_kernels *kernels);
void check_floats(const sk_kernels *kernels);
void time_kernels(const sk_kernels *kernels);

#endif
