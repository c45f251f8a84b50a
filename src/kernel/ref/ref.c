/* The kernels in plain C. They define the bits that every instruction set gives. */
#include "base/number.h"
#include "kernel/scalar.h"

static float round_to_codes(int8_t *codes, const float *x, size_t size) {
    float largest = 0;
    for (size_t i = 0; i < size; i++)
        largest = SK_MAX(largest, fabsf(x[i]));
    float factor = sk_code_factor(largest);
    for (size_t i = 0; i < size; i++)
        codes[i] = (int8_t)sk_float_bits(fmaf(x[i], factor, SK_ROUNDER));
    return sk_code_scale(largest);
}

static void quantize(const sk_matrix *matrix, const float *input, sk_input_block *block) {
    size_t size = (size_t)matrix->encoding.group;
    size_t parts = (size_t)sk_subgroup_count(&matrix->encoding);
    for (size_t column = 0; column < matrix->columns; column += size, block++) {
        float values[SK_MAX_GROUP];
        sk_transform_group(matrix, column, input + column, values);
        block->scale = round_to_codes(block->codes, values, size);
        for (size_t part = 0; part < parts; part++) {
            int32_t sum = 0;
            for (size_t i = part * size / parts; i < (part + 1) * size / parts; i++)
                sum += block->codes[i];
            block->totals[part] = block->scale * (float)sum;
        }
    }
}

static float add_group(float sum, const sk_encoding *encoding, const sk_row_group *weights,
                       const sk_input_block *input) {
    int32_t parts = sk_subgroup_count(encoding), size = encoding->group / parts, dot = 0;
    for (int part = 0; part < parts; part++)
        for (int i = part * size; i < (part + 1) * size; i++)
            dot += weights->subscales[part] * sk_code_level(encoding, weights->codes[i]) *
                   input->codes[i];
    sum = fmaf((float)dot, weights->scale * input->scale, sum);
    for (int part = 0; encoding->has_bias && part < parts; part++) {
        float zero_weight = fmaf(weights->scale * (float)weights->subscales[part],
                                 (float)sk_zero_code(encoding->bits),
                                 weights->bias * (float)weights->subbiases[part]);
        sum = fmaf(zero_weight, input->totals[part], sum);
    }
    return sum;
}

static void matmul(const sk_matmul *product) {
    const sk_matrix *matrix = product->matrix;
    size_t groups = sk_group_count(&matrix->encoding, matrix->columns);
    for (size_t r = 0; r < SK_MIN(product->rows, matrix->rows - product->first_row); r++)
        for (size_t g = 0; g < groups; g++) {
            sk_row_group weights;
            sk_read_group(matrix, product->first_row + r, g * (size_t)matrix->encoding.group,
                          &weights);
            for (size_t t = 0; t < product->tokens; t++) {
                float *sum = &product->out[t * product->out_stride + r];
                *sum = add_group(g ? *sum : 0, &matrix->encoding, &weights,
                                 &product->input[t * groups + g]);
            }
        }
}

static void arrange(const sk_matrix *matrix, bool f32_input, const float *input, float *out) {
    for (size_t i = 0; i < matrix->columns; i++)
        out[i] = matrix->type == SK_TYPE_BF16 && !f32_input ? sk_round_to_bf16(input[i]) : input[i];
}

static float multiply_row(const sk_matrix *matrix, size_t row, const float *input) {
    const bool in_pairs = matrix->type == SK_TYPE_BF16;
    float lanes[SK_LANES] = {0}, weights[2 * SK_LANES];
    for (size_t first = 0; first < matrix->columns; first += SK_COUNT(weights)) {
        size_t count = SK_MIN(SK_COUNT(weights), matrix->columns - first);
        sk_read_floats(weights, matrix->data, matrix->type, row * matrix->columns + first, count);
        for (size_t turn = 0; turn < SK_COUNT(weights); turn++) {
            size_t i = in_pairs ? turn ^ 1 : turn, lane = in_pairs ? i / 2 : i % SK_LANES;
            if (i < count)
                lanes[lane] = fmaf(weights[i], input[first + i], lanes[lane]);
        }
    }
    return sk_sum_lanes(lanes);
}

static void float_matmul(const sk_float_matmul *product) {
    const sk_matrix *matrix = product->matrix;
    for (size_t r = 0; r < SK_MIN(product->rows, matrix->rows - product->first_row); r++)
        for (size_t t = 0; t < product->tokens; t++)
            product->out[t * product->out_stride + r] = multiply_row(
                matrix, product->first_row + r, product->input + t * product->input_stride);
}

static void widen(const sk_matrix *matrix, size_t first_row, size_t first_column, size_t columns,
                  float *strip) {
    bool packed = matrix->type == SK_TYPE_PACKED;
    size_t step = packed ? (size_t)matrix->encoding.group : SK_MAX_GROUP;
    for (size_t r = 0; r < SK_STRIP_ROWS; r++)
        for (size_t done = 0; done < columns; done += step) {
            size_t row = first_row + r, column = first_column + done;
            size_t count = SK_MIN(step, columns - done);
            float values[SK_MAX_GROUP] = {0};
            if (row < matrix->rows && packed) {
                sk_row_group group;
                sk_read_group(matrix, row, column, &group);
                sk_group_weights(&matrix->encoding, &group, values);
            } else if (row < matrix->rows) {
                sk_read_floats(values, matrix->data, matrix->type, row * matrix->columns + column,
                               count);
            }
            for (size_t i = 0; i < count; i++)
                strip[(done + i) * SK_STRIP_ROWS + r] = values[i];
        }
}

