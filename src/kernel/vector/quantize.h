/* Turning one token's input into 8-bit blocks, with the matrix's column scales and rotation. */
#ifndef SK_KERNEL_VECTOR_QUANTIZE_H
#define SK_KERNEL_VECTOR_QUANTIZE_H

#include "kernel/vector/elementwise.h"

/* As sk_hadamard, on `count` vectors. */
INLINE void rotate(floats *x, const int count) {
    SK_UNROLL
    for (int distance = 1; distance < LANES; distance *= 2) {
        floats signs = {0};
        SK_UNROLL
        for (int i = 0; i < LANES; i++)
            signs[i] = i & distance ? -1 : 1;
        SK_UNROLL
        for (int v = 0; v < count; v++)
            x[v] = fused(x[v], signs, swap_lanes(x[v], distance));
    }
    SK_UNROLL
    for (int distance = 1; distance < count; distance *= 2) {
        SK_UNROLL
        for (int v = 0; v < count; v++)
            if (!(v & distance)) {
                floats a = x[v], b = x[v + distance];
                x[v] = a + b;
                x[v + distance] = a - b;
            }
    }
}

INLINE floats magnitude(floats x) {
    return (floats)((words)x & 0x7fffffff);
}

/* Writes zeros after them up to a multiple of four vectors. */
INLINE void round_to_codes(int8_t *out, const floats *x, const int count, float largest) {
    floats factor = splat(sk_code_factor(largest));
    SK_UNROLL
    for (int v = 0; v < count; v += 4) {
        words codes[4] = {0};
        SK_UNROLL
        for (int i = 0; i < 4; i++)
            if (v + i < count)
                codes[i] =
                    (words)fused(x[v + i], factor, splat(SK_ROUNDER)) - (words)splat(SK_ROUNDER);
        store_codes(out + v * LANES, codes);
    }
}

static float to_i8(int8_t *out, const float *x, size_t size) {
    floats largest = {0};
    for (size_t i = 0; i < size; i += LANES)
        largest = larger(largest, magnitude(load(x + i)));
    float bound = largest_lane(largest);
    for (size_t i = 0; i < size; i += 4 * LANES) {
        floats values[4];
        memcpy(values, x + i, sizeof values);
        round_to_codes(out + i, values, 4, bound);
    }
    return sk_finite(sk_code_scale(bound));
}

INLINE void set_totals(sk_input_block *block, const int32_t quarters[4], int parts) {
    for (int part = 0; part < parts; part++) {
        int32_t sum = parts == 4 ? quarters[part] : quarters[2 * part] + quarters[2 * part + 1];
        block->totals[part] =
            block->scale * (float)(parts == 1 ? sum + quarters[2] + quarters[3] : sum);
    }
}

INLINE void quantize_groups(const sk_matrix *matrix, const float *input, sk_input_block *block,
                            const int group) {
    const float *scales = sk_column_scales(matrix);
    const int count = group / LANES;
    for (size_t column = 0; column < matrix->columns; column += group, block += TILE_TOKENS) {
        floats x[SK_MAX_GROUP / LANES], largest = {0};
        SK_UNROLL
        for (int v = 0; v < count; v++) {
            x[v] = load(input + column + v * LANES);
            if (scales)
                x[v] *= load(scales + column + v * LANES);
        }
        if (matrix->encoding.rotated)
            rotate(x, count);
        SK_UNROLL
        for (int v = 0; v < count; v++)
            largest = larger(largest, magnitude(x[v]));
        float bound = largest_lane(largest);
        block->scale = sk_code_scale(bound);
        round_to_codes(block->codes, x, count, bound);
        int32_t quarters[4];
        set_starts(block, &matrix->encoding, group, quarters);
        if (matrix->encoding.has_bias)
            set_totals(block, quarters, sk_subgroup_count(&matrix->encoding));
    }
}

static void quantize(const sk_matrix *matrix, const float *input, sk_input_block *blocks) {
    if (matrix->encoding.group == SK_MAX_GROUP)
        quantize_groups(matrix, input, blocks, SK_MAX_GROUP);
    else
        quantize_groups(matrix, input, blocks, SK_UNIT_COLUMNS);
}

#endif
