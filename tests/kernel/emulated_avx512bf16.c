/* The AVX-512 BF16 kernels' own source, with vdpbf16ps as Intel's manual defines it. SIMDe's
 * version rounds otherwise. */
#include "emulated.h"

#include <math.h>

#include "base/half.h"

static float flush_denormal(float x) {
    return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x;
}

/* Each lane takes two fused multiply-adds, the odd elements' first. */
static simde__m512 dot_pairs(simde__m512 sums, const uint16_t a[32], const uint16_t b[32]) {
    for (int lane = 0; lane < 16; lane++)
        for (int i = 2 * lane + 1; i >= 2 * lane; i--)
            sums[lane] = flush_denormal(fmaf(flush_denormal(sk_from_bf16(a[i])),
                                             flush_denormal(sk_from_bf16(b[i])),
                                             flush_denormal(sums[lane])));
    return sums;
}

typedef union pair_register {
    __m512bh whole;
    uint16_t halves[32];
} pair_register;

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-suspicious-include) */
#undef _mm512_dpbf16_ps
#define _mm512_dpbf16_ps(sums, a, b)                                                               \
    dot_pairs(sums, (pair_register){a}.halves, (pair_register){b}.halves)

#include "kernel/x86/avx512bf16.c"
/* NOLINTEND(bugprone-reserved-identifier,bugprone-suspicious-include) */
