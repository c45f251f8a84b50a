/* Checkpoints of 8-bit floats: a weight is its E4M3 value times the scale of its block. */
#ifndef SK_FORMAT_FP8_H
#define SK_FORMAT_FP8_H

#include "format/foreign.h"

/* Checks a config whose quant_method is fp8. */
saker_status sk_fp8_check_config(const json_object *config, saker_error *error);

bool sk_tensor_is_fp8(const sk_tensor *tensor);
void sk_fp8_read_row(const sk_foreign_matrix *matrix, size_t row, float *out);

/* Checks and describes a module whose weight is FP8. */
saker_status sk_fp8_find(const sk_checkpoint *checkpoint, const char *module,
                         sk_foreign_matrix *matrix, saker_error *error);

#endif
