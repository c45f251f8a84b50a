#include "format/gguf/types.h"

#include "base/half.h"
#include "base/number.h"

/* Fields of `width` bits, from byte `offset` of a block on. The lowest fields of `run` bytes come
 * first, then the next higher ones of the same bytes, and then the next run of bytes. */
typedef struct plane {
    size_t offset;
    int width;
    size_t run;
} plane;

typedef struct sk_gguf_blocks {
    size_t bytes;
    size_t scale, bias; /* offsets of halves; a bias is never first, so 0 means none */
    plane low, high;    /* of the codes */
    int subgroup;       /* the types that have subgroups have 256 columns a block, the others 32 */
    void (*read_subgroups)(const uint8_t *bytes, sk_foreign_block *block);
    void (*write_subgroups)(const sk_foreign_block *block, uint8_t *bytes);
    bool has_codebook;
} blocks;

/* Eight bytes at a time where the runs allow that. */
static void add_plane(const uint8_t *restrict bytes, plane from, int position,
                      uint8_t *restrict values, size_t count) {
    uint64_t mask = ((1u << from.width) - 1) * 0x0101010101010101u;
    size_t whole = from.run - from.run % sizeof mask;
    bytes += from.offset;
    for (const uint8_t *end = values + count; from.width && values < end; bytes += from.run)
        for (int shift = 0; shift < 8; shift += from.width, values += from.run) {
            for (size_t i = 0; i < whole; i += sizeof mask) {
                uint64_t fields, sum;
                memcpy(&fields, bytes + i, sizeof fields);
                memcpy(&sum, values + i, sizeof sum);
                sum |= (fields >> shift & mask) << position;
                memcpy(values + i, &sum, sizeof sum);
            }
            for (size_t i = whole; i < from.run; i++)
                values[i] |= (uint8_t)((bytes[i] >> shift & mask) << position);
        }
}

static void read_planes(const uint8_t *bytes, plane low, plane high, uint8_t *values,
                        size_t count) {
    add_plane(bytes, low, 0, values, count);
    add_plane(bytes, high, low.width, values, count);
}

static void read_centred_subscales(const uint8_t *bytes, plane low, plane high, size_t count,
                                   sk_foreign_block *block) {
    uint8_t values[SK_MAX_BLOCK_SUBGROUPS] = {0};
    read_planes(bytes, low, high, values, count);
    for (size_t i = 0; i < count; i++)
        block->subscales[i] = (int8_t)(values[i] - 32);
}

static void read_q2_k(const uint8_t *bytes, sk_foreign_block *block) {
    for (size_t i = 0; i < 16; i++) {
        block->subscales[i] = (int8_t)(bytes[i] & 15);
        block->subbiases[i] = (int8_t)(bytes[i] >> 4);
    }
}

static void read_q3_k(const uint8_t *bytes, sk_foreign_block *block) {
    read_centred_subscales(bytes, (plane){96, 4, 8}, (plane){104, 2, 4}, 16, block);
}

/* Six bits each. The first four scales and biases have a byte each; the last four share bytes, and
 * keep their top two bits above those of the first four. */
static void read_q4_k(const uint8_t *bytes, sk_foreign_block *block) {
    const uint8_t *scales = bytes + 4, *biases = bytes + 8, *shared = bytes + 12;
    for (size_t i = 0; i < 4; i++) {
        block->subscales[i] = (int8_t)(scales[i] & 63);
        block->subbiases[i] = (int8_t)(biases[i] & 63);
        block->subscales[4 + i] = (int8_t)(scales[i] >> 6 << 4 | (shared[i] & 15));
        block->subbiases[4 + i] = (int8_t)(biases[i] >> 6 << 4 | shared[i] >> 4);
    }
}

static void read_q6_k(const uint8_t *bytes, sk_foreign_block *block) {
    memcpy(block->subscales, bytes + 192, 16);
}

static void read_iq4_xs(const uint8_t *bytes, sk_foreign_block *block) {
    read_centred_subscales(bytes, (plane){4, 4, 1}, (plane){2, 2, 1}, 8, block);
}

/* Writing, into zeroed bytes. What does not fit a field is cut off. */

static void write_plane(const uint8_t *restrict values, size_t count, int position, plane to,
                        uint8_t *restrict bytes) {
    bytes += to.offset;
    for (const uint8_t *end = values + count; to.width && values < end; bytes += to.run)
        for (int shift = 0; shift < 8; shift += to.width, values += to.run)
            for (size_t i = 0; i < to.run; i++)
                bytes[i] |= (uint8_t)((values[i] >> position & ((1 << to.width) - 1)) << shift);
}

static void write_planes(const uint8_t *values, size_t count, plane low, plane high,
                         uint8_t *bytes) {
    write_plane(values, count, 0, low, bytes);
    write_plane(values, count, low.width, high, bytes);
}

