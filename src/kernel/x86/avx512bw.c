/* AVX-512 without VNNI, as on Skylake's servers: AVX2's arithmetic in the tile of 32 by 6. */
#define VECTOR_BYTES 64
#define STRIP_BYTES (20 << 10) /* the first cache has only 32 KB */
#include "kernel/x86/avx512.h"
#include "kernel/x86/short_runs.h"

INLINE words multiply_byte_pairs(words codes, words input) {
    return (words)_mm512_maddubs_epi16((__m512i)codes, (__m512i)input);
}

INLINE words multiply_half_pairs(words a, words b) {
    return (words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#include "kernel/vector/kernels.h"

const sk_kernels sk_kernels_avx512bw = VECTOR_KERNELS("avx512bw");
