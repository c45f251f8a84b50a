/* Runs for a dot product that sums in 32 bits: a group or subgroup is one run at any width. */
#ifndef SK_KERNEL_VECTOR_WIDE_RUNS_H
#define SK_KERNEL_VECTOR_WIDE_RUNS_H

#include "kernel/vector/types.h"

INLINE int nibble_passes(const sk_encoding *layout) {
    (void)layout;
    return 1;
}

INLINE int run_slices(const sk_encoding *layout) {
    return (layout->subgroup ? layout->subgroup : layout->group) / 4;
}

INLINE words run_weights(words subscales) {
    return subscales;
}

INLINE words close_run(words sum, words weights, bool high_nibble) {
    (void)high_nibble;
    return sum * weights;
}

INLINE words first_total(const sk_input_block *block, const sk_encoding *layout) {
    (void)block, (void)layout;
    return (words){0};
}

#endif
