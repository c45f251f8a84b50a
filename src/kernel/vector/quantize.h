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
            largest = larger(largest, (floats)((words)x[v] & 0x7fffffff));
        floats factor = splat(sk_set_block_scale(block, largest_lane(largest)));
        words codes[SK_MAX_GROUP / LANES] = {0};
        SK_UNROLL
        for (int v = 0; v < count; v++)
            codes[v] = (words)fused(x[v], factor, splat(SK_ROUNDER)) - (words)splat(SK_ROUNDER);
        SK_UNROLL
        for (int v = 0; v < count; v += 4)
            store_codes(block->codes + v * LANES, codes + v);
        block->total = block->scale * (float)set_starts(block, matrix->encoding.bits, group);
    }
}

static void quantize(const sk_matrix *matrix, const float *input, sk_input_block *blocks) {
    if (matrix->encoding.group == SK_MAX_GROUP)
        quantize_groups(matrix, input, blocks, SK_MAX_GROUP);
    else
        quantize_groups(matrix, input, blocks, SK_UNIT_COLUMNS);
}

#endif
