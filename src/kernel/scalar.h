/* The arithmetic that every instruction set must repeat exactly. */
#ifndef SK_KERNEL_SCALAR_H
#define SK_KERNEL_SCALAR_H

#include <math.h>

#include "base/half.h"
#include "kernel/kernel.h"

/* Adding this rounds a small float to an integer, which then stands in the sum's low bits. */
#define SK_ROUNDER 0x1.8p23f

/* exp is 0 below the floor, which keeps denormals out of attention's sums. */
#define SK_EXP_FLOOR (-64.0f)
#define SK_EXP_CEILING 88.0f
#define SK_LOG2_E 1.44269504f
#define SK_LN2_HIGH 0.693359375f
#define SK_LN2_LOW (-2.12194440e-4f)

/* GELU's approximation by tanh is x times the sigmoid of x (LINEAR + CUBIC x^2). */
#define SK_GELU_LINEAR 1.59576912f
#define SK_GELU_CUBIC 0.0713548163f

static const float sk_exp_series[] = {1 / 720.0f, 1 / 120.0f, 1 / 24.0f, 1 / 6.0f, 0.5f, 1, 1};

/* Within 3e-7 of the true value, relatively. */
static inline float sk_exp(float x) {
    if (x < SK_EXP_FLOOR)
        return 0;
    x = SK_EXP_CEILING < x ? SK_EXP_CEILING : x;
    float rounded = fmaf(x, SK_LOG2_E, SK_ROUNDER), power = rounded - SK_ROUNDER;
    float rest = fmaf(power, -SK_LN2_LOW, fmaf(power, -SK_LN2_HIGH, x));
    float series = sk_exp_series[0];
    for (size_t i = 1; i < sizeof sk_exp_series / sizeof *sk_exp_series; i++)
        series = fmaf(series, rest, sk_exp_series[i]);
    return series * sk_float_from_bits((sk_float_bits(rounded) + 127) << 23);
}

/* Adds the virtual lanes, folding the upper half onto the lower until one is left. */
static inline float sk_sum_lanes(float lanes[SK_LANES]) {
    for (size_t half = SK_LANES / 2; half; half /= 2)
        for (size_t i = 0; i < half; i++)
            lanes[i] += lanes[i + half];
    return lanes[0];
}

/* The scale of 8-bit codes for values of this largest magnitude, and what turns values into codes.
 */
static inline float sk_code_scale(float largest) {
    return largest * (1 / 127.0f);
}

static inline float sk_code_factor(float largest) {
    return largest > 1e-30f ? 127 / largest : 0;
}

/* To nearest even. Infinities and quiet NaNs stay what they are. */
static inline float sk_round_to_bf16(float x) {
    uint32_t bits = sk_float_bits(x);
    return sk_float_from_bits((isfinite(x) ? bits + 0x7fff + (bits >> 16 & 1) : bits) & 0xffff0000);
}

static inline float sk_finite(float x) {
    return isfinite(x) ? x : 0;
}

#endif
