/* AVX-512 with VNNI: a tile of 32 rows by 6 tokens. */
#define VECTOR_BYTES 64
#include "kernel/x86/avx512.h"
#include "kernel/x86/vnni.h"

INLINE words dot_vector(words sum, words codes, words input) {
    /* Unless it is held, GCC loads all of a run's inputs first, and spills them. */
    return hold((words)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)codes, (__m512i)input));
}

#include "kernel/vector/kernels.h"

const sk_kernels sk_kernels_avx512 = VECTOR_KERNELS("avx512");
const sk_kernels sk_kernels_avx512bf16 = KERNEL_TABLE("avx512bf16", matmul, sk_avx512bf16_arrange,
                                                      sk_avx512bf16_matmul, .rounds_to_bf16 = true);
