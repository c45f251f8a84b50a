/* AVX2 with FMA and F16C: a tile of 16 rows by 4 tokens. */
#define VECTOR_BYTES 32
#include "kernel/x86/avx.h"

/* vpmaddubsw leaves two 16-bit sums in each lane, and widening them costs as much as the multiply,
 * so a run stays in 16 bits for as long as it can. Each half starts at minus the zero code times
 * the sum of its own inputs, and the additions wrap: what is left is the centred product, at most
 * 2^(bits-1) x 127 x 2 a slice. That fits for 16 slices at 4 bits, 8 at 5 and 4 at 6. At 8 bits
 * the multiply itself would saturate, so the two nibbles go as two 4-bit runs. */
INLINE int nibble_passes(int bits) {
    return bits == 8 ? 2 : 1;
}

INLINE int run_slices(int bits, int group) {
    return bits == 6 ? 4 : bits == 5 ? 8 : group / 4;
}

INLINE int32_t set_starts(sk_input_block *block, int bits, const int group) {
    __m128i sums = sum_code_pairs(block, group);
    int32_t total = total_code_pairs(sums);
    if (bits != 6)
        sums = join_code_pairs(sums);
    if (bits != 6 && bits != 5)
        sums = join_code_pairs(sums);
    __m128i zero = _mm_set1_epi16((short)-sk_zero_code(bits == 8 ? 4 : bits));
    _mm_storeu_si128((void *)block->starts, _mm_mullo_epi16(sums, zero));
    if (bits == 8) /* the nibbles' runs take off 8 + 16 x 8, which is 8 too many */
        block->starts[2] = 8 * total;
    return total;
}

INLINE words dot(words sum, words codes, words input) {
    __m256i result =
        _mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16((__m256i)codes, (__m256i)input));
    __asm__("" : "+x"(result)); /* or GCC regroups the additions and spills their terms */
    return (words)result;
}

INLINE words close_run(words total, words sum, const sk_input_block *block, int run, int bits) {
    if (bits == 8 && run == 0)
        total = splat_word(&block->starts[2]);
    __m256i weight = _mm256_set1_epi16(bits == 8 && run == 1 ? 16 : 1);
    return total + (words)_mm256_madd_epi16((__m256i)sum, weight);
}

#include "kernel/vector/kernels.h"

const sk_kernels sk_kernels_avx2 = VECTOR_KERNELS("avx2");
