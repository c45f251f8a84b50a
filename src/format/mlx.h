/* Finding and checking the quantized matrices of an MLX checkpoint. */
#ifndef SK_FORMAT_MLX_H
#define SK_FORMAT_MLX_H

#include "format/checkpoint.h"

/* A weight is scale x code + bias. */
typedef struct sk_mlx_matrix {
    size_t rows, columns;
    int bits;           /* 2, 3, 4, 5, 6 or 8 */
    int group;          /* 32, 64 or 128; divides the columns */
    sk_type scale_type; /* a float type, for the biases too */
    const void *codes;  /* [rows][columns x bits / 8], a little-endian bit stream; unaligned */
    const void *scales; /* [rows][columns / group]; unaligned */
    const void *biases; /* likewise */
} sk_mlx_matrix;

/* Checks the quantization settings that a config gives for all modules, if it gives any. */
saker_status sk_mlx_check_config(const json_object *config, saker_error *error);

/* Whether any tensor is MLX-quantized. */
bool sk_mlx_is_quantized(const sk_checkpoint *checkpoint);

/* Describes `module` ("model.layers.0.mlp.up_proj"). Sets `codes` to NULL if it is not
 * quantized. */
saker_status sk_mlx_find(const sk_checkpoint *checkpoint, const char *module, sk_mlx_matrix *matrix,
                         saker_error *error);

#endif
