/* Weight matrices, and where the bits of a packed one lie.
 *
 * After its header, a panel's group is one or two units of 32 columns.
 * A unit is 8 slices; a slice is 4 columns of the 16 rows, as 64 bytes in row order, so
 * that a vector's 32-bit lanes are output rows and no sum runs across lanes. A code's bits are
 * spread over one or two planes of 8, 4, 2 or 1 bits, and each 64 bytes of a plane hold as many
 * slices as fit, the first in the lowest bits. */
#ifndef SK_KERNEL_MATRIX_H
#define SK_KERNEL_MATRIX_H

#include <stdint.h>

#include "format/encoding.h"

enum {
    SK_MAX_GROUP = 64,
    SK_MAX_SUBGROUPS = 4,
    SK_UNIT_COLUMNS = 32,
    SK_UNIT_SLICES = 8,
    SK_SLICE_BYTES = 64
};

typedef struct sk_matrix {
    size_t rows, columns; /* outputs and inputs */
    sk_type type;         /* a float type, row by row and maybe unaligned; or packed */
    sk_encoding encoding;
    const void *data;
} sk_matrix;

/* The width of the plane that holds a code's low bits. The other plane, if any, has the rest. */
static inline int sk_low_plane_bits(int bits) {
    return bits == 8 ? 8 : bits >= 4 ? 4 : 2;
}

/* The code that stands for zero where there are no biases. */
static inline int sk_zero_code(int bits) {
    return 1 << (bits - 1);
}

/* The integer that a code stands for in the kernels' sums. */
static inline int sk_code_level(const sk_encoding *encoding, int code) {
    return encoding->has_codebook ? sk_codebook[code] : code - sk_zero_code(encoding->bits);
}

/* The header of the group that holds `column`, in the panel that holds `row`. */
static inline size_t sk_group_offset(const sk_matrix *matrix, size_t row, size_t column) {
    const sk_encoding *encoding = &matrix->encoding;
    return row / SK_PANEL_ROWS * sk_panel_bytes(encoding, matrix->columns) +
           sk_panel_header_bytes(encoding, matrix->columns) +
           column / (size_t)encoding->group * sk_group_bytes(encoding);
}

/* That group's scales and biases. */
static inline size_t sk_scales_offset(const sk_matrix *matrix, size_t row, size_t column) {
    const sk_encoding *encoding = &matrix->encoding;
    if (!encoding->subgroup)
        return sk_group_offset(matrix, row, column);
    return row / SK_PANEL_ROWS * sk_panel_bytes(encoding, matrix->columns) +
           column / SK_MAX_GROUP / SK_SUPER_GROUPS * sk_scales_bytes(encoding);
}

/* [columns, rounded up to a group], or NULL. */
static inline const float *sk_column_scales(const sk_matrix *matrix) {
    if (matrix->type != SK_TYPE_PACKED || !matrix->encoding.has_column_scales)
        return NULL;
    size_t offset = sk_column_scales_offset(&matrix->encoding, matrix->rows, matrix->columns);
    return (const float *)((const char *)matrix->data + offset);
}

/* For matrices of one width. True also if neither has any. */
bool sk_same_column_scales(const sk_matrix *a, const sk_matrix *b);

size_t sk_matrix_bytes(const sk_matrix *matrix);

/* Converts `count` floats or bytes, starting at element `first`. */
void sk_read_floats(float *out, const void *data, sk_type type, size_t first, size_t count);

/* One row's part of one group. */
typedef struct sk_row_group {
    float scale, bias;
    int8_t subscales[SK_MAX_SUBGROUPS],
        subbiases[SK_MAX_SUBGROUPS]; /* read as 1 without subgroups */
    uint8_t codes[SK_MAX_GROUP];
} sk_row_group;

void sk_read_group(const sk_matrix *matrix, size_t row, size_t column, sk_row_group *group);

/* Writes into the matrix's zeroed data. The scale and bias must be exact in the scale type,
 * and equal in groups that share them. */
void sk_write_group(const sk_matrix *matrix, size_t row, size_t column, const sk_row_group *group);

/* The weights that a group stands for, before any rotation is undone. */
void sk_group_weights(const sk_encoding *encoding, const sk_row_group *group, float *weights);

/* Multiplies by the Hadamard matrix of +1 and -1. `size` is a power of two. */
void sk_hadamard(float *values, size_t size);

/* Applies a packed matrix's column scales and rotation to the group of its input at `column`. */
void sk_transform_group(const sk_matrix *matrix, size_t column, const float *input, float *out);

/* A row as the untransformed input sees it. `out` is [columns, rounded up to a group]. */
void sk_matrix_row(const sk_matrix *matrix, size_t row, float *out);

#endif
