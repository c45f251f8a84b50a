/* 16-bit floats in plain C. Conversions round to nearest even, as the hardware's do. */
#ifndef SK_BASE_HALF_H
#define SK_BASE_HALF_H

#include <stdint.h>
#include <string.h>

#define SK_F16_MAX 65504.0f

static inline float sk_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t sk_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float sk_from_bf16(uint16_t half) {
    return sk_float_from_bits((uint32_t)half << 16);
}

static inline float sk_from_f16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = half & 0x7fff;
    uint32_t bits = rest >= 0x7c00  ? 0x7f800000 | rest << 13
                    : rest < 0x0400 ? sk_float_bits((float)rest * 0x1p-24f)
                                    : (rest << 13) + ((127 - 15) << 23);
    return sk_float_from_bits(sign | bits);
}

/* Saturates, so the result is always finite. */
static inline uint16_t sk_to_f16(float value) {
    value = value < SK_F16_MAX ? value : SK_F16_MAX;
    value = value > -SK_F16_MAX ? value : -SK_F16_MAX;
    uint32_t sign = sk_float_bits(value) >> 16 & 0x8000, rest = sk_float_bits(value) & 0x7fffffff;
    if (rest < sk_float_bits(0x1p-14f)) /* adding 0.5 rounds to a multiple of 2^-24 */
        return (uint16_t)(sign | (sk_float_bits(sk_float_from_bits(rest) + 0.5f) & 0x7ff));
    rest += 0xfff + (rest >> 13 & 1);
    return (uint16_t)(sign | (rest - ((127 - 15) << 23)) >> 13);
}

#endif
