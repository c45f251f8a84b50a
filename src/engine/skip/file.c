/* A predictor's file: linear, ReLU, linear in safetensors, as docs/formats.md describes it.
 *
 * x is relu(x) - relu(-x), so twice `width` inner units can stand for a linear map. Ours are
 * written that way, and such units are folded back into one matrix when they are read. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file_writer.h"
#include "base/half.h"
#include "engine/model.h"
#include "format/reader.h"
#include "model/predictor.h"

enum { FIRST, FIRST_BIAS, SECOND, SECOND_BIAS, TENSORS };
enum { FORMAT_VERSION = 1, MAX_INNER = 1 << 20 };

static const char *const names[TENSORS] = {"net.layers.0.weight", "net.layers.0.bias",
                                           "net.layers.2.weight", "net.layers.2.bias"};

static float element(const void *data, sk_type type, size_t index) {
    float value;
    sk_read_floats(&value, data, type, index, 1);
    return value;
}

/* Reading */

typedef struct source {
    const sk_tensor *tensors[TENSORS];
    size_t width, inner;
} source;

static float value_at(const source *from, int which, size_t index) {
    return element(from->tensors[which]->data, from->tensors[which]->type, index);
}

/* Metadata holds strings. This leaves `*value` alone if the key is absent. */
static saker_status read_count(const json_object *metadata, const char *key, int32_t *value,
                               saker_error *error) {
    json_object *member = sk_json_get(metadata, key);
    if (!member)
        return SAKER_OK;
    const char *text = json_object_get_string(member);
    if (!text)
        return sk_fail_memory(error);
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 9 || text[digits])
        return sk_fail(error, SAKER_ERROR_FORMAT, "the metadata's %s is \"%.40s\", not a count",
                       key, text);
    *value = (int32_t)strtol(text, NULL, 10);
    return SAKER_OK;
}

static saker_status read_span(const json_object *metadata, sk_span *span, saker_error *error) {
    int32_t version = FORMAT_VERSION;
    SK_TRY(read_count(metadata, "saker_version", &version, error));
    if (version > FORMAT_VERSION)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "its format has version %d, and this Saker reads up to %d", version,
                       FORMAT_VERSION);
    if (span->exit_layer == SAKER_ANY_LAYER)
        SK_TRY(read_count(metadata, "exit_layer", &span->exit_layer, error));
    if (span->skip_to == SAKER_ANY_LAYER)
        SK_TRY(read_count(metadata, "skip_to", &span->skip_to, error));
    if (span->exit_layer == SAKER_ANY_LAYER || span->skip_to == SAKER_ANY_LAYER)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "its metadata does not say which layers it bridges; give exit_layer and "
                       "skip_to (--exit-layer, --skip-to)");
    return SAKER_OK;
}

/* The header is known to be sound. */
static saker_status read_metadata(const sk_mapping *file, sk_span *span, saker_error *error) {
    uint64_t size;
    memcpy(&size, file->data, sizeof size);
    json_object *header;
    SK_TRY(sk_json_parse((sk_bytes){file->data + sizeof size, size}, "header", &header, error));
    saker_status status = read_span(sk_json_get(header, "__metadata__"), span, error);
    json_object_put(header);
    return status;
}

static saker_status check_tensor(const source *from, int which, saker_error *error) {
    const sk_tensor *tensor = from->tensors[which];
    size_t rows = which < SECOND ? from->inner : from->width;
    size_t columns = which == FIRST ? from->width : which == SECOND ? from->inner : 1;
    bool is_bias = which == FIRST_BIAS || which == SECOND_BIAS;
    if (!sk_type_is_float(tensor->type))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "%s is %s, not F32, F16 or BF16",
                       tensor->name, tensor->type_name);
    if (is_bias && (tensor->rank != 1 || tensor->shape[0] != rows))
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s must have the shape [%zu]", tensor->name,
                       rows);
    if (!is_bias && (tensor->rank != 2 || tensor->shape[0] != rows || tensor->shape[1] != columns))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "%s is [%zu, %zu], but a model of width %zu needs [%zu, %zu]", tensor->name,
                       tensor->shape[0], tensor->shape[1], from->width, rows, columns);
    for (size_t i = 0; i < rows * columns; i++)
        if (!isfinite(value_at(from, which, i)))
            return sk_fail(error, SAKER_ERROR_FORMAT, "%s holds a value that is not finite",
                           tensor->name);
    return SAKER_OK;
}

static saker_status find_tensors(const sk_checkpoint *file, source *from, saker_error *error) {
    for (int i = 0; i < TENSORS; i++)
        if (!(from->tensors[i] = sk_checkpoint_tensor(file, names[i])))
            return sk_fail(error, SAKER_ERROR_FORMAT, "it lacks %s, so it is no skip predictor",
                           names[i]);
    if (file->tensor_count > TENSORS)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "it has %zu tensors, and a skip predictor just the %d of two linear layers",
                       file->tensor_count, TENSORS);
    from->inner = from->tensors[FIRST]->shape[0];
    if (from->inner == 0 || from->inner > MAX_INNER)
        return sk_fail(error, SAKER_ERROR_LIMIT, "%s must have from 1 to %d rows", names[FIRST],
                       MAX_INNER);
    for (int i = 0; i < TENSORS; i++)
        SK_TRY(check_tensor(from, i, error));
    return SAKER_OK;
}

