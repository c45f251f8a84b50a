#include "kernel/trial.h"

#include <math.h>

#include "base/half.h"
#include "base/hash.h"
#include "base/number.h"

uint32_t sk_trial_below(sk_trial *trial, uint32_t bound) {
    return (uint32_t)((sk_mix(trial->seed++) >> 32) * bound >> 32);
}

/* In [-1, 1). */
static float random_float(sk_trial *trial) {
    return (float)sk_trial_below(trial, 1 << 24) * 0x1p-23f - 1;
}

void *sk_trial_bytes(sk_trial *trial, size_t size) {
    uint8_t *bytes = trial->allocate(trial, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)sk_trial_below(trial, 256);
    return bytes;
}

float *sk_trial_floats(sk_trial *trial, size_t count, float magnitude) {
    float *values = trial->allocate(trial, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = random_float(trial) * magnitude;
    return values;
}

static sk_row_group random_group(sk_trial *trial, int bits, size_t row, bool extreme) {
    sk_row_group group;
    /* Eight significant bits are exact in every scale type. */
    group.scale = ((float)sk_trial_below(trial, 512) - 256) / 4096;
    group.bias = ((float)sk_trial_below(trial, 512) - 256) / 1024;
    for (int i = 0; i < SK_MAX_SUBGROUPS; i++) {
        group.subscales[i] = (int8_t)(extreme ? 0x80 : sk_trial_below(trial, 256));
        group.subbiases[i] = (int8_t)sk_trial_below(trial, 256);
    }
    uint64_t mask = ((1u << bits) - 1) * 0x0101010101010101u;
    for (size_t i = 0; i < SK_MAX_GROUP; i += sizeof mask) {
        uint64_t codes = extreme ? row % 2 * mask : sk_mix(trial->seed++) & mask;
        memcpy(group.codes + i, &codes, sizeof codes);
    }
    return group;
}

sk_matrix sk_trial_packed_matrix(sk_trial *trial, size_t rows, size_t columns, sk_encoding encoding,
                                 bool extreme) {
    size_t size = sk_packed_bytes(&encoding, rows, columns);
    sk_matrix matrix = {rows, columns, SK_TYPE_PACKED, encoding,
                        memset(trial->allocate(trial, size), 0, size)};
    for (size_t row = 0; row < rows; row++) {
        sk_row_group before = {0};
        for (size_t column = 0; column < columns; column += (size_t)encoding.group) {
            sk_row_group group = random_group(trial, encoding.bits, row, extreme);
            if (encoding.subgroup && column / SK_MAX_GROUP % SK_SUPER_GROUPS) {
                group.scale = before.scale;
                group.bias = before.bias;
            }
            sk_write_group(&matrix, row, column, &group);
            before = group;
        }
    }
    float *scales = (float *)sk_column_scales(&matrix);
    for (size_t i = 0; scales && i < SK_ROUND_UP(columns, (size_t)encoding.group); i++)
        scales[i] = 2 + random_float(trial);
    return matrix;
}

sk_matrix sk_trial_float_matrix(sk_trial *trial, size_t rows, size_t columns, sk_type type) {
    size_t size = sk_type_size(type);
    char *data = trial->allocate(trial, rows * columns * size);
    for (size_t i = 0; i < rows * columns; i++) {
        float value = random_float(trial);
        uint16_t half = type == SK_TYPE_F16 ? sk_to_f16(value) : sk_float_bits(value) >> 16;
        memcpy(data + i * size, type == SK_TYPE_F32 ? (void *)&value : &half, size);
    }
    return (sk_matrix){rows, columns, type, .data = data};
}

sk_input_block *sk_trial_blocks(sk_trial *trial, const sk_kernels *kernels, const sk_matrix *matrix,
                                const float *input, size_t stride, size_t tokens) {
    size_t groups = sk_group_count(&matrix->encoding, matrix->columns);
    sk_input_block *blocks =
        trial->allocate(trial, SK_ROUND_UP(tokens, kernels->token_tile) * groups * sizeof *blocks);
    for (size_t t = 0; t < tokens; t++)
        kernels->quantize(matrix, input + t * stride,
                          blocks + sk_input_block_index(kernels->token_tile, groups, t));
    return blocks;
}

sk_delta_token *sk_trial_delta_tokens(sk_trial *trial, size_t key_size, size_t value_size,
                                      size_t count) {
    const float *queries = sk_trial_floats(trial, count * key_size, 1);
    const float *keys = sk_trial_floats(trial, count * key_size, 1 / sqrtf((float)key_size));
    const float *values = sk_trial_floats(trial, count * value_size, 2);
    sk_delta_token *tokens = trial->allocate(trial, count * sizeof *tokens);
    for (size_t t = 0; t < count; t++) {
        tokens[t] = (sk_delta_token){queries + t * key_size, keys + t * key_size,
                                     .value = values + t * value_size};
        tokens[t].decay = fabsf(random_float(trial));
        tokens[t].strength = fabsf(random_float(trial));
        tokens[t].overlap = random_float(trial);
    }
    return tokens;
}
