/* Kernels over one row of floats. */
#ifndef SK_KERNEL_VECTOR_ELEMENTWISE_H
#define SK_KERNEL_VECTOR_ELEMENTWISE_H

#include "kernel/vector/types.h"

INLINE float largest_lane(floats x) {
    SK_UNROLL
    for (int distance = LANES / 2; distance; distance /= 2)
        x = larger(x, swap_lanes(x, distance));
    return x[0];
}

/* As sk_sum_lanes. */
INLINE float sum_lanes(floats lanes[LANE_VECTORS]) {
    floats x = fold_vectors(lanes);
    SK_UNROLL
    for (int distance = LANES / 2; distance; distance /= 2)
        x += swap_lanes(x, distance);
    return x[0];
}

/* As sk_exp. */
INLINE floats exponential(floats x) {
    words underflows = (words)(x < splat(SK_EXP_FLOOR));
    x = smaller(splat(SK_EXP_CEILING), x);
    floats rounded = fused(x, splat(SK_LOG2_E), splat(SK_ROUNDER)), power = rounded - SK_ROUNDER;
    floats rest = fused(power, splat(-SK_LN2_LOW), fused(power, splat(-SK_LN2_HIGH), x));
    floats series = splat(sk_exp_series[0]);
    SK_UNROLL
    for (size_t i = 1; i < SK_COUNT(sk_exp_series); i++)
        series = fused(series, rest, splat(sk_exp_series[i]));
    return (floats)((words)(series * (floats)(((words)rounded + 127) << 23)) & ~underflows);
}

INLINE float sum_of_products(const float *x, const float *y, size_t size) {
    floats lanes[LANE_VECTORS] = {0};
    for (size_t i = 0; i < size; i += SK_LANES) {
        SK_UNROLL
        for (size_t v = 0; v < LANE_VECTORS; v++)
            lanes[v] = fused(load(x + i + v * LANES), load(y + i + v * LANES), lanes[v]);
    }
    return sum_lanes(lanes);
}

static float sum_products(const float *x, const float *y, size_t size) {
    return sum_of_products(x, y, size);
}

static float sum_squares(const float *x, size_t size) {
    return sum_of_products(x, x, size);
}

static void multiply(float *out, const float *x, float factor, const float *gains, size_t size) {
    for (size_t i = 0; i < size; i += LANES)
        store(out + i, load(x + i) * factor * load(gains + i));
}

static void blend(float *x, float x_factor, const float *y, float y_factor, size_t size) {
    for (size_t i = 0; i < size; i += LANES)
        store(x + i, fused(load(x + i), splat(x_factor), load(y + i) * y_factor));
}

static void swiglu(float *out, const float *gate, const float *up, size_t size) {
    for (size_t i = 0; i < size; i += LANES) {
        floats value = load(gate + i);
        store(out + i, value / (1 + exponential(-value)) * load(up + i));
    }
}

static void geglu(float *out, const float *gate, const float *up, size_t size) {
    for (size_t i = 0; i < size; i += LANES) {
        floats x = load(gate + i);
        floats slope = fused(x * x, splat(SK_GELU_CUBIC), splat(SK_GELU_LINEAR));
        store(out + i, x / (1 + exponential(-x * slope)) * load(up + i));
    }
}

static void sigmoid_gate(float *out, const float *gate, const float *x, size_t size) {
    for (size_t i = 0; i < size; i += LANES)
        store(out + i, load(x + i) / (1 + exponential(-load(gate + i))));
}

static void soft_cap(float *x, float cap, size_t size) {
    for (size_t i = 0; i < size; i += LANES)
        store(x + i, cap - 2 * cap / (1 + exponential(load(x + i) * (2 / cap))));
}

static void to_f16(uint16_t *out, const float *x, size_t size) {
    for (size_t i = 0; i < size; i += LANES)
        store_f16(out + i, larger(smaller(load(x + i), splat(SK_F16_MAX)), splat(-SK_F16_MAX)));
}

static float exponentiate(float *x, size_t size, float *max) {
    floats largest = splat(-INFINITY), lanes[LANE_VECTORS] = {0};
    for (size_t i = 0; i < size; i += LANES)
        largest = larger(largest, load(x + i));
    float shift = *max = largest_lane(largest);
    for (size_t i = 0; i < size; i += SK_LANES) {
        SK_UNROLL
        for (size_t v = 0; v < LANE_VECTORS; v++) {
            floats value = exponential(load(x + i + v * LANES) - shift);
            store(x + i + v * LANES, value);
            lanes[v] += value;
        }
    }
    return sum_lanes(lanes);
}

#endif
