/* Turning a strip of any matrix into floats, with rows as lanes. */
#ifndef SK_KERNEL_VECTOR_WIDEN_H
#define SK_KERNEL_VECTOR_WIDEN_H

#include "kernel/vector/panel.h"

static void widen_packed(const sk_matrix *matrix, size_t first_row, size_t first_column,
                         size_t columns, float *strip) {
    const sk_encoding encoding = matrix->encoding;
    const int zero = sk_zero_code(encoding.has_codebook ? 8 : encoding.bits);
    for (size_t r = 0; r < SK_STRIP_ROWS; r += LANES)
        for (size_t done = 0; done < columns; done += (size_t)encoding.group) {
            group_cursor cursor = seek_group(matrix, first_row + r, first_column + done);
            float *out = strip + done * SK_STRIP_ROWS + r;
            for (int slice = 0; slice < encoding.group / 4; slice++) {
                int part = encoding.subgroup ? slice * 4 / encoding.subgroup : 0;
                floats scales = load_part_scales(cursor, &encoding, part);
                words codes = load_slice(cursor, slice, encoding.bits);
                if (encoding.has_codebook)
                    codes = look_up_levels(codes, zero, 0, 0xff);
                for (int i = 0; i < 4; i++, codes >>= 8, out += SK_STRIP_ROWS) {
                    floats code = to_floats(codes & 0xff);
                    store(out, encoding.has_bias
                                   ? fused(scales, code, load_part_biases(cursor, &encoding, part))
                                   : scales * (code - (float)zero));
                }
            }
        }
}

/* Converts whole tiles of columns, and returns how many columns that was. */
INLINE size_t widen_floats(const sk_matrix *matrix, size_t first_row, size_t first_column,
                           size_t columns, float *strip, const sk_type type) {
    const size_t size = sk_type_size(type), row_bytes = matrix->columns * size;
    const size_t tile_bytes = TRANSPOSE_ROWS * TRANSPOSE_COLUMNS * size;
    const char *rows = (const char *)matrix->data + first_row * row_bytes;
    /* These rows are many short streams, so the next strip's are fetched as a single one. */
    const char *ahead = rows + SK_STRIP_ROWS * (row_bytes + first_column * size);
    columns -= columns % TRANSPOSE_COLUMNS;
    for (size_t r = 0; r < SK_STRIP_ROWS; r += TRANSPOSE_ROWS)
        for (size_t c = 0; c < columns; c += TRANSPOSE_COLUMNS, ahead += tile_bytes) {
            SK_UNROLL
            for (size_t i = 0; i < tile_bytes; i += 64)
                __builtin_prefetch(ahead + i, 0, 2);
            transpose_tile(rows + r * row_bytes + (first_column + c) * size, row_bytes, type,
                           strip + c * SK_STRIP_ROWS + r);
        }
    return columns;
}

static void widen(const sk_matrix *matrix, size_t first_row, size_t first_column, size_t columns,
                  float *strip) {
    if (matrix->type == SK_TYPE_PACKED) {
        widen_packed(matrix, first_row, first_column, columns, strip);
        return;
    }
    size_t done;
    if (first_row + SK_STRIP_ROWS > matrix->rows)
        done = 0;
    else if (matrix->type == SK_TYPE_BF16)
        done = widen_floats(matrix, first_row, first_column, columns, strip, SK_TYPE_BF16);
    else if (matrix->type == SK_TYPE_F16)
        done = widen_floats(matrix, first_row, first_column, columns, strip, SK_TYPE_F16);
    else
        done = widen_floats(matrix, first_row, first_column, columns, strip, SK_TYPE_F32);
    if (done < columns)
        sk_kernels_ref.widen(matrix, first_row, first_column + done, columns - done,
                             strip + done * SK_STRIP_ROWS);
}

#endif
