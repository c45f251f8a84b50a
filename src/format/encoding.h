/* How a tensor's numbers are stored. docs/formats.md has the byte layout of packed matrices. */
#ifndef SK_FORMAT_ENCODING_H
#define SK_FORMAT_ENCODING_H

#include <stdbool.h>
#include <stddef.h>

typedef enum sk_type {
    SK_TYPE_F32,
    SK_TYPE_F16,
    SK_TYPE_BF16,
    SK_TYPE_U32,    /* MLX's bit streams */
    SK_TYPE_PACKED, /* integer codes in panels, as an sk_encoding describes */
    SK_TYPE_OTHER,  /* valid in its file, but nothing that a model here computes with */
} sk_type;

#define SK_PANEL_ROWS 16

/* A packed matrix is cut into panels of 16 rows, and each panel into groups of columns. A weight
 * with the unsigned code q is scale x q + bias, or scale x (q - 2^(bits-1)) without biases. */
typedef struct sk_encoding {
    int bits;           /* 2, 3, 4, 5, 6 or 8 */
    int group;          /* 32 or 64 columns share a scale */
    sk_type scale_type; /* F32, F16 or BF16, for the biases too */
    bool has_bias;
    bool has_column_scales; /* the input is multiplied by one f32 a column, stored last, */
    bool rotated;           /* and then each group of it by a Hadamard matrix */
} sk_encoding;

static inline bool sk_type_is_float(sk_type type) {
    return type == SK_TYPE_F32 || type == SK_TYPE_F16 || type == SK_TYPE_BF16;
}

/* For the float types and U32. */
static inline size_t sk_type_size(sk_type type) {
    return type == SK_TYPE_F16 || type == SK_TYPE_BF16 ? 2 : 4;
}

static inline bool sk_bits_supported(int bits) {
    return bits >= 2 && bits <= 8 && bits != 7;
}

static inline size_t sk_group_count(const sk_encoding *encoding, size_t columns) {
    return (columns + (size_t)encoding->group - 1) / (size_t)encoding->group;
}

/* The scales and biases that start one group of one panel. */
static inline size_t sk_group_header_bytes(const sk_encoding *encoding) {
    return SK_PANEL_ROWS * sk_type_size(encoding->scale_type) * (encoding->has_bias ? 2 : 1);
}

static inline size_t sk_group_bytes(const sk_encoding *encoding) {
    return sk_group_header_bytes(encoding) +
           (size_t)encoding->group * (size_t)encoding->bits * SK_PANEL_ROWS / 8;
}

static inline size_t sk_panel_bytes(const sk_encoding *encoding, size_t columns) {
    return sk_group_count(encoding, columns) * sk_group_bytes(encoding);
}

static inline size_t sk_column_scales_offset(const sk_encoding *encoding, size_t rows,
                                             size_t columns) {
    return (rows + SK_PANEL_ROWS - 1) / SK_PANEL_ROWS * sk_panel_bytes(encoding, columns);
}

static inline size_t sk_packed_bytes(const sk_encoding *encoding, size_t rows, size_t columns) {
    size_t padded = sk_group_count(encoding, columns) * (size_t)encoding->group;
    return sk_column_scales_offset(encoding, rows, columns) +
           (encoding->has_column_scales ? padded * sizeof(float) : 0);
}

#endif
