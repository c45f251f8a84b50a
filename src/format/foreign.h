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

    /* Fills a block whose codes are zero, and sets the same fields each time. Blocks are counted
     * row by row. */
    void (*read)(const struct sk_foreign_matrix *matrix, size_t index, sk_foreign_block *block);

    /* FP8 has no packed encoding. It has these in place of `read`, and its last blocks may be
     * partial. */
    const sk_tensor *block_scales;
    size_t block_rows;
    void (*read_row)(const struct sk_foreign_matrix *matrix, size_t row, float *out);
} sk_foreign_matrix;

/* One of the matrix's scales or biases. */
float sk_foreign_scale(const sk_foreign_matrix *matrix, const void *values, size_t index);

typedef enum sk_storage {
    SK_STORED_AS_FLOATS,
    SK_STORED_PACKED,
    SK_STORED_AS_FOREIGN_CODES,
    SK_STORED_AS_FP8,
} sk_storage;

/* The last of those that any of its matrices is. */
sk_storage sk_checkpoint_storage(const sk_checkpoint *checkpoint);

/* The float type that the config names, or else BF16. */
sk_type sk_config_float_type(const json_object *config);

/* For a bare checkpoint: sets the encoding and the reader that its config implies for a module, if
 * that is foreign. */
void sk_foreign_imagine(const sk_checkpoint *checkpoint, const char *module, size_t columns,
                        sk_foreign_matrix *matrix);

/* Checks and describes the matrix of `module` ("model.layers.0.mlp.up_proj"). */
saker_status sk_foreign_find(const sk_checkpoint *checkpoint, const char *module,
                             sk_foreign_matrix *matrix, saker_error *error);

#endif
