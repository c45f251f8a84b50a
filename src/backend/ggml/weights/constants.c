/* The shelves, and tensors of plain floats on them. */
#include <stdlib.h>

#include "backend/ggml/weights/weights.h"

/* Nothing tells the back end when an adapter or a predictor is freed, so the guest that has been
 * away longest gives up its shelf. */
sk_shelf *sk_gpu_shelf(sk_gpu *gpu, uint64_t guest) {
    if (!guest)
        return &gpu->own;
    sk_shelf *shelf = gpu->guests;
    for (size_t i = 1; i < SK_GUEST_SHELVES && shelf->guest != guest; i++)
        if (gpu->guests[i].guest == guest || gpu->guests[i].last_step < shelf->last_step)
            shelf = &gpu->guests[i];
    if (shelf->guest != guest && shelf->last_step == gpu->steps) {
        sk_error_set(sk_gpu_error(gpu), SAKER_ERROR_LIMIT,
                     "a step on a GPU is limited to %d adapters and predictors", SK_GUEST_SHELVES);
        return &gpu->own;
    }
    if (shelf->guest && shelf->guest != guest) {
        sk_forget_graphs(&gpu->replayer);
        sk_shelf_free(shelf);
    }
    shelf->guest = guest;
    shelf->last_step = gpu->steps;
    return shelf;
}

static ggml_tensor describe(const sk_gpu *gpu, const sk_constant *constant) {
    const size_t *shape = constant->shape;
    return sk_device_describe(&gpu->device, constant->halved ? GGML_TYPE_F16 : GGML_TYPE_F32,
                              shape[0], shape[1], shape[2]);
}

static saker_status place(sk_gpu *gpu, sk_shelf *shelf, const sk_constant *constant,
                          saker_error *error) {
    ggml_tensor shape = describe(gpu, constant);
    if (!constant->fill)
        return sk_shelf_add(shelf, &gpu->device, constant->label, &shape, constant->source, error);
    int64_t count = ggml_nelements(&shape);
    float *floats = calloc((size_t)count, sizeof *floats + sizeof(ggml_fp16_t));
    if (!floats)
        return sk_fail_memory(error);
    constant->fill(constant->source, &shape, floats);
    void *values = constant->halved ? floats + count : floats;
    if (constant->halved)
        ggml_fp32_to_fp16_row(floats, values, count);
    saker_status status = sk_shelf_add(shelf, &gpu->device, constant->label, &shape, values, error);
    free(floats);
    return status;
}

ggml_tensor *sk_gpu_constant(sk_gpu *gpu, sk_shelf *shelf, const sk_constant *constant) {
    ggml_tensor *tensor = sk_shelf_find(shelf, constant->label);
    if (tensor)
        return tensor;
    if (sk_gpu_ok(gpu) && place(gpu, shelf, constant, &gpu->failure) == SAKER_OK)
        return sk_shelf_find(shelf, constant->label);
    ggml_tensor shape = describe(gpu, constant);
    return ggml_dup_tensor(gpu->context, &shape);
}

ggml_tensor *sk_gpu_vector(sk_gpu *gpu, const float *values, size_t size) {
    return sk_gpu_constant(gpu, &gpu->own,
                           &(sk_constant){{values, SK_VALUES_OF}, {size, 1, 1}, .source = values});
}
