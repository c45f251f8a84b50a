/* Compiles an x86 kernel file that follows it for AVX2, on SIMDe's versions of the instructions. */
#ifndef TESTS_KERNEL_EMULATED_H
#define TESTS_KERNEL_EMULATED_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* SIMDe 0.7 lacks these, so each runs as its 256-bit form twice. */
typedef union wide_register {
    simde__m512i whole;
    __m256i half[2];
    __m128i quarter[4];
} wide_register;

static inline simde__m512i widen_halves(__m256i x, int as_f16) {
    wide_register in = {.half = {x}}, out;
    for (int i = 0; i < 2; i++)
        out.half[i] =
            as_f16 ? (__m256i)_mm256_cvtph_ps(in.quarter[i]) : _mm256_cvtepu16_epi32(in.quarter[i]);
    return out.whole;
}

static inline simde__m512i widen_bytes(__m128i x) {
    wide_register out = {
        .half = {_mm256_cvtepi8_epi32(x), _mm256_cvtepi8_epi32(_mm_srli_si128(x, 8))}};
    return out.whole;
}

static inline __m256i narrow_halves(simde__m512 x) {
    wide_register in = {(simde__m512i)x};
    return _mm256_set_m128i(_mm256_cvtps_ph((__m256)in.half[1], _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph((__m256)in.half[0], _MM_FROUND_TO_NEAREST_INT));
}

/* Unrolled, SIMDe's code would take minutes to compile. Plain loops can be sanitized, too. */
#define INLINE static inline
#define SK_UNROLL

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepi8_epi32
#define _mm512_cvtph_ps(x) ((simde__m512)widen_halves(x, 1))
#define _mm512_cvtps_ph(x, rounding) narrow_halves(x)
#define _mm512_cvtepu16_epi32(x) widen_halves(x, 0)
#define _mm512_cvtepi8_epi32 widen_bytes
/* NOLINTEND(bugprone-reserved-identifier) */

#define sk_kernels_avxvnni emulated_avxvnni
#define sk_kernels_avx512 emulated_avx512
#define sk_kernels_avx512bf16 emulated_avx512bf16
#define sk_avx512bf16_arrange emulated_avx512bf16_arrange
#define sk_avx512bf16_matmul emulated_avx512bf16_matmul

#endif
