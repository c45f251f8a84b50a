/* The kernels that read weight matrices. */
#include "base/half.h"
#include "base/number.h"
#include "check.h"

static const sk_type float_types[] = {SK_TYPE_F16, SK_TYPE_BF16, SK_TYPE_F32};

sk_matrix random_packed_matrix(size_t rows, size_t columns, sk_encoding encoding, bool extreme) {
    size_t size = sk_packed_bytes(&encoding, rows, columns);
    sk_matrix matrix = {rows, columns, SK_TYPE_PACKED, encoding, memset(guarded(size), 0, size)};
    uint32_t levels = 1u << encoding.bits;
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column += (size_t)encoding.group) {
            /* Eight significant bits are exact in every scale type. */
            sk_row_group group = {.scale = ((float)random_below(512) - 256) / 4096,
                                  .bias = ((float)random_below(512) - 256) / 1024};
            if (encoding.subgroup && column / SK_MAX_GROUP % SK_SUPER_GROUPS) {
                sk_row_group before;
                sk_read_group(&matrix, row, column - 1, &before);
                group.scale = before.scale;
                group.bias = before.bias;
            }
            for (int i = 0; i < SK_MAX_SUBGROUPS; i++) {
                group.subscales[i] = (int8_t)(extreme ? 0x80 : random_below(256));
                group.subbiases[i] = (int8_t)random_below(256);
            }
            for (int i = 0; i < encoding.group; i++)
                group.codes[i] = (uint8_t)(extreme ? row % 2 * (levels - 1) : random_below(levels));
            sk_write_group(&matrix, row, column, &group);
        }
    float *scales = (float *)sk_column_scales(&matrix);
    for (size_t i = 0; scales && i < SK_ROUND_UP(columns, (size_t)encoding.group); i++)
        scales[i] = 2 + random_float();
    return matrix;
}

sk_matrix random_float_matrix(size_t rows, size_t columns, sk_type type) {
    char *data = guarded(rows * columns * sk_type_size(type));
    for (size_t i = 0; i < rows * columns; i++) {
        float value = random_float();
        uint16_t half = type == SK_TYPE_F16 ? sk_to_f16(value) : sk_float_bits(value) >> 16;
        memcpy(data + i * sk_type_size(type), type == SK_TYPE_F32 ? (void *)&value : &half,
               sk_type_size(type));
    }
    return (sk_matrix){rows, columns, type, .data = data};
}

sk_input_block *quantize_tokens(const sk_kernels *kernels, const sk_matrix *matrix,
                                const float *input, size_t stride, size_t tokens) {
    size_t groups = sk_group_count(&matrix->encoding, matrix->columns);
    sk_input_block *blocks =
        guarded(SK_ROUND_UP(tokens, kernels->token_tile) * groups * sizeof *blocks);
    for (size_t t = 0; t < tokens; t++)
        kernels->quantize(matrix, input + t * stride,
                          blocks + sk_input_block_index(kernels->token_tile, groups, t));
    return blocks;
}

static float *multiply(const sk_kernels *kernels, sk_matmul product, const float *input,
                       size_t stride) {
    product.input = quantize_tokens(kernels, product.matrix, input, stride, product.tokens);
    product.out = guarded_floats(product.tokens * product.out_stride, 1);
    product.scratch = guarded(SK_MATMUL_SCRATCH);
    kernels->matmul(&product);
    return product.out;
}

/* Extreme inputs are +-127 throughout, which drives the 16-bit sums to their limits. */
static void check_matmul(const sk_kernels *kernels, sk_encoding encoding, size_t tokens,
                         bool extreme) {
    size_t rows = 1 + random_below(100), columns = 1 + random_below(tokens == 13 ? 2400 : 400);
    encoding.scale_type = float_types[random_below(3)];
    encoding.has_bias = !encoding.has_codebook && random_below(2);
    encoding.has_column_scales = !extreme && random_below(2);
    encoding.rotated = !extreme && random_below(2);
    begin_case("matmul: layout %d, %zu x %zu, %zu tokens", sk_layout_index(&encoding), rows,
               columns, tokens);
    sk_matrix matrix = random_packed_matrix(rows, columns, encoding, extreme);
    size_t stride = SK_ROUND_UP(columns, (size_t)encoding.group);
    float *input = guarded_floats(tokens * stride, 3);
    for (size_t i = 0; i < tokens * stride; i++)
        if (extreme)
            input[i] = i / stride % 2 ? 1 : -1;
        else if (i % stride >= columns || i / stride == 2)
            input[i] = 0;

    sk_matmul product = {&matrix, .tokens = tokens};
    product.first_row = random_below((uint32_t)rows) / SK_STRIP_ROWS * (size_t)SK_STRIP_ROWS;
    product.rows = product.out_stride = SK_ROUND_UP(rows - product.first_row, SK_STRIP_ROWS);
    float *actual = multiply(kernels, product, input, stride);
    float *expected = multiply(&sk_kernels_ref, product, input, stride);
    for (size_t t = 0; t < tokens; t++)
        expect_same(actual + t * product.rows, expected + t * product.rows,
                    (rows - product.first_row) * sizeof(float));
    end_case();
}

static void check_widen(const sk_kernels *kernels, const sk_matrix *matrix, size_t first_column) {
    size_t columns = matrix->columns - first_column, size = columns * SK_STRIP_ROWS;
    float *actual = guarded_floats(size, 1), *expected = guarded_floats(size, 1);
    for (size_t row = 0; row < matrix->rows; row += SK_STRIP_ROWS) {
        kernels->widen(matrix, row, first_column, columns, actual);
        sk_kernels_ref.widen(matrix, row, first_column, columns, expected);
        for (size_t i = 0; i < size; i += SK_STRIP_ROWS)
            expect_same(actual + i, expected + i,
                        SK_MIN(matrix->rows - row, (size_t)SK_STRIP_ROWS) * sizeof(float));
    }
    end_case();
}

void check_matrices(const sk_kernels *kernels) {
    for (size_t layout = 0; layout < SK_COUNT(sk_layouts); layout++) {
        sk_encoding encoding = sk_layouts[layout];
        for (size_t tokens = 1; tokens <= 19; tokens++) {
            check_matmul(kernels, encoding, tokens, false);
            check_matmul(kernels, encoding, tokens, true);
        }
        for (size_t variant = 0; variant < 2 * SK_COUNT(float_types); variant++) {
            encoding.scale_type = float_types[variant / 2];
            encoding.has_bias = !encoding.has_codebook && variant % 2;
            begin_case("widen: layout %zu, variant %zu", layout, variant);
            sk_matrix matrix = random_packed_matrix(1 + random_below(70), 384, encoding, false);
            check_widen(kernels, &matrix, SK_MAX_GROUP);
        }
    }
    for (size_t i = 0; i < 30; i++) {
        size_t rows = 20 + random_below(60), columns = 1 + random_below(150);
        begin_case("widen: float type %zu, %zu x %zu", i % 3, rows, columns);
        sk_matrix matrix = random_float_matrix(rows, columns, float_types[i % 3]);
        check_widen(kernels, &matrix, random_below((uint32_t)columns));
    }
}
