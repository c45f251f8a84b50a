/* Finding and checking the quantized matrices of an MLX checkpoint. */
#ifndef SK_FORMAT_MLX_H
#define SK_FORMAT_MLX_H

#include "format/foreign.h"

/* Checks the quantization settings that a config gives for all modules, if it gives any. */
saker_status sk_mlx_check_config(const json_object *config, saker_error *error);

/* Leaves `matrix` alone if the module is not quantized. */
saker_status sk_mlx_find(const sk_checkpoint *checkpoint, const char *module,
                         sk_foreign_matrix *matrix, saker_error *error);

/* See sk_foreign_imagine. The converter leaves a matrix as floats if groups do not fill its rows.
 */
void sk_mlx_imagine(const json_object *config, const char *module, size_t columns,
                    sk_foreign_matrix *matrix);

/* Latent attention has tensors of one matrix for each head. This makes such a tensor one matrix. */
void sk_mlx_fold_heads(sk_tensor *tensor);

#endif
