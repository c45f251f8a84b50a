/* How a tensor's numbers are stored. docs/formats.md has the byte layout of packed matrices. */
#ifndef SK_FORMAT_ENCODING_H
#define SK_FORMAT_ENCODING_H

#include <stdbool.h>
#include <stddef.h>

typedef enum sk_type {
    SK_TYPE_F32,
    SK_TYPE_F16,
    SK_TYPE_BF16,
    SK_TYPE_I8,     /* in the attention cache */
    SK_TYPE_U32,    /* MLX's bit streams */
    SK_TYPE_PACKED, /* integer codes in panels, as an sk_encoding describes */
    SK_TYPE_I64,    /* lists of token ids */
    SK_TYPE_OTHER,  /* valid in its file, but nothing that a model here computes with */
} sk_type;

#define SK_PANEL_ROWS 16
#define SK_SUPER_GROUPS 4

/* A packed matrix is cut into panels of 16 rows, and each panel into groups of columns. A weight
 * with the unsigned code q is scale x q + bias, or scale x (q - 2^(bits-1)) without biases.
 *
 * With subgroups, SK_SUPER_GROUPS groups share a scale and a bias, and each subgroup multiplies
 * those by signed bytes of its own. */
typedef struct sk_encoding {
    int bits;           /* 2, 3, 4, 5, 6 or 8 */
    int group;          /* 32 or 64 columns */
    sk_type scale_type; /* F32, F16 or BF16, for the biases too */
    bool has_bias;
    bool has_column_scales; /* the input is multiplied by one f32 a column, stored last, */
    bool rotated;           /* and then each group of it by a Hadamard matrix */
    int subgroup;           /* 0, 16 or 32 columns */
    bool has_codebook;      /* a weight is scale x sk_codebook[q] */
} sk_encoding;

/* The sixteen levels of GGUF's IQ4 types. */
static const signed char sk_codebook[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                            1,    13,   25,  38,  53,  69,  89,  113};

/* The layouts that have kernels, as layout(bits, group, subgroup, has_codebook). */
/* clang-format off */
#define SK_LAYOUTS(layout)                                                                         \
    layout(2, 32, 0, 0) layout(2, 64, 0, 0) layout(2, 64, 16, 0)                                   \
    layout(3, 32, 0, 0) layout(3, 64, 0, 0) layout(3, 64, 16, 0)                                   \
    layout(4, 32, 0, 0) layout(4, 64, 0, 0) layout(4, 64, 32, 0)                                   \
    layout(4, 32, 0, 1)                     layout(4, 64, 32, 1)                                   \
    layout(5, 32, 0, 0) layout(5, 64, 0, 0) layout(5, 64, 32, 0)                                   \
    layout(6, 32, 0, 0) layout(6, 64, 0, 0) layout(6, 64, 16, 0)                                   \
    layout(8, 32, 0, 0) layout(8, 64, 0, 0)
/* clang-format on */

#define SK_LAYOUT_ENCODING(width, columns, part, codebook)                                         \
    {.bits = (width), .group = (columns), .subgroup = (part), .has_codebook = (codebook)},
static const sk_encoding sk_layouts[] = {SK_LAYOUTS(SK_LAYOUT_ENCODING)};

/* An encoding's place in that list, or -1. */
static inline int sk_layout_index(const sk_encoding *encoding) {
    for (int i = 0; i < (int)(sizeof sk_layouts / sizeof *sk_layouts); i++)
        if (sk_layouts[i].bits == encoding->bits && sk_layouts[i].group == encoding->group &&
            sk_layouts[i].subgroup == encoding->subgroup &&
            sk_layouts[i].has_codebook == encoding->has_codebook)
            return encoding->has_codebook && encoding->has_bias ? -1 : i;
    return -1;
}

static inline bool sk_type_is_float(sk_type type) {
    return type == SK_TYPE_F32 || type == SK_TYPE_F16 || type == SK_TYPE_BF16;
}

/* For the types of plain numbers. */
static inline size_t sk_type_size(sk_type type) {
    switch (type) {
    case SK_TYPE_I8: return 1;
    case SK_TYPE_F16:
    case SK_TYPE_BF16: return 2;
    case SK_TYPE_I64: return 8;
    default: return 4;
    }
}

static inline bool sk_bits_supported(int bits) {
    return bits >= 2 && bits <= 8 && bits != 7;
}

static inline size_t sk_group_count(const sk_encoding *encoding, size_t columns) {
    return (columns + (size_t)encoding->group - 1) / (size_t)encoding->group;
}

/* A group without subgroups counts as one. */
static inline int sk_subgroup_count(const sk_encoding *encoding) {
    return encoding->subgroup ? encoding->group / encoding->subgroup : 1;
}

/* A scale for each row of a panel, then a bias for each. */
static inline size_t sk_scales_bytes(const sk_encoding *encoding) {
    return SK_PANEL_ROWS * sk_type_size(encoding->scale_type) * (encoding->has_bias ? 2 : 1);
}

/* What stands before a group's codes: its scales and biases, or its subgroups' bytes for them. */
static inline size_t sk_group_header_bytes(const sk_encoding *encoding) {
    if (!encoding->subgroup)
        return sk_scales_bytes(encoding);
    return SK_PANEL_ROWS * (size_t)sk_subgroup_count(encoding) * (encoding->has_bias ? 2 : 1);
}

/* What stands before a panel's groups: the scales and biases that they share, if any. */
static inline size_t sk_panel_header_bytes(const sk_encoding *encoding, size_t columns) {
    size_t shared = (sk_group_count(encoding, columns) + SK_SUPER_GROUPS - 1) / SK_SUPER_GROUPS;
    return encoding->subgroup ? shared * sk_scales_bytes(encoding) : 0;
}

static inline size_t sk_group_bytes(const sk_encoding *encoding) {
    return sk_group_header_bytes(encoding) +
           (size_t)encoding->group * (size_t)encoding->bits * SK_PANEL_ROWS / 8;
}

static inline size_t sk_panel_bytes(const sk_encoding *encoding, size_t columns) {
    return sk_panel_header_bytes(encoding, columns) +
           sk_group_count(encoding, columns) * sk_group_bytes(encoding);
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
