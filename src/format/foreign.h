/* Matrices that are stored quantized in another program's layout: MLX's, GGUF's or FP8. */
#ifndef SK_FORMAT_FOREIGN_H
#define SK_FORMAT_FOREIGN_H

#include "format/checkpoint.h"

enum { SK_MAX_BLOCK_COLUMNS = 256, SK_MAX_BLOCK_SUBGROUPS = 16 };

/* The columns of one row that share a scale and a bias, in the terms of an sk_encoding. */
typedef struct sk_foreign_block {
    float scale, bias;
    int8_t subscales[SK_MAX_BLOCK_SUBGROUPS], subbiases[SK_MAX_BLOCK_SUBGROUPS];
    uint8_t codes[SK_MAX_BLOCK_COLUMNS];
} sk_foreign_block;

typedef struct sk_foreign_matrix {
    const sk_tensor *tensor; /* NULL if the matrix is not foreign */
    size_t rows, columns;
    size_t block_columns; /* divides the columns, and is a multiple of the encoding's group */
    sk_encoding encoding; /* the packed one that holds the same values */
    const void *scales, *biases; /* where the layout keeps them apart from the codes */

    /* Fills a zeroed block. Blocks are counted row by row. */
    void (*read)(const struct sk_foreign_matrix *matrix, size_t index, sk_foreign_block *block);

    /* FP8 has no packed encoding. It has these in place of `read`, and its last blocks may be
     * partial. */
    const sk_tensor *block_scales;
    size_t block_rows;
    void (*read_row)(const struct sk_foreign_matrix *matrix, size_t row, float *out);
} sk_foreign_matrix;

/* One of the matrix's scales or biases. */
float sk_foreign_scale(const sk_foreign_matrix *matrix, const void *values, size_t index);

bool sk_has_foreign_matrices(const sk_checkpoint *checkpoint);

/* Checks and describes the matrix of `module` ("model.layers.0.mlp.up_proj"). */
saker_status sk_foreign_find(const sk_checkpoint *checkpoint, const char *module,
                             sk_foreign_matrix *matrix, saker_error *error);

#endif
