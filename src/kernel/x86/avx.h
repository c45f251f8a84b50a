/* The float operations of 256-bit vectors. */
#ifndef SK_KERNEL_X86_AVX_H
#define SK_KERNEL_X86_AVX_H

#include "kernel/x86/common.h"

enum { TILE_VECTORS = 2, TILE_TOKENS = 4, GEMM_SUMS = 12 };

/* Zen 3 does best with long strips, read from its second cache. Skylake is 12% faster with strips
 * that stay in the first. */
#define STRIP_BYTES ((size_t)(__builtin_cpu_is("amd") ? 36 : 19) << 10)

INLINE floats fused(floats a, floats b, floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE floats larger(floats a, floats b) {
    return _mm256_max_ps(a, b);
}

INLINE floats smaller(floats a, floats b) {
    return _mm256_min_ps(a, b);
}

INLINE floats swap_lanes(floats x, int distance) {
    return distance == 1   ? _mm256_shuffle_ps(x, x, 0xb1)
           : distance == 2 ? _mm256_shuffle_ps(x, x, 0x4e)
                           : _mm256_permute2f128_ps(x, x, 1);
}

INLINE floats load_f16(const void *address) {
    return _mm256_cvtph_ps(_mm_loadu_si128(address));
}

INLINE floats load_bf16(const void *address) {
    return (floats)((words)_mm256_cvtepu16_epi32(_mm_loadu_si128(address)) << 16);
}

INLINE words load_i8(const void *address) {
    return (words)_mm256_cvtepi8_epi32(_mm_loadl_epi64(address));
}

INLINE words look_up(const uint8_t table[16], words x) {
    __m256i both = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
    return (words)_mm256_shuffle_epi8(both, (__m256i)x);
}

INLINE words hold(words x) {
    __asm__ volatile("" : "+x"(x));
    return x;
}

INLINE void store_f16(void *address, floats x) {
    _mm_storeu_si128(address, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void store_codes(int8_t *out, const words x[4]) {
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)x[0], (__m256i)x[1]),
                                       _mm256_packs_epi32((__m256i)x[2], (__m256i)x[3]));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    store_words(out, (words)_mm256_permutevar8x32_epi32(bytes, order));
}

#endif
