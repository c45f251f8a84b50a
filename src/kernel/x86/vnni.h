/* Runs for vpdpbusd, whose codes are unsigned: a sum starts at what the zero code adds, negated. */
#ifndef SK_KERNEL_X86_VNNI_H
#define SK_KERNEL_X86_VNNI_H

#include "kernel/vector/wide_runs.h"
#include "kernel/x86/common.h"

enum { CODEBOOK_ZERO = 128 };

INLINE words dot_vector(words sum, words codes, words input); /* the includer's */

INLINE void dot(words sums[TILE_VECTORS], const words codes[TILE_VECTORS], words input) {
    SK_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++)
        sums[v] = dot_vector(sums[v], codes[v], input);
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

#endif
