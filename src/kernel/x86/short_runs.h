/* Runs for the sets that lack VNNI. */
#ifndef SK_KERNEL_X86_SHORT_RUNS_H
#define SK_KERNEL_X86_SHORT_RUNS_H

#include "kernel/x86/common.h"

typedef uint16_t half_words __attribute__((vector_size(VECTOR_BYTES)));

/* The includer's: vpmaddubsw and vpmaddwd. */
INLINE words multiply_byte_pairs(words codes, words input);
INLINE words multiply_half_pairs(words a, words b);

/* vpmaddubsw leaves two 16-bit sums in each lane, and widening them costs as much as the multiply,
 * so a run stays in 16 bits for as long as it can. Each half starts at minus the zero code times
 * the sum of its own inputs, and the additions wrap: what is left is the centred product, at most
 * 2^(bits-1) x 127 x 2 a slice. That fits for 16 slices at 4 bits, 8 at 5 and 4 at 6. At 8 bits
 * the multiply itself would saturate, so the two nibbles go as two 4-bit runs. */
enum { CODEBOOK_ZERO = 8 + 16 * 8 }; /* what the two nibbles' runs take off */

INLINE int nibble_passes(const sk_encoding *layout) {
    return layout->bits == 8 || layout->has_codebook ? 2 : 1;
}

INLINE int run_slices(const sk_encoding *layout) {
    int most = layout->bits == 6 ? 4 : layout->bits == 5 ? 8 : 16;
    return SK_MIN(most, (layout->subgroup ? layout->subgroup : layout->group) / 4);
}

/* Only inputs that are nearly all at full scale need 5 bits' two runs. Most inputs are not, and a
 * block says so: one run fits if each half's magnitudes sum to no more than this. */
enum { JOINED_START = 2, NEEDS_TWO_RUNS = 3, MOST_JOINED_MAGNITUDE = INT16_MAX / 16 };

INLINE bool has_joinable_runs(const sk_encoding *layout) {
    return layout->bits == 5 && layout->group == SK_MAX_GROUP && !layout->subgroup;
}

INLINE void mark_joinable(sk_input_block *block, __m128i starts) {
    sk_input_block magnitudes;
    for (size_t i = 0; i < SK_MAX_GROUP; i += sizeof(__m256i))
        _mm256_storeu_si256((void *)(magnitudes.codes + i),
                            _mm256_abs_epi8(_mm256_loadu_si256((const void *)(block->codes + i))));
    __m128i sums = code_pairs_by_run(sum_code_pairs(&magnitudes, SK_MAX_GROUP), SK_MAX_GROUP / 4);
    block->starts[JOINED_START] = _mm_cvtsi128_si32(join_code_pairs(starts));
    block->starts[NEEDS_TWO_RUNS] =
        _mm_cvtsi128_si32(_mm_cmpgt_epi16(sums, _mm_set1_epi16(MOST_JOINED_MAGNITUDE)));
}

INLINE bool can_join_runs(const sk_encoding *layout, const sk_input_block *blocks, int tokens) {
    int32_t needs_two = !has_joinable_runs(layout);
    SK_UNROLL
    for (int t = 0; t < tokens; t++)
        needs_two |= blocks[t].starts[NEEDS_TWO_RUNS];
    return !needs_two;
}
#define CAN_JOIN_RUNS can_join_runs

INLINE void set_starts(sk_input_block *block, const sk_encoding *layout, const int group,
                       int32_t quarters[4]) {
    __m128i sums = sum_code_pairs(block, group);
    _mm_storeu_si128((void *)quarters, widen_code_pairs(sums));
    sums = code_pairs_by_run(sums, run_slices(layout));
    __m128i zero = _mm_set1_epi16((short)-sk_zero_code(layout->bits == 8 ? 4 : layout->bits));
    __m128i starts = _mm_mullo_epi16(sums, zero);
    _mm_storeu_si128((void *)block->starts, starts);
    if (has_joinable_runs(layout))
        mark_joinable(block, starts);
    if (layout->bits == 8)
        block->starts[1] = (CODEBOOK_ZERO - 128) * _mm_cvtsi128_si32(widen_code_pairs(sums));
}

/* Zen 3 spreads multiplies over its pipes better when they come in pairs. Unless the terms are
 * held, GCC also regroups the additions and spills. */
INLINE void dot(words sums[TILE_VECTORS], const words codes[TILE_VECTORS], words input) {
    words products[TILE_VECTORS];
    SK_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++)
        products[v] = hold(multiply_byte_pairs(codes[v], input));
    SK_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++)
        sums[v] = hold((words)((half_words)sums[v] + (half_words)products[v]));
}

INLINE words run_weights(words subscales) {
    return (subscales & 0xffff) | subscales << 16;
}

INLINE words close_run(words sum, words weights, bool high_nibble) {
    return multiply_half_pairs(sum, high_nibble ? (words)((half_words)weights << 4) : weights);
}

INLINE words first_total(const sk_input_block *block, const sk_encoding *layout) {
    return layout->bits == 8 ? splat_word(&block->starts[1]) : (words){0};
}

#endif
