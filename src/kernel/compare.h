/* Comparing kernels with the reference, bit for bit: one case at a time for the checker, and a
 * quick round of all for the library. Each sk_same_ function says whether the trial's kernels
 * agree.
 */
#ifndef SK_KERNEL_COMPARE_H
#define SK_KERNEL_COMPARE_H

#include "kernel/trial.h"

/* A matrix's rows from `first_row` on, by every number of tokens in a range. */
typedef struct sk_product_case {
    sk_matrix matrix;
    size_t first_row, fewest_tokens, tokens;
    bool
        extreme; /* packed: inputs are +-127 throughout, which drives 16-bit sums to their limits */
    bool f32_input; /* floats: as in sk_float_matmul */
} sk_product_case;

/* Where the delta rule leaves its last state. */
typedef enum sk_delta_target {
    SK_TO_NOWHERE,
    SK_TO_SOURCE,
    SK_TO_OTHER,
    SK_DELTA_TARGETS
} sk_delta_target;

bool sk_same_product(sk_trial *trial, const sk_product_case *product);
bool sk_same_widen(sk_trial *trial, const sk_matrix *matrix, size_t first_column);
bool sk_same_gemm(sk_trial *trial, size_t m, size_t n, size_t k, sk_type type);
bool sk_same_delta_rule(sk_trial *trial, size_t key_size, size_t value_size, size_t count,
                        sk_delta_target target);
bool sk_same_row_kernels(sk_trial *trial, size_t size, float magnitude);

enum { SK_COMPARISON_BYTES = 192 << 10 };

/* Runs every kernel, layout and tile on small cases, in `memory` [SK_COMPARISON_BYTES]. Returns
 * what differs first, in words, or NULL. */
const char *sk_find_difference(const sk_kernels *kernels, void *memory);

#endif
