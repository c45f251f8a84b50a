#include "format/foreign.h"

#include "base/affix.h"
#include "format/gguf/types.h"
#include "format/mlx.h"

bool sk_has_foreign_matrices(const sk_checkpoint *checkpoint) {
    const sk_tensor *tensor;
    for (size_t i = 0; (tensor = sk_checkpoint_tensor_at(checkpoint, i)); i++)
        if (tensor->blocks ||
            (tensor->type == SK_TYPE_U32 && sk_ends_with(tensor->name, ".weight")))
            return true;
    return false;
}

saker_status sk_foreign_find(const sk_checkpoint *checkpoint, const char *module,
                             sk_foreign_matrix *matrix, saker_error *error) {
    *matrix = (sk_foreign_matrix){0};
    const sk_tensor *weight = sk_checkpoint_part(checkpoint, module, "weight");
    if (!weight || !weight->blocks)
        return sk_mlx_find(checkpoint, module, matrix, error);
    *matrix = sk_gguf_matrix(weight);
    return SAKER_OK;
}
