/* Engram. Its tables stay in main memory, and only the rows that a step picks go to the device. */
#include <float.h>
#include <math.h>

#include "backend/ggml/internal.h"
#include "backend/ngrams.h"

saker_status sk_gpu_look_up(sk_backend *backend, const sk_ngram_table *table, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    if (!sk_gpu_has_rows(gpu))
        return sk_gpu_status(gpu, error);
    size_t width = table->hash_count * table->matrix->columns;
    float *values =
        sk_gpu_input(gpu, GGML_TYPE_F32, width, gpu->active_count, &gpu->registers[SK_INNER]);
    for (size_t i = 0; values && i < gpu->active_count; i++)
        sk_read_ngrams(table, gpu->batch, sk_gpu_row(gpu, i), values + i * width);
    return sk_gpu_status(gpu, error);
}

/* x / sqrt(|x|), from operations that every device has. */
static ggml_tensor *signed_root(ggml_context *context, ggml_tensor *x) {
    ggml_tensor *square = ggml_clamp(context, ggml_sqr(context, x), 1e-30f, FLT_MAX);
    return ggml_div(context, x, ggml_sqrt(context, ggml_sqrt(context, square)));
}

saker_status sk_gpu_recall(sk_backend *backend, const sk_norm *norm, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    if (!sk_gpu_has_rows(gpu))
        return sk_gpu_status(gpu, error);
    ggml_context *context = gpu->context;
    ggml_tensor **registers = gpu->registers;
    ggml_tensor *query = sk_gpu_normalize(gpu, norm, registers[SK_RESIDUAL]);
    ggml_tensor *key = sk_gpu_normalize(gpu, norm, registers[SK_KEYS]);
    ggml_tensor *score = ggml_scale(context, ggml_sum_rows(context, ggml_mul(context, query, key)),
                                    1 / sqrtf((float)gpu->width));
    ggml_tensor *gate = ggml_sigmoid(context, signed_root(context, score));
    registers[SK_RESIDUAL] =
        ggml_add(context, ggml_mul(context, registers[SK_VALUES], gate), registers[SK_RESIDUAL]);
    return sk_gpu_status(gpu, error);
}
