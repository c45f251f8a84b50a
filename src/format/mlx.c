#include "format/mlx.h"

#include <stdio.h>
#include <string.h>

#include "base/number.h"

enum { DEFAULT_BITS = 4, DEFAULT_GROUP = 64, LARGEST_PACKED_GROUP = 64 };

static json_object *settings_of(const json_object *config) {
    json_object *settings = sk_json_get(config, "quantization");
    return settings ? settings : sk_json_get(config, "quantization_config");
}

/* What an override leaves out takes MLX's default, not the model's setting, as in mlx-lm. */
static saker_status read_settings(const json_object *settings, sk_foreign_matrix *matrix,
                                  saker_error *error) {
    const char *mode = "affine";
    int64_t bits = DEFAULT_BITS, group = DEFAULT_GROUP;
    if (!json_object_is_type(settings, json_type_object))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"quantization\" must be an object with \"bits\" and \"group_size\"");
    SK_TRY(sk_json_string(settings, "mode", &mode, error));
    if (strcmp(mode, "affine") != 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "the MLX quantization mode \"%.60s\" is not supported, only \"affine\"",
                       mode);
    SK_TRY(sk_json_int(settings, "bits", 0, INT32_MAX, &bits, error));
    SK_TRY(sk_json_int(settings, "group_size", 0, INT32_MAX, &group, error));
    if (!sk_bits_supported((int)bits))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "MLX \"bits\" must be 2, 3, 4, 5, 6 or 8, not %d", (int)bits);
    if (group != 32 && group != 64 && group != 128)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "MLX \"group_size\" must be 32, 64 or 128, not %d", (int)group);
    /* A group of 128 becomes two with one scale, since an input's scale must cover fewer. */
    matrix->block_columns = (size_t)group;
    matrix->encoding = (sk_encoding){
        .bits = (int)bits, .group = (int)SK_MIN(group, LARGEST_PACKED_GROUP), .has_bias = true};
    return SAKER_OK;
}

saker_status sk_mlx_check_config(const json_object *config, saker_error *error) {
    sk_foreign_matrix matrix;
    json_object *settings = settings_of(config);
    return settings ? read_settings(settings, &matrix, error) : SAKER_OK;
}

/* The codes are one little-endian bit stream. */
static void read_block(const sk_foreign_matrix *matrix, size_t index, sk_foreign_block *block) {
    block->scale = sk_foreign_scale(matrix, matrix->scales, index);
    block->bias = sk_foreign_scale(matrix, matrix->biases, index);
    int bits = matrix->encoding.bits, held_bits = 0;
    size_t count = matrix->block_columns;
    const uint8_t *bytes = (const uint8_t *)matrix->tensor->data + index * count * (size_t)bits / 8;
    uint32_t held = 0;
    for (size_t i = 0; i < count; i++, held >>= bits, held_bits -= bits) {
        if (held_bits < bits) {
            held |= (uint32_t)*bytes++ << held_bits;
            held_bits += 8;
        }
        block->codes[i] = (uint8_t)(held & ((1u << bits) - 1));
    }
}

static saker_status describe(const sk_tensor *weight, const sk_tensor *scales,
                             const sk_tensor *biases, sk_foreign_matrix *matrix,
                             saker_error *error) {
    if (!weight || !scales || !biases)
        return sk_fail(error, SAKER_ERROR_FORMAT, "its tensor .%s is missing",
                       !weight   ? "weight"
                       : !scales ? "scales"
                                 : "biases");
    if (weight->type != SK_TYPE_U32 || !sk_type_is_float(scales->type) ||
        biases->type != scales->type)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "its weight, scales and biases must be U32 and one float type, not %s, %s "
                       "and %s",
                       weight->type_name, scales->type_name, biases->type_name);
    if (weight->rank != 2 || scales->rank != 2 || biases->rank != 2 || weight->size == 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "its weight, scales and biases must be matrices");
    size_t rows = weight->shape[0], groups = scales->shape[1];
    if (scales->shape[0] != rows || biases->shape[0] != rows || biases->shape[1] != groups ||
        weight->shape[1] * 32 != groups * matrix->block_columns * (size_t)matrix->encoding.bits)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "its weight [%zu, %zu], scales [%zu, %zu] and biases [%zu, %zu] do not fit "
                       "the config's %d bits in groups of %zu",
                       rows, weight->shape[1], scales->shape[0], groups, biases->shape[0],
                       biases->shape[1], matrix->encoding.bits, matrix->block_columns);
    matrix->rows = rows;
    matrix->columns = groups * matrix->block_columns;
    matrix->encoding.scale_type = scales->type;
    matrix->tensor = weight;
    matrix->read = read_block;
    matrix->scales = scales->data;
    matrix->biases = biases->data;
    return SAKER_OK;
}

/* An expert's is under the name of the stack that it came in. */
static json_object *find_override(const json_object *settings, const char *module) {
    const char *expert = strstr(module, ".experts.");
    if (!expert)
        return sk_json_get(settings, module);
    char stack[512];
    snprintf(stack, sizeof stack, "%.*s.switch_mlp%s", (int)(expert - module), module,
             strrchr(module, '.'));
    return sk_json_get(settings, stack);
}

static const json_object *settings_for(const json_object *config, const char *module) {
    const json_object *settings = settings_of(config), *override = find_override(settings, module);
    return json_object_is_type(override, json_type_object) ? override : settings;
}

void sk_mlx_imagine(const json_object *config, const char *module, size_t columns,
                    sk_foreign_matrix *matrix) {
    if (read_settings(settings_for(config, module), matrix, NULL) != SAKER_OK ||
        columns % matrix->block_columns)
        return;
    matrix->encoding.scale_type = sk_config_float_type(config);
    matrix->read = read_block;
}

saker_status sk_mlx_find(const sk_checkpoint *checkpoint, const char *module,
                         sk_foreign_matrix *matrix, saker_error *error) {
    const sk_tensor *weight = sk_checkpoint_part(checkpoint, module, "weight");
    const sk_tensor *scales = sk_checkpoint_part(checkpoint, module, "scales");
    if (!scales && !(weight && weight->type == SK_TYPE_U32))
        return SAKER_OK;
    const json_object *settings = settings_for(sk_checkpoint_config(checkpoint), module);
    saker_status status = read_settings(settings, matrix, error);
    if (status == SAKER_OK)
        status = describe(weight, scales, sk_checkpoint_part(checkpoint, module, "biases"), matrix,
                          error);
    return sk_error_context(status, error, "%s: quantized module %s",
                            sk_checkpoint_path(checkpoint), module);
}

void sk_mlx_fold_heads(sk_tensor *tensor) {
    if (tensor->rank != 3 || !tensor->size ||
        !(strstr(tensor->name, ".embed_q.") || strstr(tensor->name, ".unembed_out.")))
        return;
    tensor->rank = 2;
    tensor->shape[0] *= tensor->shape[1];
    tensor->shape[1] = tensor->shape[2];
}
