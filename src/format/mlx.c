#include "format/mlx.h"

#include <stdio.h>
#include <string.h>

#include "base/affix.h"

enum { MAX_NAME_SIZE = 512, DEFAULT_BITS = 4, DEFAULT_GROUP = 64 };

static json_object *settings_of(const json_object *config) {
    json_object *settings = sk_json_get(config, "quantization");
    return settings ? settings : sk_json_get(config, "quantization_config");
}

/* What an override leaves out takes MLX's default, not the model's setting, as in mlx-lm. */
static saker_status read_settings(const json_object *settings, sk_mlx_matrix *matrix,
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
    matrix->bits = (int)bits;
    matrix->group = (int)group;
    if (!sk_bits_supported(matrix->bits))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "MLX \"bits\" must be 2, 3, 4, 5, 6 or 8, not %d", matrix->bits);
    if (group != 32 && group != 64 && group != 128)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "MLX \"group_size\" must be 32, 64 or 128, not %d", matrix->group);
    return SAKER_OK;
}

saker_status sk_mlx_check_config(const json_object *config, saker_error *error) {
    sk_mlx_matrix matrix;
    json_object *settings = settings_of(config);
    return settings ? read_settings(settings, &matrix, error) : SAKER_OK;
}

bool sk_mlx_is_quantized(const sk_checkpoint *checkpoint) {
    const sk_tensor *tensor;
    for (size_t i = 0; (tensor = sk_checkpoint_tensor_at(checkpoint, i)); i++)
        if (tensor->type == SK_TYPE_U32 && sk_ends_with(tensor->name, ".weight"))
            return true;
    return false;
}

static const sk_tensor *find_part(const sk_checkpoint *checkpoint, const char *module,
                                  const char *part) {
    char name[MAX_NAME_SIZE];
    int size = snprintf(name, sizeof name, "%s.%s", module, part);
    return size < MAX_NAME_SIZE ? sk_checkpoint_tensor(checkpoint, name) : NULL;
}

static saker_status describe(const sk_tensor *weight, const sk_tensor *scales,
                             const sk_tensor *biases, sk_mlx_matrix *matrix, saker_error *error) {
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
        weight->shape[1] * 32 != groups * (size_t)matrix->group * (size_t)matrix->bits)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "its weight [%zu, %zu], scales [%zu, %zu] and biases [%zu, %zu] do not fit "
                       "the config's %d bits in groups of %d",
                       rows, weight->shape[1], scales->shape[0], groups, biases->shape[0],
                       biases->shape[1], matrix->bits, matrix->group);
    matrix->rows = rows;
    matrix->columns = groups * (size_t)matrix->group;
    matrix->scale_type = scales->type;
    matrix->codes = weight->data;
    matrix->scales = scales->data;
    matrix->biases = biases->data;
    return SAKER_OK;
}

saker_status sk_mlx_find(const sk_checkpoint *checkpoint, const char *module, sk_mlx_matrix *matrix,
                         saker_error *error) {
    *matrix = (sk_mlx_matrix){0};
    const sk_tensor *weight = find_part(checkpoint, module, "weight");
    const sk_tensor *scales = find_part(checkpoint, module, "scales");
    if (!scales && !(weight && weight->type == SK_TYPE_U32))
        return SAKER_OK;
    json_object *settings = settings_of(sk_checkpoint_config(checkpoint));
    json_object *override = sk_json_get(settings, module);
    if (json_object_is_type(override, json_type_object))
        settings = override;
    saker_status status = read_settings(settings, matrix, error);
    if (status == SAKER_OK)
        status = describe(weight, scales, find_part(checkpoint, module, "biases"), matrix, error);
    return sk_error_context(status, error, "%s: quantized module %s",
                            sk_checkpoint_path(checkpoint), module);
}
