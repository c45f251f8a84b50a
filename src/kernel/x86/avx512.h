/* The float operations of 512-bit vectors. */
#ifndef SK_KERNEL_X86_AVX512_H
#define SK_KERNEL_X86_AVX512_H

#include "kernel/x86/common.h"

enum { TILE_VECTORS = 2, TILE_TOKENS = 6, GEMM_SUMS = 24 };

/* A strip leaves room in a 48 KB first cache for the inputs and sums. On Zen 5 that gains 5%, and
 * prefetching the next strip 2% at 512 tokens and over 10% at 16 to 42. */
#ifndef STRIP_BYTES
#define STRIP_BYTES (28 << 10)
#endif
#define FETCHING_TILES 16

/* avx512bf16.c: the two kernels in which that set differs from avx512. */
void sk_avx512bf16_arrange(const sk_matrix *matrix, bool f32_input, const float *input, float *out);
void sk_avx512bf16_matmul(const sk_float_matmul *product);

INLINE floats fused(floats a, floats b, floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE floats larger(floats a, floats b) {
    return _mm512_max_ps(a, b);
}

INLINE floats smaller(floats a, floats b) {
    return _mm512_min_ps(a, b);
}

INLINE floats swap_lanes(floats x, int distance) {
    ints lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_permutexvar_ps((__m512i)(lanes ^ distance), x);
}

INLINE floats load_f16(const void *address) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(address));
}

INLINE floats load_bf16(const void *address) {
    return (floats)((words)_mm512_cvtepu16_epi32(_mm256_loadu_si256(address)) << 16);
}

INLINE words load_i8(const void *address) {
    return (words)_mm512_cvtepi8_epi32(_mm_loadu_si128(address));
}

INLINE words look_up(const uint8_t table[16], words x) {
    __m512i all = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table));
    return (words)_mm512_shuffle_epi8(all, (__m512i)x);
}

INLINE words hold(words x) {
#ifdef __AVX512F__ /* the checker's emulation has no such registers */
    __asm__ volatile("" : "+v"(x));
#endif
    return x;
}

INLINE void store_f16(void *address, floats x) {
    _mm256_storeu_si256(address, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void store_codes(int8_t *out, const words x[4]) {
    __m512i bytes = _mm512_packs_epi16(_mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]),
                                       _mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]));
    ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    store_words(out, (words)_mm512_permutexvar_epi32((__m512i)order, bytes));
}

#endif
