#include "kernel/matrix.h"

#include <math.h>
#include <string.h>

#include "base/half.h"

size_t sk_matrix_bytes(const sk_matrix *matrix) {
    if (matrix->type == SK_TYPE_PACKED)
        return sk_packed_bytes(&matrix->encoding, matrix->rows, matrix->columns);
    return matrix->rows * matrix->columns * sk_type_size(matrix->type);
}

void sk_read_floats(float *out, const void *data, sk_type type, size_t first, size_t count) {
    const char *bytes = (const char *)data + first * sk_type_size(type);
    if (type == SK_TYPE_F32) {
        memcpy(out, bytes, count * sizeof *out);
        return;
    }
    if (type == SK_TYPE_I8) {
        for (size_t i = 0; i < count; i++)
            out[i] = (int8_t)bytes[i];
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, bytes + i * sizeof half, sizeof half);
        out[i] = type == SK_TYPE_BF16 ? sk_from_bf16(half) : sk_from_f16(half);
    }
}

static void write_float(void *data, sk_type type, size_t index, float value) {
    uint16_t half = type == SK_TYPE_F16 ? sk_to_f16(value) : sk_float_bits(value) >> 16;
    if (type == SK_TYPE_F32)
        memcpy((char *)data + index * sizeof value, &value, sizeof value);
    else
        memcpy((char *)data + index * sizeof half, &half, sizeof half);
}

/* Where one plane keeps the four codes that a row has in a slice: one in each byte of a word. */
typedef struct place {
    size_t offset; /* from the group's header */
    int shift;     /* of the field within a byte */
    int position;  /* of the field within a code */
    uint32_t mask; /* of the fields, shifted down */
} place;

static inline place find_place(const sk_encoding *encoding, size_t row, int slice, bool high) {
    int low_bits = sk_low_plane_bits(encoding->bits);
    int width = high ? encoding->bits - low_bits : low_bits, position = high ? low_bits : 0;
    int bit = slice % SK_UNIT_SLICES * width;
    int line = slice / SK_UNIT_SLICES * encoding->bits + position + bit / 8;
    size_t offset = (size_t)line * SK_SLICE_BYTES + row % SK_PANEL_ROWS * 4;
    return (place){sk_group_header_bytes(encoding) + offset, bit % 8, position,
                   ((1u << width) - 1) * 0x01010101u};
}

