/* The arithmetic that both forms of latent attention and the indexer are made of. */
#include <string.h>

#include "backend/cpu/latent/internal.h"
#include "kernel/scalar.h"

/* How many terms are summed at a time: part of the order of summation. */
enum { SUMMED_ROWS = 16, SCORED_COLUMNS = 128 };

/* Keys are transposed a piece at a time, since `gemm` is over twice as fast as `float_matmul` on
 * floats that lie in the cache. */
void sk_score_span(const sk_kernels *kernels, sk_vectors queries, sk_vectors keys, float *scores) {
    _Alignas(64) float strip[SCORED_COLUMNS * SK_STRIP_ROWS];
    const sk_matrix matrix = {SK_SPAN, keys.stride, SK_TYPE_F32, .data = keys.values};
    for (size_t key = 0; key < keys.count; key += SK_STRIP_ROWS)
        for (size_t column = 0; column < matrix.columns; column += SCORED_COLUMNS) {
            size_t columns = SK_MIN(matrix.columns - column, (size_t)SCORED_COLUMNS);
            kernels->widen(&matrix, key, column, columns, strip);
            kernels->gemm(&(sk_gemm){.m = queries.count,
                                     .n = SK_STRIP_ROWS,
                                     .k = columns,
                                     .a = queries.values + column,
                                     .a_stride = queries.stride,
                                     .b = strip,
                                     .b_stride = SK_STRIP_ROWS,
                                     .c = scores + key,
                                     .c_stride = SK_SPAN_STRIDE,
                                     .b_type = SK_TYPE_F32,
                                     .accumulate = column > 0});
        }
}

void sk_sum_span(const sk_kernels *kernels, const float *weights, sk_vectors values, size_t size,
                 sk_vectors results) {
    kernels->gemm(&(sk_gemm){.m = results.count,
                             .n = size,
                             .k = values.count,
                             .a = weights,
                             .a_stride = SK_SPAN_STRIDE,
                             .b = values.values,
                             .b_stride = values.stride,
                             .c = results.values,
                             .c_stride = results.stride,
                             .b_type = SK_TYPE_F32,
                             .accumulate = true});
}

static void widen_row(const sk_matrix *matrix, size_t row, float *restrict out) {
    size_t columns = matrix->columns, whole = 0;
    if (matrix->type == SK_TYPE_BF16) { /* in whole lanes, so that the compiler makes vectors */
        const char *data = (const char *)matrix->data + row * columns * sizeof(uint16_t);
        for (; whole + SK_LANES <= columns; whole += SK_LANES) {
            uint16_t halves[SK_LANES];
            memcpy(halves, data + whole * sizeof *halves, sizeof halves);
            for (size_t i = 0; i < SK_LANES; i++)
                out[whole + i] = sk_from_bf16(halves[i]);
        }
    }
    sk_read_floats(out + whole, matrix->data, matrix->type, row * columns + whole, columns - whole);
    memset(out + columns, 0, (SK_ROUND_UP(columns, SK_LANES) - columns) * sizeof *out);
}

/* out[i] = the matrix's rows, weighted by vector i. A few rows at a time keep the matrix's stream
 * from memory in order. */
static void sum_rows(const sk_kernels *kernels, const sk_matrix *matrix, sk_vectors input,
                     float *out, size_t out_stride, float *room) {
    size_t columns = SK_ROUND_UP(matrix->columns, SK_LANES);
    size_t row_bytes = matrix->columns * sk_type_size(matrix->type);
    bool in_place = matrix->type != SK_TYPE_BF16 && columns == matrix->columns;
    for (size_t row = 0; row < matrix->rows; row += SUMMED_ROWS) {
        size_t count = SK_MIN(matrix->rows - row, (size_t)SUMMED_ROWS);
        const char *stored = (const char *)matrix->data + row * row_bytes;
        for (size_t i = 0; !in_place && i < count; i++)
            widen_row(matrix, row + i, room + i * columns);
        kernels->gemm(&(sk_gemm){.m = input.count,
                                 .n = columns,
                                 .k = count,
                                 .a = input.values + row,
                                 .a_stride = input.stride,
                                 .b = in_place ? (const void *)stored : room,
                                 .b_stride = columns,
                                 .c = out,
                                 .c_stride = out_stride,
                                 .b_type = in_place ? matrix->type : SK_TYPE_F32,
                                 .accumulate = row > 0,
                                 .upcoming = in_place ? stored + count * row_bytes : NULL});
    }
}

size_t sk_expansion_room(const sk_latent_attention *attention) {
    return SK_SPAN * sk_vector_stride(SK_MAX(attention->latent_size, attention->keys.size));
}

void sk_expand(const sk_kernels *kernels, const sk_expansion *expansion, size_t latent_size,
               size_t head, sk_direction direction, sk_vectors input, float *out, size_t out_stride,
               float *room) {
    sk_matrix own = *expansion->matrix;
    size_t first_row = expansion->first_row + head * expansion->head_rows;
    own.rows = expansion->transposed ? latent_size : expansion->size;
    own.data = (const char *)own.data + first_row * own.columns * sk_type_size(own.type);
    if (expansion->transposed == (direction == SK_FROM_LATENTS)) {
        sum_rows(kernels, &own, input, out, out_stride, room);
        return;
    }
    size_t stride = sk_vector_stride(own.columns);
    for (size_t i = 0; i < input.count; i++)
        kernels->arrange(&own, true, input.values + i * input.stride, room + i * stride);
    kernels->float_matmul(&(sk_float_matmul){&own, 0, SK_ROUND_UP(own.rows, SK_STRIP_ROWS), room,
                                             input.count, stride, out, out_stride,
                                             .f32_input = true});
}

void sk_weigh_span(const sk_kernels *kernels, sk_softmax *softmax, float *scores, float *result,
                   size_t size) {
    float max, sum = kernels->exponentiate(scores, SK_SPAN, &max);
    if (max > softmax->max) {
        float factor = sk_exp(softmax->max - max);
        kernels->blend(result, factor, result, 0, size);
        *softmax = (sk_softmax){max, softmax->sum * factor + sum};
    } else {
        float factor = sk_exp(max - softmax->max);
        kernels->blend(scores, factor, scores, 0, SK_SPAN);
        softmax->sum += sum * factor;
    }
}

void sk_place_query(const sk_cpu *cpu, const sk_latent_attention *op, size_t row, size_t head,
                    size_t part, const float *plain, size_t size, float *out) {
    size_t whole = size + sk_rotary_size(op);
    memcpy(out, plain, size * sizeof *out);
    memcpy(out + size, sk_latent_query(cpu, op, row, head) + op->keys.size,
           sk_rotary_size(op) * sizeof *out);
    sk_cpu_turn(cpu, cpu->active[row], part == SK_SINKS, out + size);
    memset(out + whole, 0, (SK_ROUND_UP(whole, SK_MAX_GROUP) - whole) * sizeof *out);
    cpu->options.kernels->blend(out, op->scale, out, 0, SK_ROUND_UP(whole, SK_LANES));
}
