/* The float product's two kernels, on fused multiply-adds of f32. */
#ifndef SK_KERNEL_VECTOR_FLOAT_MATMUL_H
#define SK_KERNEL_VECTOR_FLOAT_MATMUL_H

#include "kernel/vector/float_product.h"

/* A line of bf16 is 16 pairs: its first step takes the odd columns, and its second the even. */
static void arrange(const sk_matrix *matrix, bool f32_input, const float *input, float *out) {
    size_t padded = SK_ROUND_UP(matrix->columns, 2 * SK_LANES);
    memcpy(out, input, matrix->columns * sizeof *out);
    memset(out + matrix->columns, 0, (padded - matrix->columns) * sizeof *out);
    for (float *line = out; matrix->type == SK_TYPE_BF16 && line < out + padded;
         line += 2 * SK_LANES) {
        float x[2 * SK_LANES];
        memcpy(x, line, sizeof x);
        for (int i = 0; !f32_input && i < 2 * SK_LANES; i += LANES)
            store(x + i, round_to_bf16(load(x + i)));
        for (int i = 0; i < SK_LANES; i++) {
            line[i] = x[2 * i + 1];
            line[SK_LANES + i] = x[2 * i];
        }
    }
}

static void add_f32_lines(const float_strip *at) {
    add_lines(at, SK_TYPE_F32);
}

static void add_f16_lines(const float_strip *at) {
    add_lines(at, SK_TYPE_F16);
}

static void add_bf16_lines(const float_strip *at) {
    add_lines(at, SK_TYPE_BF16);
}

static void float_matmul(const sk_float_matmul *product) {
    sk_type type = product->matrix->type;
    run_float_product(product, line_steps(type),
                      type == SK_TYPE_BF16  ? add_bf16_lines
                      : type == SK_TYPE_F16 ? add_f16_lines
                                            : add_f32_lines);
}

#endif
