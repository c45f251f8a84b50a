/* Adapters. Each one that the step uses runs on all rows, and counts for its own. */
#include "backend/adapter.h"
#include "backend/ggml/shapes.h"
#include "backend/ggml/weights/weights.h"

typedef struct sk_adapter_use {
    const sk_adapter *adapter;
    size_t rows;
    ggml_tensor *users; /* [1, active rows] of ones and zeros, once that is needed */
    struct sk_adapter_use *next;
} adapter_use;

static void list_uses(sk_gpu *gpu) {
    gpu->shared.adapters_listed = true;
    for (size_t i = 0; i < gpu->active_count; i++) {
        const sk_adapter *adapter = sk_gpu_row(gpu, i)->timeline->adapter;
        if (!adapter)
            continue;
        adapter_use **use = &gpu->shared.adapter_uses;
        while (*use && (*use)->adapter != adapter)
            use = &(*use)->next;
        if (!*use)
            *use = sk_gpu_stage(gpu, 1, sizeof **use);
        if (!*use)
            return;
        (*use)->adapter = adapter;
        (*use)->rows++;
    }
}

static ggml_tensor *find_users(sk_gpu *gpu, adapter_use *use) {
    if (use->users)
        return use->users;
    float *uses = sk_gpu_input(gpu, GGML_TYPE_F32, 1, gpu->active_count, &use->users);
    for (size_t i = 0; uses && i < gpu->active_count; i++)
        uses[i] = sk_gpu_row(gpu, i)->timeline->adapter == use->adapter ? 1 : 0;
    return use->users;
}

static void fill_down(const void *source, const ggml_tensor *shape, float *out) {
    const sk_low_rank *addend = source;
    for (size_t k = 0; k < addend->rank; k++)
        for (size_t column = 0; column < sk_extent_of(shape, 0); column++)
            *out++ = addend->down[column * addend->down_stride + k];
}

static void fill_up(const void *source, const ggml_tensor *shape, float *out) {
    const sk_low_rank *addend = source;
    for (size_t row = 0; row < sk_extent_of(shape, 1); row++) {
        size_t lane = row % SK_STRIP_ROWS;
        for (size_t k = 0; k < addend->rank; k++)
            *out++ = addend->up[(row - lane) * addend->rank + k * SK_STRIP_ROWS + lane];
    }
}

static ggml_tensor *compute_addend(sk_gpu *gpu, adapter_use *use, const sk_low_rank *addend,
                                   ggml_tensor *x, size_t first) {
    ggml_context *context = gpu->context;
    const sk_matrix *matrix = addend->matrix;
    sk_shelf *shelf = sk_gpu_shelf(gpu, (use->adapter->identity ^ (uintptr_t)use->adapter) | 1);
    sk_constant down = {
        {matrix, SK_DOWN_FOR}, {matrix->columns, addend->rank, 1}, addend, .fill = fill_down};
    sk_constant up = {
        {matrix, SK_UP_FOR}, {addend->rank, matrix->rows, 1}, addend, .fill = fill_up};
    ggml_tensor *lowered = sk_product(context, sk_gpu_constant(gpu, shelf, &down), x);
    if (use->rows < gpu->active_count)
        lowered = ggml_mul(context, lowered,
                           sk_slice(context, find_users(gpu, use), 1, first, sk_extent_of(x, 1)));
    return sk_product(context, sk_gpu_constant(gpu, shelf, &up), lowered);
}

ggml_tensor *sk_gpu_adapt(sk_gpu *gpu, const sk_matrix *matrix, ggml_tensor *x, size_t first,
                          ggml_tensor *product) {
    if (!gpu->shared.adapters_listed)
        list_uses(gpu);
    for (adapter_use *use = gpu->shared.adapter_uses; use && sk_gpu_ok(gpu); use = use->next) {
        const sk_low_rank *addend = sk_adapter_find(use->adapter, matrix);
        if (addend)
            product = ggml_add(gpu->context, product, compute_addend(gpu, use, addend, x, first));
    }
    return product;
}
