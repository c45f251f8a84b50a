/* Runs for vpdpbusd, which sums in 32 bits: a group or subgroup is one run at any width. */
#ifndef SK_KERNEL_X86_VNNI_H
#define SK_KERNEL_X86_VNNI_H

#include "kernel/x86/common.h"

enum { CODEBOOK_ZERO = 128 };

INLINE int nibble_passes(const sk_encoding *layout) {
    (void)layout;
    return 1;
}

INLINE int run_slices(const sk_encoding *layout) {
    return (layout->subgroup ? layout->subgroup : layout->group) / 4;
}

INLINE void set_starts(sk_input_block *block, const sk_encoding *layout, const int group,
                       int32_t quarters[4]) {
    __m128i sums = sum_code_pairs(block, group);
    _mm_storeu_si128((void *)quarters, widen_code_pairs(sums));
    int zero = layout->has_codebook ? CODEBOOK_ZERO : sk_zero_code(layout->bits);
    _mm_storeu_si128(
        (void *)block->starts,
        _mm_madd_epi16(code_pairs_by_run(sums, run_slices(layout)), _mm_set1_epi16((short)-zero)));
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
