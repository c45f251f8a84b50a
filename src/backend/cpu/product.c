#include "backend/cpu/product.h"

#include <string.h>

static bool keeps_f32_input(const sk_cpu *cpu) {
    return cpu->options.exact || !cpu->options.kernels->rounds_to_bf16;
}

static bool takes_integers(const sk_cpu *cpu, const sk_matrix *matrix) {
    return matrix && matrix->type == SK_TYPE_PACKED && !cpu->options.exact;
}

static size_t group_count(const sk_matrix *matrix) {
    return sk_group_count(&matrix->encoding, matrix->columns);
}

bool sk_take_same_form(const sk_matrix *a, const sk_matrix *b) {
    if (!a || !b)
        return a == b;
    if (a->type != SK_TYPE_PACKED || b->type != SK_TYPE_PACKED)
        return a->type == b->type;
    const sk_encoding *x = &a->encoding, *y = &b->encoding;
    return sk_layout_index(x) == sk_layout_index(y) && x->has_bias == y->has_bias &&
           x->rotated == y->rotated && sk_same_column_scales(a, b);
}

size_t sk_form_bytes(const sk_cpu *cpu, const sk_matrix *matrix, size_t width, size_t tokens) {
    size_t token_bytes = takes_integers(cpu, matrix) ? group_count(matrix) * sizeof(sk_input_block)
                                                     : sk_cpu_stride(width) * sizeof(float);
    return SK_ROUND_UP(tokens, SK_TOKEN_TILE_MULTIPLE) * token_bytes;
}

sk_form sk_form_at(const sk_cpu *cpu, const sk_matrix *matrix, void *memory) {
    bool integer = takes_integers(cpu, matrix);
    return (sk_form){matrix, integer ? memory : NULL, integer ? NULL : memory};
}

static sk_input_block *token_blocks(const sk_cpu *cpu, const sk_form *form, size_t token) {
    return form->blocks +
           sk_input_block_index(cpu->options.kernels->token_tile, group_count(form->matrix), token);
}

static void put_floats(const sk_cpu *cpu, const sk_matrix *matrix, const float *x, size_t width,
                       float *out) {
    if (!matrix)
        memcpy(out, x, width * sizeof *out);
    else if (matrix->type != SK_TYPE_PACKED)
        cpu->options.kernels->arrange(matrix, keeps_f32_input(cpu), x, out);
    else
        for (size_t i = 0; i < width; i += (size_t)matrix->encoding.group)
            sk_transform_group(matrix, i, x + i, out + i);
}

void sk_form_put(const sk_cpu *cpu, const sk_form *form, size_t token, const float *x,
                 size_t width) {
    if (form->blocks)
        cpu->options.kernels->quantize(form->matrix, x, token_blocks(cpu, form, token));
    else
        put_floats(cpu, form->matrix, x, width, form->floats + token * sk_cpu_stride(width));
}

/* Packed weights by an input that was not quantized. */
static void multiply_widened(const sk_kernels *kernels, const sk_matrix *matrix, const float *input,
                             sk_region at, float *strip, float *tile) {
    size_t stride = sk_cpu_stride(matrix->columns);
    size_t columns = group_count(matrix) * (size_t)matrix->encoding.group;
    for (size_t row = 0; row < at.rows; row += SK_STRIP_ROWS)
        for (size_t column = 0; column < columns; column += SK_STRIP_COLUMNS) {
            size_t count = SK_MIN(columns - column, (size_t)SK_STRIP_COLUMNS);
            kernels->widen(matrix, at.first_row + row, column, count, strip);
            kernels->gemm(&(sk_gemm){.m = at.tokens,
                                     .n = SK_STRIP_ROWS,
                                     .k = count,
                                     .a = input + at.first_token * stride + column,
                                     .a_stride = stride,
                                     .b = strip,
                                     .b_stride = SK_STRIP_ROWS,
                                     .c = tile + row,
                                     .c_stride = SK_TILE_STRIDE,
                                     .b_type = SK_TYPE_F32,
                                     .accumulate = column > 0});
        }
}

void sk_cpu_multiply(const sk_cpu *cpu, const sk_matrix *matrix, const sk_form *input, sk_region at,
                     sk_workspace *work, float *tile) {
    const sk_kernels *kernels = cpu->options.kernels;
    size_t rows = SK_ROUND_UP(at.rows, SK_STRIP_ROWS), stride = sk_cpu_stride(matrix->columns);
    if (input->blocks)
        kernels->matmul(&(sk_matmul){matrix, at.first_row, rows,
                                     token_blocks(cpu, input, at.first_token), at.tokens, tile,
                                     SK_TILE_STRIDE, work->kernel});
    else if (matrix->type == SK_TYPE_PACKED)
        multiply_widened(kernels, matrix, input->floats, at, work->strip, tile);
    else
        kernels->float_matmul(
            &(sk_float_matmul){matrix, at.first_row, rows, input->floats + at.first_token * stride,
                               at.tokens, stride, tile, SK_TILE_STRIDE, keeps_f32_input(cpu)});
}