static void gemm(const sk_gemm *product) {
    for (size_t m = 0; m < product->m; m++)
        for (size_t n = 0; n < product->n; n += SK_LANES) {
            float sums[SK_LANES] = {0}, b[SK_LANES], *c = product->c + m * product->c_stride + n;
            for (size_t k = 0; k < product->k; k++) {
                sk_read_floats(b, product->b, product->b_type, k * product->b_stride + n, SK_LANES);
                for (size_t i = 0; i < SK_LANES; i++)
                    sums[i] = fmaf(product->a[m * product->a_stride + k], b[i], sums[i]);
            }
            for (size_t i = 0; i < SK_LANES; i++)
                c[i] = product->accumulate ? c[i] + sums[i] : sums[i];
        }
}

/* The product of x[size] with a column of the delta rule's state. */
static float recall(const float *x, const float *column, size_t size) {
    float sums[2] = {0};
    for (size_t i = 0; i < size; i++)
        sums[i % 2] = fmaf(x[i], column[i], sums[i % 2]);
    return sums[0] + sums[1];
}

static void delta_rule(const sk_delta_rule *rule) {
    const size_t size = rule->key_size;
    for (size_t j = 0; j < rule->value_size; j++) {
        size_t start = (j - j % SK_LANES) * size + j % SK_LANES;
        float column[SK_MAX_DELTA_SIZE];
        for (size_t i = 0; i < size; i++)
            column[i] = rule->from[start + i * SK_LANES];
        for (const sk_delta_token *at = rule->tokens; at < rule->tokens + rule->count; at++) {
            float correction =
                fmaf(-at->decay, recall(at->key, column, size), at->value[j]) * at->strength;
            if (at->query)
                at->out[j] =
                    fmaf(at->overlap, correction, recall(at->query, column, size) * at->decay);
            for (size_t i = 0; i < size; i++)
                column[i] = fmaf(at->key[i], correction, column[i] * at->decay);
        }
        for (size_t i = 0; rule->to && i < size; i++)
            rule->to[start + i * SK_LANES] = column[i];
    }
}

static void convolve(float *out, const float *const *inputs, const float *weights, size_t taps,
                     size_t first, size_t size, size_t stride) {
    for (size_t i = 0; i < size; i++) {
        float sum = 0;
        for (size_t tap = 0; tap < taps; tap++)
            sum = fmaf(inputs[tap][first + i], weights[tap * stride + first + i], sum);
        out[i] = sum / (1 + sk_exp(-sum));
    }
}

static float sum_products(const float *x, const float *y, size_t size) {
    float lanes[SK_LANES] = {0};
    for (size_t i = 0; i < size; i++)
        lanes[i % SK_LANES] = fmaf(x[i], y[i], lanes[i % SK_LANES]);
    return sk_sum_lanes(lanes);
}

static float sum_squares(const float *x, size_t size) {
    return sum_products(x, x, size);
}

static void multiply(float *out, const float *x, float factor, const float *gains, size_t size) {
    for (size_t i = 0; i < size; i++)
        out[i] = x[i] * factor * gains[i];
}

static void blend(float *x, float x_factor, const float *y, float y_factor, size_t size) {
    for (size_t i = 0; i < size; i++)
        x[i] = fmaf(x[i], x_factor, y[i] * y_factor);
}

static void swiglu(float *out, const float *gate, const float *up, size_t size) {
    for (size_t i = 0; i < size; i++)
        out[i] = gate[i] / (1 + sk_exp(-gate[i])) * up[i];
}

static void geglu(float *out, const float *gate, const float *up, size_t size) {
    for (size_t i = 0; i < size; i++) {
        float x = gate[i];
        out[i] = x / (1 + sk_exp(-x * fmaf(x * x, SK_GELU_CUBIC, SK_GELU_LINEAR))) * up[i];
    }
}

static void sigmoid_gate(float *out, const float *gate, const float *x, size_t size) {
    for (size_t i = 0; i < size; i++)
        out[i] = x[i] / (1 + sk_exp(-gate[i]));
}

static void soft_cap(float *x, float cap, size_t size) {
    for (size_t i = 0; i < size; i++)
        x[i] = cap - 2 * cap / (1 + sk_exp(x[i] * (2 / cap)));
}

static void to_f16(uint16_t *out, const float *x, size_t size) {
    for (size_t i = 0; i < size; i++)
        out[i] = sk_to_f16(x[i]);
}

static float to_i8(int8_t *out, const float *x, size_t size) {
    return sk_finite(round_to_codes(out, x, size));
}

static float exponentiate(float *x, size_t size, float *max) {
    float largest = -INFINITY, lanes[SK_LANES] = {0};
    for (size_t i = 0; i < size; i++)
        largest = SK_MAX(largest, x[i]);
    for (size_t i = 0; i < size; i++) {
        x[i] = sk_exp(x[i] - largest);
        lanes[i % SK_LANES] += x[i];
    }
    *max = largest;
    return sk_sum_lanes(lanes);
}

const sk_kernels sk_kernels_ref = {
    .name = "ref",
    .token_tile = 1,
    .quantize = quantize,
    .matmul = matmul,
    .arrange = arrange,
    .float_matmul = float_matmul,
    .widen = widen,
    .gemm = gemm,
    .delta_rule = delta_rule,
    .convolve = convolve,
    .sum_products = sum_products,
    .sum_squares = sum_squares,
    .multiply = multiply,
    .blend = blend,
    .swiglu = swiglu,
    .geglu = geglu,
    .sigmoid_gate = sigmoid_gate,
    .soft_cap = soft_cap,
    .to_f16 = to_f16,
    .to_i8 = to_i8,
    .exponentiate = exponentiate,
};