static void write_centred_subscales(const sk_foreign_block *block, size_t count, plane low,
                                    plane high, uint8_t *bytes) {
    uint8_t values[SK_MAX_BLOCK_SUBGROUPS];
    for (size_t i = 0; i < SK_COUNT(values); i++)
        values[i] = (uint8_t)(block->subscales[i] + 32);
    write_planes(values, count, low, high, bytes);
}

static void write_q2_k(const sk_foreign_block *block, uint8_t *bytes) {
    for (size_t i = 0; i < 16; i++)
        bytes[i] = (uint8_t)((block->subscales[i] & 15) | (block->subbiases[i] & 15) << 4);
}

static void write_q3_k(const sk_foreign_block *block, uint8_t *bytes) {
    write_centred_subscales(block, 16, (plane){96, 4, 8}, (plane){104, 2, 4}, bytes);
}

static void write_q4_k(const sk_foreign_block *block, uint8_t *bytes) {
    const int8_t *scales = block->subscales, *biases = block->subbiases;
    for (size_t i = 0; i < 4; i++) {
        bytes[4 + i] = (uint8_t)((scales[i] & 63) | (scales[4 + i] & 48) << 2);
        bytes[8 + i] = (uint8_t)((biases[i] & 63) | (biases[4 + i] & 48) << 2);
        bytes[12 + i] = (uint8_t)((scales[4 + i] & 15) | (biases[4 + i] & 15) << 4);
    }
}

static void write_q6_k(const sk_foreign_block *block, uint8_t *bytes) {
    memcpy(bytes + 192, block->subscales, 16);
}

static void write_iq4_xs(const sk_foreign_block *block, uint8_t *bytes) {
    write_centred_subscales(block, 8, (plane){4, 4, 1}, (plane){2, 2, 1}, bytes);
}

/* clang-format off */
static const blocks
    /*        bytes scale bias low codes    high codes */
    q4_0   = {18,   0,    0,   {2, 4, 16},  {0},          0,  NULL,        NULL,         false},
    q4_1   = {20,   0,    2,   {4, 4, 16},  {0},          0,  NULL,        NULL,         false},
    q5_0   = {22,   0,    0,   {6, 4, 16},  {2, 1, 1},    0,  NULL,        NULL,         false},
    q5_1   = {24,   0,    2,   {8, 4, 16},  {4, 1, 1},    0,  NULL,        NULL,         false},
    q8_0   = {34,   0,    0,   {2, 8, 32},  {0},          0,  NULL,        NULL,         false},
    q2_k   = {84,   80,   82,  {16, 2, 32}, {0},          16, read_q2_k,   write_q2_k,   false},
    q3_k   = {110,  108,  0,   {32, 2, 32}, {0, 1, 32},   16, read_q3_k,   write_q3_k,   false},
    q4_k   = {144,  0,    2,   {16, 4, 32}, {0},          32, read_q4_k,   write_q4_k,   false},
    q5_k   = {176,  0,    2,   {48, 4, 32}, {16, 1, 32},  32, read_q4_k,   write_q4_k,   false},
    q6_k   = {210,  208,  0,   {0, 4, 64},  {128, 2, 32}, 16, read_q6_k,   write_q6_k,   false},
    iq4_nl = {18,   0,    0,   {2, 4, 16},  {0},          0,  NULL,        NULL,         true},
    iq4_xs = {136,  0,    0,   {8, 4, 16},  {0},          32, read_iq4_xs, write_iq4_xs, true};

static const struct {
    const char *name;
    const blocks *blocks;
} types[] = {
    [0] = {"F32", NULL},      [1] = {"F16", NULL},        [2] = {"Q4_0", &q4_0},
    [3] = {"Q4_1", &q4_1},    [6] = {"Q5_0", &q5_0},      [7] = {"Q5_1", &q5_1},
    [8] = {"Q8_0", &q8_0},    [9] = {"Q8_1", NULL},       [10] = {"Q2_K", &q2_k},
    [11] = {"Q3_K", &q3_k},   [12] = {"Q4_K", &q4_k},     [13] = {"Q5_K", &q5_k},
    [14] = {"Q6_K", &q6_k},   [15] = {"Q8_K", NULL},      [16] = {"IQ2_XXS", NULL},
    [17] = {"IQ2_XS", NULL},  [18] = {"IQ3_XXS", NULL},   [19] = {"IQ1_S", NULL},
    [20] = {"IQ4_NL", &iq4_nl}, [21] = {"IQ3_S", NULL},   [22] = {"IQ2_S", NULL},
    [23] = {"IQ4_XS", &iq4_xs}, [24] = {"I8", NULL},      [25] = {"I16", NULL},
    [26] = {"I32", NULL},     [27] = {"I64", NULL},       [28] = {"F64", NULL},
    [29] = {"IQ1_M", NULL},   [30] = {"BF16", NULL},      [34] = {"TQ1_0", NULL},
    [35] = {"TQ2_0", NULL},   [39] = {"MXFP4", NULL},     [40] = {"NVFP4", NULL},
    [41] = {"Q1_0", NULL},    [42] = {"Q2_0", NULL},      [43] = {"F8_E4M3", NULL},
};
/* clang-format on */

