/* Runs for vpdpbusd, which sums in 32 bits: a group is one run at any width. */
#ifndef SK_KERNEL_X86_VNNI_H
#define SK_KERNEL_X86_VNNI_H

#include "kernel/x86/common.h"

INLINE int nibble_passes(int bits) {
    (void)bits;
    return 1;
}

INLINE int run_slices(int bits, int group) {
    (void)bits;
    return group / 4;
}

INLINE int32_t set_starts(sk_input_block *block, int bits, const int group) {
    int32_t total = total_code_pairs(sum_code_pairs(block, group));
    block->starts[0] = -sk_zero_code(bits) * total;
    return total;
}

INLINE words close_run(words total, words sum, const sk_input_block *block, int run, int bits) {
    (void)block, (void)run, (void)bits;
    return total + sum;
}

#endif
