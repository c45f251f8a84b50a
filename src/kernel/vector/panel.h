/* Reading a packed matrix a vector of rows at a time. kernel/matrix.h has the layout. */
#ifndef SK_KERNEL_VECTOR_PANEL_H
#define SK_KERNEL_VECTOR_PANEL_H

#include "kernel/vector/gemm.h"

/* One group of LANES rows. */
typedef struct group_cursor {
    const char *scales, *codes;
} group_cursor;

/* Rows past the matrix read its last panel again. */
INLINE group_cursor seek_group(const sk_matrix *matrix, size_t row, size_t column) {
    const char *header =
        (const char *)matrix->data + sk_group_offset(matrix, SK_MIN(row, matrix->rows - 1), column);
    size_t lane = row % SK_PANEL_ROWS;
    return (group_cursor){header + lane * sk_type_size(matrix->encoding.scale_type),
                          header + sk_group_header_bytes(&matrix->encoding) + lane * 4};
}

INLINE void next_group(group_cursor *cursor, size_t group_bytes) {
    cursor->scales += group_bytes;
    cursor->codes += group_bytes;
}

INLINE floats load_scales(group_cursor cursor, sk_type type) {
    return load_any(cursor.scales, type, 0);
}

INLINE floats load_biases(group_cursor cursor, sk_type type) {
    return load_any(cursor.scales, type, SK_PANEL_ROWS);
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