static inline uint32_t load_word(const void *address) {
    uint32_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

static int plane_count(const sk_encoding *encoding) {
    return sk_low_plane_bits(encoding->bits) == encoding->bits ? 1 : 2;
}

void sk_read_group(const sk_matrix *matrix, size_t row, size_t column, sk_row_group *group) {
    const sk_encoding encoding = matrix->encoding;
    const char *header = (const char *)matrix->data + sk_group_offset(matrix, row, column);
    size_t lane = row % SK_PANEL_ROWS;
    const char *scales = (const char *)matrix->data + sk_scales_offset(matrix, row, column);
    *group = (sk_row_group){.subscales = {1}, .subbiases = {1}};
    sk_read_floats(&group->scale, scales, encoding.scale_type, lane, 1);
    if (encoding.has_bias)
        sk_read_floats(&group->bias, scales, encoding.scale_type, SK_PANEL_ROWS + lane, 1);
    for (size_t i = 0, count = (size_t)sk_subgroup_count(&encoding); encoding.subgroup && i < count;
         i++) {
        group->subscales[i] = (int8_t)header[i * SK_PANEL_ROWS + lane];
        if (encoding.has_bias)
            group->subbiases[i] = (int8_t)header[(count + i) * SK_PANEL_ROWS + lane];
    }
    for (int slice = 0; slice < encoding.group / 4; slice++) {
        uint32_t codes = 0;
        for (int plane = 0; plane < plane_count(&encoding); plane++) {
            place at = find_place(&encoding, row, slice, plane);
            codes |= (load_word(header + at.offset) >> at.shift & at.mask) << at.position;
        }
        memcpy(group->codes + slice * 4, &codes, sizeof codes);
    }
}

/* One row's codes in a unit. With constant `bits`, all places are worked out when it is compiled.
 */
__attribute__((always_inline)) static inline void write_unit(char *unit, const uint8_t *codes,
                                                             int bits) {
    const sk_encoding encoding = {.bits = bits};
    const int planes = plane_count(&encoding);
    uint32_t lines[8] = {0};
#pragma GCC unroll 8
    for (int slice = 0; slice < SK_UNIT_SLICES; slice++)
#pragma GCC unroll 2
        for (int plane = 0; plane < planes; plane++) {
            place at = find_place(&encoding, 0, slice, plane);
            size_t line = (at.offset - sk_group_header_bytes(&encoding)) / SK_SLICE_BYTES;
            lines[line] |= (load_word(codes + slice * 4) >> at.position & at.mask) << at.shift;
        }
#pragma GCC unroll 8
    for (int line = 0; line < bits; line++)
        memcpy(unit + line * SK_SLICE_BYTES, &lines[line], sizeof *lines);
}

void sk_write_group(const sk_matrix *matrix, size_t row, size_t column, const sk_row_group *group) {
    const sk_encoding encoding = matrix->encoding;
    char *header = (char *)matrix->data + sk_group_offset(matrix, row, column);
    size_t lane = row % SK_PANEL_ROWS;
    char *scales =
        encoding.subgroup ? (char *)matrix->data + sk_scales_offset(matrix, row, column) : header;
    write_float(scales, encoding.scale_type, lane, group->scale);
    if (encoding.has_bias)
        write_float(scales, encoding.scale_type, SK_PANEL_ROWS + lane, group->bias);
    for (size_t i = 0, count = (size_t)sk_subgroup_count(&encoding); encoding.subgroup && i < count;
         i++) {
        header[i * SK_PANEL_ROWS + lane] = (char)group->subscales[i];
        if (encoding.has_bias)
            header[(count + i) * SK_PANEL_ROWS + lane] = (char)group->subbiases[i];
    }
    char *unit = header + sk_group_header_bytes(&encoding) + lane * 4;
    for (int done = 0; done < encoding.group; done += SK_UNIT_COLUMNS) {
        const uint8_t *codes = group->codes + done;
        switch (encoding.bits) {
        case 2: write_unit(unit, codes, 2); break;
        case 3: write_unit(unit, codes, 3); break;
        case 4: write_unit(unit, codes, 4); break;
        case 5: write_unit(unit, codes, 5); break;
        case 6: write_unit(unit, codes, 6); break;
        default: write_unit(unit, codes, 8);
        }
        unit += encoding.bits * SK_SLICE_BYTES;
    }
}

void sk_group_weights(const sk_encoding *encoding, const sk_row_group *group, float *weights) {
    int count = sk_subgroup_count(encoding), size = encoding->group / count;
    for (int part = 0; part < count; part++) {
        float scale = group->scale * (float)group->subscales[part];
        float bias = group->bias * (float)group->subbiases[part];
        for (int i = part * size; i < (part + 1) * size; i++)
            weights[i] = encoding->has_bias
                             ? fmaf(scale, group->codes[i], bias)
                             : scale * (float)sk_code_level(encoding, group->codes[i]);
    }
}

void sk_hadamard(float *values, size_t size) {
    for (size_t distance = 1; distance < size; distance *= 2)
        for (size_t start = 0; start < size; start += 2 * distance)
            for (size_t i = start; i < start + distance; i++) {
                float a = values[i], b = values[i + distance];
                values[i] = a + b;
                values[i + distance] = a - b;
            }
}

void sk_transform_group(const sk_matrix *matrix, size_t column, const float *input, float *out) {
    const float *scales = sk_column_scales(matrix);
    size_t size = (size_t)matrix->encoding.group;
    for (size_t i = 0; i < size; i++)
        out[i] = scales ? input[i] * scales[column + i] : input[i];
    if (matrix->encoding.rotated)
        sk_hadamard(out, size);
}

void sk_matrix_row(const sk_matrix *matrix, size_t row, float *out) {
    if (matrix->type != SK_TYPE_PACKED) {
        sk_read_floats(out, matrix->data, matrix->type, row * matrix->columns, matrix->columns);
        return;
    }
    const float *scales = sk_column_scales(matrix);
    size_t size = (size_t)matrix->encoding.group;
    for (size_t column = 0; column < matrix->columns; column += size) {
        sk_row_group group = {0};
        sk_read_group(matrix, row, column, &group);
        sk_group_weights(&matrix->encoding, &group, out + column);
        if (matrix->encoding.rotated)
            sk_hadamard(out + column, size);
        for (size_t i = column; scales && i < column + size; i++)
            out[i] *= scales[i];
    }
}

bool sk_same_column_scales(const sk_matrix *a, const sk_matrix *b) {
    const float *scales = sk_column_scales(a), *others = sk_column_scales(b);
    return scales && others ? memcmp(scales, others, a->columns * sizeof *scales) == 0
                            : scales == others;
}