/* What the first layer has in a unit that passes x or -x on. */
static float passing_weight(size_t unit, size_t column, size_t width) {
    return unit == column ? 1.0f : unit == width + column ? -1.0f : 0.0f;
}

static bool starts_with_linear_units(const source *from) {
    size_t width = from->width;
    if (from->inner < 2 * width)
        return false;
    for (size_t unit = 0; unit < 2 * width; unit++)
        for (size_t column = 0; column < width; column++) {
            size_t row = column * from->inner;
            if (value_at(from, FIRST, unit * width + column) !=
                    passing_weight(unit, column, width) ||
                (column == 0 && value_at(from, FIRST_BIAS, unit) != 0) ||
                (unit < width &&
                 value_at(from, SECOND, row + unit) != -value_at(from, SECOND, row + width + unit)))
                return false;
        }
    return true;
}

typedef struct block {
    size_t row, rows, column, columns;
} block;

static bool copy_block(saker_predictor *predictor, sk_matrix *matrix, const sk_tensor *tensor,
                       block part) {
    if (!part.rows || !part.columns)
        return true;
    size_t size = sk_type_size(tensor->type);
    char *data = sk_predictor_shape(predictor, matrix, part.rows, part.columns, tensor->type);
    for (size_t row = 0; data && row < part.rows; row++)
        memcpy(data + row * part.columns * size,
               (const char *)tensor->data +
                   ((part.row + row) * tensor->shape[1] + part.column) * size,
               part.columns * size);
    return data;
}

static float *copy_bias(saker_predictor *predictor, const sk_tensor *tensor, size_t first) {
    size_t count = tensor->shape[0] - first;
    float *bias = sk_arena_alloc(&predictor->arena, count + 1, sizeof *bias);
    if (bias)
        sk_read_floats(bias, tensor->data, tensor->type, first, count);
    return bias;
}

static bool copy_weights(saker_predictor *to, const source *from) {
    size_t width = from->width, folded = starts_with_linear_units(from) ? 2 * width : 0;
    size_t units = from->inner - folded;
    const sk_tensor *const *tensors = from->tensors;
    to->first_bias = units ? copy_bias(to, tensors[FIRST_BIAS], folded) : NULL;
    to->bias = copy_bias(to, tensors[SECOND_BIAS], 0);
    return (to->first_bias || !units) && to->bias &&
           copy_block(to, &to->direct, tensors[SECOND], (block){0, width, 0, folded / 2}) &&
           copy_block(to, &to->first, tensors[FIRST], (block){folded, units, 0, width}) &&
           copy_block(to, &to->second, tensors[SECOND], (block){0, width, folded, units});
}

static saker_status read_predictor(const sk_checkpoint *file, const sk_network *network,
                                   sk_span span, saker_predictor **predictor, saker_error *error) {
    source from = {.width = (size_t)network->shape.width};
    bool given = span.exit_layer != SAKER_ANY_LAYER || span.skip_to != SAKER_ANY_LAYER;
    SK_TRY(find_tensors(file, &from, error));
    SK_TRY(read_metadata(&file->mappings[0], &span, error));
    saker_status status = sk_predictor_create(network, span, predictor, error);
    if (status == SAKER_ERROR_ARGUMENT && !given) { /* the file is at fault, not the call */
        status = SAKER_ERROR_FORMAT;
        if (error)
            error->status = status;
    }
    SK_TRY(status);
    if (!copy_weights(*predictor, &from))
        return sk_fail_memory(error);
    sk_predictor_seal(*predictor, network);
    return SAKER_OK;
}

saker_status saker_predictor_load(const saker_model *model, const char *path, int32_t exit_layer,
                                  int32_t skip_to, saker_predictor **predictor,
                                  saker_error *error) {
    *predictor = NULL;
    if (!model || !path)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a predictor needs a model and a path");
    sk_checkpoint *file;
    SK_TRY(sk_checkpoint_open(NULL, SK_ATTACHMENTS_ONLY, &file, error));
    saker_status status = sk_read_safetensors(file, path, error);
    if (status == SAKER_OK)
        status = sk_reader_sort_tensors(file, error);
    if (status == SAKER_OK)
        status = sk_error_context(
            read_predictor(file, &model->network, (sk_span){exit_layer, skip_to}, predictor, error),
            error, "%s", path);
    sk_checkpoint_close(file);
    if (status != SAKER_OK) {
        saker_predictor_free(*predictor);
        *predictor = NULL;
    }
    return status;
}

/* Writing */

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
        sk_buffer_printf(bytes, ",\"%s\":{\"dtype\":\"%s\",\"shape\":[%zu", names[*which],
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
