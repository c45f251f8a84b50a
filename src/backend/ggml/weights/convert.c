#include "backend/ggml/weights/convert.h"

#include <stdatomic.h>
#include <string.h>

#include "base/number.h"
#include "format/gguf/types.h"

/* By size. GGUF numbers its types as ggml does. */
static const enum ggml_type block_types[] = {
    GGML_TYPE_Q2_K, GGML_TYPE_Q3_K, GGML_TYPE_IQ4_XS, GGML_TYPE_IQ4_NL,
    GGML_TYPE_Q4_K, GGML_TYPE_Q4_0, GGML_TYPE_Q4_1,   GGML_TYPE_Q5_K,
    GGML_TYPE_Q5_0, GGML_TYPE_Q5_1, GGML_TYPE_Q6_K,   GGML_TYPE_Q8_0,
};

size_t sk_converted_columns(const sk_matrix *matrix) {
    size_t group = matrix->type == SK_TYPE_PACKED ? (size_t)matrix->encoding.group : 1;
    return SK_ROUND_UP(matrix->columns, group);
}

static bool has_the_codes(enum ggml_type type, const sk_matrix *matrix) {
    const sk_encoding theirs = sk_gguf_encoding(type), *ours = &matrix->encoding;
    return theirs.bits >= ours->bits && theirs.has_bias == ours->has_bias &&
           theirs.subgroup == ours->subgroup && theirs.has_codebook == ours->has_codebook &&
           sk_converted_columns(matrix) % (size_t)ggml_blck_size(type) == 0;
}

enum ggml_type sk_faithful_type(const sk_matrix *matrix) {
    switch (matrix->type) {
    case SK_TYPE_F32: return GGML_TYPE_F32;
    case SK_TYPE_F16: return GGML_TYPE_F16;
    case SK_TYPE_BF16: return GGML_TYPE_BF16;
    default: break;
    }
    for (size_t i = 0; i < SK_COUNT(block_types); i++)
        if (has_the_codes(block_types[i], matrix))
            return block_types[i];
    return GGML_TYPE_COUNT;
}

typedef struct conversion {
    const sk_matrix *matrix;
    enum ggml_type type;
    char *out;
    atomic_bool changed;
} conversion;

static char *address_of(const conversion *job, size_t row, size_t column) {
    size_t columns = sk_converted_columns(job->matrix);
    return job->out + ggml_row_size(job->type, (int64_t)(row * columns + column));
}

/* A block is part of a group, or is made of groups that share their scale. */
static void convert_codes(void *context, size_t row, int thread) {
    (void)thread;
    conversion *job = context;
    const sk_encoding *encoding = &job->matrix->encoding;
    size_t group_size = (size_t)encoding->group, block_size = (size_t)ggml_blck_size(job->type);
    size_t piece = SK_MIN(group_size, block_size), parts = (size_t)sk_subgroup_count(encoding);
    int bits = sk_gguf_encoding(job->type).bits;
    int lift = encoding->has_bias ? 0 : sk_zero_code(bits) - sk_zero_code(encoding->bits);
    sk_row_group group = {0};
    sk_foreign_block block = {0};
    for (size_t column = 0, end = sk_converted_columns(job->matrix); column < end;
         column += piece) {
        if (column % group_size == 0)
            sk_read_group(job->matrix, row, column, &group);
        size_t place = column % block_size;
        block.scale = group.scale;
        block.bias = group.bias;
        memcpy(block.subscales + place / group_size * parts, group.subscales, parts);
        memcpy(block.subbiases + place / group_size * parts, group.subbiases, parts);
        for (size_t i = 0; i < piece; i++)
            block.codes[place + i] = (uint8_t)(group.codes[column % group_size + i] + lift);
        if (place + piece == block_size &&
            !sk_gguf_write_block(job->type, &block,
                                 (uint8_t *)address_of(job, row, column - place)))
            job->changed = true;
    }
}

bool sk_convert_faithfully(sk_pool *pool, const sk_matrix *matrix, void *out) {
    conversion job = {matrix, sk_faithful_type(matrix), .out = out};
    if (matrix->type == SK_TYPE_PACKED)
        sk_pool_run(pool, matrix->rows, convert_codes, &job);
    else
        memcpy(out, matrix->data, sk_matrix_bytes(matrix));
    return !job.changed;
}

static void convert_values(void *context, size_t row, int thread) {
    (void)thread;
    const conversion *job = context;
    const sk_matrix *matrix = job->matrix;
    if (matrix->type != SK_TYPE_PACKED) {
        sk_matrix_row(matrix, row, (float *)address_of(job, row, 0));
        return;
    }
    for (size_t column = 0; column < matrix->columns; column += (size_t)matrix->encoding.group) {
        sk_row_group group;
        float weights[SK_MAX_GROUP];
        sk_read_group(matrix, row, column, &group);
        sk_group_weights(&matrix->encoding, &group, weights);
        char *out = address_of(job, row, column);
        if (job->type == GGML_TYPE_F32)
            memcpy(out, weights, (size_t)matrix->encoding.group * sizeof *weights);
        else
            ggml_get_type_traits(job->type)->from_float_ref(weights, out, matrix->encoding.group);
    }
}

void sk_convert_through_floats(sk_pool *pool, const sk_matrix *matrix, enum ggml_type type,
                               void *out) {
    sk_pool_run(pool, matrix->rows, convert_values, &(conversion){matrix, type, .out = out});
}
