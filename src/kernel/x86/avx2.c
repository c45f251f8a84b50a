/* AVX2 with FMA and F16C: a tile of 16 rows by 4 tokens. */
#define VECTOR_BYTES 32
#include "kernel/x86/avx.h"
#include "kernel/x86/short_runs.h"

INLINE words multiply_byte_pairs(words codes, words input) {
    return (words)_mm256_maddubs_epi16((__m256i)codes, (__m256i)input);
}

INLINE words multiply_half_pairs(words a, words b) {
    return (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

#include "kernel/vector/kernels.h"
#include "kernel/x86/byte_streams.h"

const sk_kernels sk_kernels_avx2 = KERNEL_TABLE("avx2", matmul_or_bytes, arrange, float_matmul);
