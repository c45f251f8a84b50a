/* AVX-VNNI: AVX2's tile of 16 rows by 4 tokens, on vpdpbusd. */
#define VECTOR_BYTES 32
#include "kernel/x86/avx.h"
#include "kernel/x86/vnni.h"

INLINE words dot_vector(words sum, words codes, words input) {
    return hold((words)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)codes, (__m256i)input));
}

#include "kernel/vector/kernels.h"

const sk_kernels sk_kernels_avxvnni = VECTOR_KERNELS("avxvnni");
