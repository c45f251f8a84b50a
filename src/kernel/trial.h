/* Seeded random operands, for comparing a set of kernels with the reference. */
#ifndef SK_KERNEL_TRIAL_H
#define SK_KERNEL_TRIAL_H

#include "kernel/kernel.h"

typedef struct sk_trial {
    const sk_kernels *kernels;
    uint64_t seed;
    /* Never fails. What it returns lasts until its owner ends the case, and may hold anything. */
    void *(*allocate)(struct sk_trial *trial, size_t size);
} sk_trial;

uint32_t sk_trial_below(sk_trial *trial, uint32_t bound);
void *sk_trial_bytes(sk_trial *trial, size_t size);
float *sk_trial_floats(sk_trial *trial, size_t count, float magnitude);

/* Extreme matrices hold only the lowest and highest codes, row by row. */
sk_matrix sk_trial_packed_matrix(sk_trial *trial, size_t rows, size_t columns, sk_encoding encoding,
                                 bool extreme);
sk_matrix sk_trial_float_matrix(sk_trial *trial, size_t rows, size_t columns, sk_type type);

/* Quantizes input[tokens][stride] as `kernels` wants it. */
sk_input_block *sk_trial_blocks(sk_trial *trial, const sk_kernels *kernels, const sk_matrix *matrix,
                                const float *input, size_t stride, size_t tokens);

/* Keys are shorter than 1, so that the state stays finite. No `out` is set. */
sk_delta_token *sk_trial_delta_tokens(sk_trial *trial, size_t key_size, size_t value_size,
                                      size_t count);

#endif
