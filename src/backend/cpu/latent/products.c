/* The arithmetic that both forms of latent attention and the indexer are made of. */
#include <string.h>

#include "backend/cpu/latent/internal.h"
#include "kernel/scalar.h"

/* The rows of a matrix that are summed at a time: part of the order of summation. */
enum { SUMMED_ROWS = 16 };

void sk_arrange(const sk_kernels *kernels, const sk_matrix *matrix, sk_vectors vectors) {
    float plain[SK_MAX_HEAD_SIZE];
    for (size_t i = 0; i < vectors.count; i++) {
        float *vector = vectors.values + i * vectors.stride;
        memcpy(plain, vector, matrix->columns * sizeof *plain);
        kernels->arrange(matrix, true, plain, vector);
    }
}

void sk_multiply_rows(const sk_kernels *kernels, const sk_matrix *matrix, sk_vectors arranged,
                      float *out, size_t out_stride) {
    kernels->float_matmul(&(sk_float_matmul){matrix, 0, SK_ROUND_UP(matrix->rows, SK_STRIP_ROWS),
                                             arranged.values, arranged.count, arranged.stride, out,
                                             out_stride, .f32_input = true});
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
    sk_vectors arranged = {room, input.count, sk_vector_stride(own.columns)};
    for (size_t i = 0; i < input.count; i++)
        kernels->arrange(&own, true, input.values + i * input.stride, room + i * arranged.stride);
    sk_multiply_rows(kernels, &own, arranged, out, out_stride);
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
