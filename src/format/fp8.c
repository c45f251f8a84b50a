#include "format/fp8.h"

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "base/number.h"
#include "format/reader.h"

static saker_status read_block_size(const json_object *config, size_t block[2],
                                    saker_error *error) {
    const json_object *settings = sk_json_get(config, "quantization_config");
    int count = 0;
    if (sk_reader_sizes(settings, "weight_block_size", 2, block, &count, NULL) != SAKER_OK ||
        count != 2 || !block[0] || !block[1])
        return sk_fail(
            error, SAKER_ERROR_UNSUPPORTED,
            "fp8 (F8_E4M3) weights need a \"quantization_config\" whose \"weight_block_size\" is "
            "two positive numbers");
    return SAKER_OK;
}

saker_status sk_fp8_check_config(const json_object *config, saker_error *error) {
    size_t block[2];
    return read_block_size(config, block, error);
}

bool sk_tensor_is_fp8(const sk_tensor *tensor) {
    return tensor->type == SK_TYPE_OTHER && strcmp(tensor->type_name, "F8_E4M3") == 0;
}

/* A sign, four bits of exponent with a bias of 7, and three of mantissa. There is no infinity. */
static float from_e4m3(uint8_t code) {
    uint32_t sign = (uint32_t)(code & 0x80) << 24, rest = code & 0x7f;
    if (rest == 0x7f)
        return NAN;
    uint32_t bits =
        rest < 8 ? sk_float_bits((float)rest * 0x1p-9f) : (rest << 20) + ((127 - 7) << 23);
    return sk_float_from_bits(sign | bits);
}

void sk_fp8_read_row(const sk_foreign_matrix *matrix, size_t row, float *out) {
    const uint8_t *codes = (const uint8_t *)matrix->tensor->data + row * matrix->columns;
    size_t block = row / matrix->block_rows * SK_CEIL_DIV(matrix->columns, matrix->block_columns);
    for (size_t column = 0; column < matrix->columns; block++) {
        float scale = sk_foreign_scale(matrix, matrix->block_scales->data, block);
        for (size_t end = SK_MIN(column + matrix->block_columns, matrix->columns); column < end;
             column++)
            out[column] = from_e4m3(codes[column]) * scale;
    }
}

static saker_status describe(const sk_checkpoint *checkpoint, const char *module,
                             sk_foreign_matrix *matrix, saker_error *error) {
    const sk_tensor *weight = sk_checkpoint_part(checkpoint, module, "weight");
    const sk_tensor *scales = sk_checkpoint_part(checkpoint, module, "weight_scale_inv");
    size_t block[2];
    SK_TRY(read_block_size(sk_checkpoint_config(checkpoint), block, error));
    if (!scales)
        return sk_fail(error, SAKER_ERROR_FORMAT, "its tensor .weight_scale_inv is missing");
    if (!sk_type_is_float(scales->type))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "its scales must be F32, BF16 or F16, not %s", scales->type_name);
    if (weight->rank != 2 || scales->rank != 2)
        return sk_fail(error, SAKER_ERROR_FORMAT, "its weight and scales must be matrices");
    for (size_t axis = 0; axis < 2; axis++)
        if (scales->shape[axis] != SK_CEIL_DIV(weight->shape[axis], block[axis]))
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "its weight [%zu, %zu] and scales [%zu, %zu] do not fit the config's "
                           "blocks of %zu x %zu",
                           weight->shape[0], weight->shape[1], scales->shape[0], scales->shape[1],
                           block[0], block[1]);
    *matrix = (sk_foreign_matrix){.tensor = weight,
                                  .rows = weight->shape[0],
                                  .columns = weight->shape[1],
                                  .block_rows = block[0],
                                  .block_columns = block[1],
                                  .encoding.scale_type = scales->type,
                                  .block_scales = scales,
                                  .read_row = sk_fp8_read_row};
    return SAKER_OK;
}

saker_status sk_fp8_find(const sk_checkpoint *checkpoint, const char *module,
                         sk_foreign_matrix *matrix, saker_error *error) {
    return sk_error_context(describe(checkpoint, module, matrix, error), error, "%s: FP8 module %s",
                            sk_checkpoint_path(checkpoint), module);
}
