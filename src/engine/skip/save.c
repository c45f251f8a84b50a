/* Writing a predictor's file. */
#include <string.h>

#include "base/file_writer.h"
#include "base/half.h"
#include "base/number.h"
#include "engine/skip/file.h"

/* The value must be exact in that type. */
static void append_value(sk_buffer *bytes, sk_type type, float value) {
    uint16_t half = type == SK_TYPE_F16 ? sk_to_f16(value) : sk_float_bits(value) >> 16;
    sk_buffer_append(bytes, type == SK_TYPE_F32 ? (void *)&value : &half, sk_type_size(type));
}

static void append_row(sk_buffer *bytes, const sk_matrix *matrix, size_t row, float sign) {
    for (size_t i = 0; i < matrix->columns; i++)
        append_value(bytes, matrix->type,
                     sign * element(matrix->data, matrix->type, row * matrix->columns + i));
}

static void append_header(sk_buffer *bytes, const saker_predictor *predictor, size_t inner,
                          const sk_type types[TENSORS]) {
    size_t width = (size_t)predictor->width, offset = 0;
    const size_t shapes[TENSORS][2] = {{inner, width}, {inner, 0}, {width, inner}, {width, 0}};
    uint64_t size = 0;
    sk_buffer_append(bytes, &size, sizeof size);
    sk_buffer_printf(bytes,
                     "{\"__metadata__\":{\"saker_version\":\"%d\",\"exit_layer\":\"%d\","
                     "\"skip_to\":\"%d\"}",
                     FORMAT_VERSION, predictor->span.exit_layer, predictor->span.skip_to);
    static const int order[TENSORS] = {FIRST_BIAS, SECOND_BIAS, FIRST, SECOND}; /* for alignment */
    for (const int *which = order; which < order + TENSORS; which++) {
        const size_t *shape = shapes[*which];
        sk_type type = types[*which];
        sk_buffer_printf(bytes, ",\"%s\":{\"dtype\":\"%s\",\"shape\":[%zu", tensor_names[*which],
                         type == SK_TYPE_F32   ? "F32"
                         : type == SK_TYPE_F16 ? "F16"
                                               : "BF16",
                         shape[0]);
        if (shape[1])
            sk_buffer_printf(bytes, ",%zu", shape[1]);
        size_t end = offset + shape[0] * SK_MAX(shape[1], 1) * sk_type_size(type);
        sk_buffer_printf(bytes, "],\"data_offsets\":[%zu,%zu]}", offset, end);
        offset = end;
    }
    sk_buffer_append_text(bytes, "}");
    sk_buffer_append(bytes, "       ", -bytes->size % sizeof size);
    size = bytes->size - sizeof size;
    if (!bytes->failed)
        memcpy(bytes->data, &size, sizeof size);
}

static void encode(const saker_predictor *predictor, sk_buffer *bytes) {
    const sk_matrix *direct = &predictor->direct, *first = &predictor->first;
    size_t width = (size_t)predictor->width, linear_units = 2 * direct->rows;
    sk_type second_type = direct->rows ? direct->type : predictor->second.type;
    sk_type types[TENSORS] = {first->rows ? first->type : second_type, SK_TYPE_F32, second_type,
                              SK_TYPE_F32};
    append_header(bytes, predictor, linear_units + first->rows, types);
    for (size_t unit = 0; unit < linear_units + first->rows; unit++)
        append_value(bytes, SK_TYPE_F32,
                     unit < linear_units ? 0 : predictor->first_bias[unit - linear_units]);
    sk_buffer_append(bytes, predictor->bias, width * sizeof(float));
    for (size_t i = 0; i < linear_units * width; i++)
        append_value(bytes, types[FIRST], passing_weight(i / width, i % width, width));
    for (size_t row = 0; row < first->rows; row++)
        append_row(bytes, first, row, 1);
    for (size_t row = 0; row < width; row++) {
        append_row(bytes, direct, row, 1);
        append_row(bytes, direct, row, -1);
        append_row(bytes, &predictor->second, row, 1);
    }
}

saker_status saker_predictor_save(const saker_predictor *predictor, const char *path,
                                  saker_error *error) {
    if (!predictor || !path)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "saving needs a predictor and a path");
    sk_buffer bytes = {0};
    encode(predictor, &bytes);
    saker_status status = sk_file_save(path, &bytes, error);
    sk_buffer_free(&bytes);
    return status;
}
