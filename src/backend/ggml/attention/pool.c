#include "backend/ggml/attention/pool.h"

#include <stdlib.h>

#include "backend/ggml/shapes.h"
#include "base/buffer.h"
#include "base/half.h"

static enum ggml_type cache_type(const sk_cpu_options *options) {
    return options->exact ? GGML_TYPE_F32 : options->byte_cache ? GGML_TYPE_Q8_0 : GGML_TYPE_F16;
}

saker_status sk_gpu_pool_create(sk_backend *backend, sk_kv_shape shape, sk_kv_pool **created,
                                saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    sk_gpu_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return sk_fail_memory(error);
    enum ggml_type type = cache_type(&gpu->options);
    pool->shape = shape;
    pool->padded_size = SK_ROUND_UP(shape.head_size, (size_t)ggml_blck_size(type));
    sk_cell_side side = {shape.heads * pool->padded_size, SK_PAGE_TOKENS};
    pool->cells = (sk_cells){gpu, type, shape.layers, shape.entries ? 1 : 2, .sides = {side, side}};
    *created = (sk_kv_pool *)pool;
    return SAKER_OK;
}

void sk_gpu_pool_destroy(sk_kv_pool *pool) {
    sk_gpu_pool *self = (sk_gpu_pool *)pool;
    sk_cells_free(&self->cells);
    free(self->slot_cells);
    free(self);
}

size_t sk_gpu_page_bytes(const sk_kv_pool *pool) {
    return sk_cell_bytes(&((const sk_gpu_pool *)pool)->cells);
}

saker_status sk_gpu_page_create(sk_kv_pool *pool, int32_t slot, int32_t source,
                                saker_error *error) {
    sk_gpu_pool *self = (sk_gpu_pool *)pool;
    if (!SK_RESERVE(self->slot_cells, self->slot_capacity, (size_t)slot + 1))
        return sk_fail_memory(error);
    int32_t original = source == SK_NO_PAGE ? SK_NO_CELL : self->slot_cells[source];
    return sk_error_context(sk_cells_take(&self->cells, original, &self->slot_cells[slot], error),
                            error, "the attention cache");
}

void sk_gpu_page_destroy(sk_kv_pool *pool, int32_t slot) {
    sk_gpu_pool *self = (sk_gpu_pool *)pool;
    sk_cells_give_back(&self->cells, self->slot_cells[slot]);
}

uint64_t sk_gpu_page_format(const sk_kv_pool *pool) {
    return sk_cell_format(&((const sk_gpu_pool *)pool)->cells);
}

void sk_gpu_page_export(const sk_kv_pool *pool, int32_t slot, void *bytes) {
    const sk_gpu_pool *self = (const sk_gpu_pool *)pool;
    sk_cell_export(&self->cells, self->slot_cells[slot], bytes);
}

void sk_gpu_page_import(sk_kv_pool *pool, int32_t slot, const void *bytes) {
    sk_gpu_pool *self = (sk_gpu_pool *)pool;
    sk_cell_import(&self->cells, self->slot_cells[slot], bytes);
}

/* One infinity would spoil every sequence whose columns it lies among, masked as it is. */
void sk_gpu_store(sk_gpu *gpu, sk_gpu_pool *pool, size_t layer, size_t side, ggml_tensor *heads) {
    ggml_context *context = gpu->context;
    sk_pool_plan *plan = &pool->plan;
    size_t count = gpu->batch->count;
    int64_t *rows =
        plan->written ? NULL : sk_gpu_input(gpu, GGML_TYPE_I64, count, 1, &plan->written);
    for (size_t i = 0; rows && i < count; i++)
        rows[i] = plan->plane_rows[i];
    if (pool->cells.type != GGML_TYPE_F32)
        heads = ggml_clamp(context, heads, -SK_F16_MAX, SK_F16_MAX);
    heads = sk_pad(context, heads, pool->padded_size);
    ggml_set_rows(context, sk_cells_plane(&pool->cells, layer, side),
                  sk_reshape(context, heads, pool->cells.sides[side].width, count, 1, 1),
                  plan->written);
}

ggml_tensor *sk_gpu_load(sk_gpu *gpu, const sk_gpu_pool *pool, size_t layer, size_t side,
                         size_t part) {
    const sk_sight *sight = &pool->plan.parts[part];
    ggml_tensor *plane = sk_cells_plane(&pool->cells, layer, side);
    if (!sight->gathered)
        return sk_view(gpu->context, plane, 1, sight->first_row, sight->columns);
    ggml_tensor *floats = ggml_get_rows(gpu->context, plane, sight->gathered);
    return gpu->options.exact ? floats : ggml_cast(gpu->context, floats, GGML_TYPE_F16);
}
