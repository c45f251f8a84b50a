#include "format/foreign.h"

#include "base/affix.h"
#include "base/half.h"
#include "base/number.h"
#include "format/fp8.h"
#include "format/gguf/types.h"
#include "format/mlx.h"

static sk_storage storage_by_config(const json_object *config) {
    const json_object *settings = sk_json_get(config, "quantization_config");
    if (sk_json_get(config, "quantization") || (settings && !sk_json_get(settings, "quant_method")))
        return SK_STORED_AS_FOREIGN_CODES;
    return settings ? SK_STORED_AS_FP8 : SK_STORED_AS_FLOATS;
}

sk_storage sk_checkpoint_storage(const sk_checkpoint *checkpoint) {
    if (sk_checkpoint_is_bare(checkpoint))
        return storage_by_config(sk_checkpoint_config(checkpoint));
    sk_storage storage = SK_STORED_AS_FLOATS;
    const sk_tensor *tensor;
    for (size_t i = 0; (tensor = sk_checkpoint_tensor_at(checkpoint, i)); i++) {
        bool is_matrix = sk_ends_with(tensor->name, ".weight");
        if (is_matrix && sk_tensor_is_fp8(tensor))
            return SK_STORED_AS_FP8;
        if (tensor->blocks || (is_matrix && tensor->type == SK_TYPE_U32))
            storage = SK_STORED_AS_FOREIGN_CODES;
        else if (tensor->type == SK_TYPE_PACKED)
            storage = SK_MAX(storage, SK_STORED_PACKED);
    }
    return storage;
}

sk_type sk_config_float_type(const json_object *config) {
    const char *name = "";
    sk_json_string(config, "torch_dtype", &name, NULL);
    sk_json_string(config, "dtype", &name, NULL);
    if (strcmp(name, "float32") == 0)
        return SK_TYPE_F32;
    return strcmp(name, "float16") == 0 ? SK_TYPE_F16 : SK_TYPE_BF16;
}

void sk_foreign_imagine(const sk_checkpoint *checkpoint, const char *module, size_t columns,
                        sk_foreign_matrix *matrix) {
    const json_object *config = sk_checkpoint_config(checkpoint);
    sk_storage storage = storage_by_config(config);
    if (storage == SK_STORED_AS_FOREIGN_CODES)
        sk_mlx_imagine(config, module, columns, matrix);
    else if (storage == SK_STORED_AS_FP8 && strstr(module, "layers."))
        matrix->read_row = sk_fp8_read_row;
}

float sk_foreign_scale(const sk_foreign_matrix *matrix, const void *values, size_t index) {
    sk_type type = matrix->encoding.scale_type;
    uint32_t bits = 0;
    memcpy(&bits, (const char *)values + index * sk_type_size(type), sk_type_size(type));
    if (type == SK_TYPE_F32)
        return sk_float_from_bits(bits);
    return type == SK_TYPE_F16 ? sk_from_f16((uint16_t)bits) : sk_from_bf16((uint16_t)bits);
}

saker_status sk_foreign_find(const sk_checkpoint *checkpoint, const char *module,
                             sk_foreign_matrix *matrix, saker_error *error) {
    *matrix = (sk_foreign_matrix){0};
    const sk_tensor *weight = sk_checkpoint_part(checkpoint, module, "weight");
    if (weight && sk_tensor_is_fp8(weight))
        return sk_fp8_find(checkpoint, module, matrix, error);
    if (!weight || !weight->blocks)
        return sk_mlx_find(checkpoint, module, matrix, error);
    *matrix = sk_gguf_matrix(weight);
    return SAKER_OK;
}
