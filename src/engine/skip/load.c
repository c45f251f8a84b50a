/* Reading a predictor's file. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/model.h"
#include "engine/skip/file.h"
#include "format/reader.h"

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
        if (!(from->tensors[i] = sk_checkpoint_tensor(file, tensor_names[i])))
            return sk_fail(error, SAKER_ERROR_FORMAT, "it lacks %s, so it is no skip predictor",
                           tensor_names[i]);
    if (file->tensor_count > TENSORS)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "it has %zu tensors, and a skip predictor just the %d of two linear layers",
                       file->tensor_count, TENSORS);
    from->inner = from->tensors[FIRST]->shape[0];
    if (from->inner == 0 || from->inner > MAX_INNER)
        return sk_fail(error, SAKER_ERROR_LIMIT, "%s must have from 1 to %d rows",
                       tensor_names[FIRST], MAX_INNER);
    for (int i = 0; i < TENSORS; i++)
        SK_TRY(check_tensor(from, i, error));
    return SAKER_OK;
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