static sk_type float_type(uint64_t number) {
    switch (number) {
    case 0: return SK_TYPE_F32;
    case 1: return SK_TYPE_F16;
    case 30: return SK_TYPE_BF16;
    default: return SK_TYPE_OTHER;
    }
}

static size_t block_columns(const blocks *layout) {
    return layout->subgroup ? SK_MAX_BLOCK_COLUMNS : 32;
}

saker_status sk_gguf_set_type(sk_tensor *tensor, uint64_t number, saker_error *error) {
    const blocks *layout = number < SK_COUNT(types) ? types[number].blocks : NULL;
    tensor->type_name = number < SK_COUNT(types) ? types[number].name : NULL;
    tensor->type = float_type(number);
    tensor->blocks = layout;
    if (!layout && tensor->type == SK_TYPE_OTHER)
        return SAKER_OK;
    size_t columns = tensor->shape[tensor->rank - 1], step = layout ? block_columns(layout) : 1;
    if (columns % step)
        return sk_fail(error, SAKER_ERROR_FORMAT, "its %zu columns are not whole %s blocks of %zu",
                       columns, tensor->type_name, step);
    tensor->size = layout ? layout->bytes : sk_type_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        size_t count = axis == tensor->rank - 1 ? columns / step : tensor->shape[axis];
        if (__builtin_mul_overflow(tensor->size, count, &tensor->size))
            return sk_fail(error, SAKER_ERROR_FORMAT, "its shape is too large for any file");
    }
    return SAKER_OK;
}

static float read_half(const uint8_t *bytes) {
    return sk_from_f16((uint16_t)(bytes[0] | bytes[1] << 8));
}

static void read_block(const sk_foreign_matrix *matrix, size_t index, sk_foreign_block *block) {
    const blocks *layout = matrix->tensor->blocks;
    const uint8_t *bytes = (const uint8_t *)matrix->tensor->data + index * layout->bytes;
    block->scale = read_half(bytes + layout->scale);
    if (layout->bias) /* the K types subtract theirs */
        block->bias = read_half(bytes + layout->bias) * (layout->subgroup ? -1.0f : 1.0f);
    if (layout->subgroup)
        layout->read_subgroups(bytes, block);
    read_planes(bytes, layout->low, layout->high, block->codes, matrix->block_columns);
    if (layout == &q8_0) /* whose codes alone are signed */
        for (size_t i = 0; i < matrix->block_columns; i++)
            block->codes[i] ^= 0x80;
}

static sk_encoding encoding_of(const blocks *layout) {
    return (sk_encoding){.bits = layout->low.width + layout->high.width,
                         .group = layout->subgroup ? SK_MAX_BLOCK_COLUMNS / SK_SUPER_GROUPS : 32,
                         .scale_type = SK_TYPE_F16,
                         .has_bias = layout->bias != 0,
                         .subgroup = layout->subgroup,
                         .has_codebook = layout->has_codebook};
}

sk_foreign_matrix sk_gguf_matrix(const sk_tensor *tensor) {
    return (sk_foreign_matrix){
        .tensor = tensor,
        .rows = tensor->shape[0],
        .columns = tensor->shape[1],
        .block_columns = block_columns(tensor->blocks),
        .encoding = encoding_of(tensor->blocks),
        .read = read_block,
    };
}

sk_encoding sk_gguf_encoding(uint64_t number) {
    return encoding_of(types[number].blocks);
}

/* Returns whether the half has that value. */
static bool write_half(float value, uint8_t *bytes) {
    uint16_t half = sk_to_f16(value);
    bytes[0] = (uint8_t)half;
    bytes[1] = (uint8_t)(half >> 8);
    return sk_from_f16(half) == value;
}

static bool write_subgroups(const blocks *layout, const sk_foreign_block *block, uint8_t *bytes) {
    size_t count = SK_MAX_BLOCK_COLUMNS / (size_t)layout->subgroup;
    sk_foreign_block written;
    layout->write_subgroups(block, bytes);
    layout->read_subgroups(bytes, &written);
    return memcmp(written.subscales, block->subscales, count) == 0 &&
           (!layout->bias || memcmp(written.subbiases, block->subbiases, count) == 0);
}

bool sk_gguf_write_block(uint64_t number, const sk_foreign_block *block, uint8_t *bytes) {
    const blocks *layout = types[number].blocks;
    memset(bytes, 0, layout->bytes);
    write_planes(block->codes, block_columns(layout), layout->low, layout->high, bytes);
    for (size_t i = 0; layout == &q8_0 && i < block_columns(layout); i++)
        bytes[layout->low.offset + i] ^= 0x80;
    return write_half(block->scale, bytes + layout->scale) &&
           (!layout->bias ||
            write_half(layout->subgroup ? -block->bias : block->bias, bytes + layout->bias)) &&
           (!layout->subgroup || write_subgroups(layout, block, bytes));
}
