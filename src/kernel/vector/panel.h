/* Reading a packed matrix a vector of rows at a time. kernel/matrix.h has the layout. */
#ifndef SK_KERNEL_VECTOR_PANEL_H
#define SK_KERNEL_VECTOR_PANEL_H

#include "kernel/vector/gemm.h"

/* One group of LANES rows. */
typedef struct group_cursor {
    const char *scales, *subscales, *codes;
} group_cursor;

/* Rows past the matrix read its last panel again. */
INLINE group_cursor seek_group(const sk_matrix *matrix, size_t row, size_t column) {
    size_t lane = row % SK_PANEL_ROWS;
    row = SK_MIN(row, matrix->rows - 1);
    const char *header = (const char *)matrix->data + sk_group_offset(matrix, row, column);
    const char *scales = (const char *)matrix->data + sk_scales_offset(matrix, row, column);
    return (group_cursor){scales + lane * sk_type_size(matrix->encoding.scale_type), header + lane,
                          header + sk_group_header_bytes(&matrix->encoding) + lane * 4};
}

/* From group `index` of a panel to the next. */
INLINE void next_group(group_cursor *cursor, const sk_encoding *encoding, size_t index) {
    size_t group_bytes = sk_group_bytes(encoding);
    cursor->subscales += group_bytes;
    cursor->codes += group_bytes;
    if (!encoding->subgroup)
        cursor->scales += group_bytes;
    else if (index % SK_SUPER_GROUPS == SK_SUPER_GROUPS - 1)
        cursor->scales += sk_scales_bytes(encoding);
}

INLINE floats load_scales(group_cursor cursor, const sk_encoding *encoding) {
    return load_any(cursor.scales, encoding->scale_type, 0);
}

INLINE words load_subscales(group_cursor cursor, int part) {
    return load_i8(cursor.subscales + part * SK_PANEL_ROWS);
}

/* A subgroup's whole scale and bias. */
INLINE floats load_part_scales(group_cursor cursor, const sk_encoding *encoding, int part) {
    floats scales = load_scales(cursor, encoding);
    return encoding->subgroup ? scales * to_floats(load_subscales(cursor, part)) : scales;
}

INLINE floats load_part_biases(group_cursor cursor, const sk_encoding *encoding, int part) {
    floats biases = load_any(cursor.scales, encoding->scale_type, SK_PANEL_ROWS);
    if (encoding->subgroup)
        biases *= to_floats(load_subscales(cursor, sk_subgroup_count(encoding) + part));
    return biases;
}

/* The codebook's levels plus `zero`, shifted right and masked, for each byte of `codes`. */
INLINE words look_up_levels(words codes, const int zero, const int shift, const int mask) {
    uint8_t table[16];
    SK_UNROLL
    for (int i = 0; i < 16; i++)
        table[i] = (uint8_t)((sk_codebook[i] + zero) >> shift & mask);
    return look_up(table, codes);
}

/* A plane's field of each code in a slice, moved to `position`. */
INLINE words load_field(const char *plane, int slice, int width, int position) {
    int bit = slice * width, shift = bit % 8 - position;
    words x = load_words(plane + bit / 8 * SK_SLICE_BYTES);
    return (shift >= 0 ? x >> shift : x << -shift) &
           (((1u << width) - 1) << position) * 0x01010101u;
}

/* Four codes of each row, a byte each. */
INLINE words load_slice(group_cursor cursor, int slice, int bits) {
    const char *unit = cursor.codes + slice / SK_UNIT_SLICES * bits * SK_SLICE_BYTES;
    int low = sk_low_plane_bits(bits);
    words codes = load_field(unit, slice % SK_UNIT_SLICES, low, 0);
    if (low < bits)
        codes |= load_field(unit + low * SK_SLICE_BYTES, slice % SK_UNIT_SLICES, bits - low, low);
    return codes;
}

#endif
