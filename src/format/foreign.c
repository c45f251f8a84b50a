#include "format/foreign.h"

#include "base/affix.h"
#include "base/half.h"
#include "format/fp8.h"
#include "format/gguf/types.h"
#include "format/mlx.h"

bool sk_has_foreign_matrices(const sk_checkpoint *checkpoint) {
    const sk_tensor *tensor;
    for (size_t i = 0; (tensor = sk_checkpoint_tensor_at(checkpoint, i)); i++)
        if (tensor->blocks ||
            (tensor->type == SK_TYPE_U32 && sk_ends_with(tensor->name, ".weight")))
            return true;
    return sk_has_fp8_matrices(checkpoint);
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
