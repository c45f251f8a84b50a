#include "backend/cpu/kv_pool.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

saker_status sk_kv_pool_create(sk_backend *backend, sk_kv_shape shape, sk_kv_pool **created,
                               saker_error *error) {
    sk_kv_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return sk_fail_memory(error);
    const sk_cpu_options *options = &((sk_cpu *)backend)->options;
    pool->shape = shape;
    pool->type = options->exact ? SK_TYPE_F32 : SK_TYPE_F16;
    pool->padded_size = SK_ROUND_UP(shape.head_size, SK_LANES);
    pool->tile_bytes = 2 * pool->padded_size * SK_PAGE_TOKENS * sk_type_size(pool->type);
    pool->layer_bytes = options->single_step ? 0 : shape.heads * pool->tile_bytes;
    pool->page_bytes = (shape.layers - 1) * pool->layer_bytes + shape.heads * pool->tile_bytes;
    *created = pool;
    return SAKER_OK;
}

void sk_kv_pool_destroy(sk_kv_pool *pool) {
    for (size_t slot = 0; slot < pool->page_count; slot++)
        sk_pages_free(&pool->pages[slot]);
    sk_pages_free(&pool->spare);
    free(pool->pages);
    free(pool);
}

size_t sk_kv_page_bytes(const sk_kv_pool *pool) {
    return pool->page_bytes;
}

saker_status sk_kv_page_create(sk_kv_pool *pool, int32_t slot, int32_t source, saker_error *error) {
    if (!SK_RESERVE(pool->pages, pool->page_capacity, (size_t)slot + 1) ||
        !sk_pages_reserve(&pool->spare, pool->page_bytes))
        return sk_fail(error, SAKER_ERROR_MEMORY, "out of memory for the attention cache");
    while (pool->page_count <= (size_t)slot)
        pool->pages[pool->page_count++] = (sk_pages){0};
    pool->pages[slot] = pool->spare;
    pool->spare = (sk_pages){0};
    if (source != SK_NO_PAGE)
        memcpy(pool->pages[slot].data, pool->pages[source].data, pool->page_bytes);
    return SAKER_OK;
}

void sk_kv_page_destroy(sk_kv_pool *pool, int32_t slot) {
    sk_pages_free(&pool->spare);
    pool->spare = pool->pages[slot];
    pool->pages[slot] = (sk_pages){0};
}

static float finite_value(float x) {
    return isfinite(x) ? x : copysignf(FLT_MAX, x);
}

void sk_kv_write(const sk_kv_pool *pool, const sk_kernels *kernels, char *tile, int32_t position,
                 const float *key, const float *value) {
    const size_t size = pool->shape.head_size, lane = (size_t)position % SK_PAGE_TOKENS;
    const size_t value_start = (SK_PAGE_TOKENS + lane) * pool->padded_size;
    if (pool->type == SK_TYPE_F32) {
        for (size_t i = 0; i < size; i++) {
            ((float *)tile)[i * SK_PAGE_TOKENS + lane] = finite_value(key[i]);
            ((float *)tile)[value_start + i] = finite_value(value[i]);
        }
        return;
    }
    /* Registers are padded, so reading past an odd head size is safe. */
    uint16_t *halves = (uint16_t *)tile, converted[SK_MAX_HEAD_SIZE];
    kernels->to_f16(converted, key, pool->padded_size);
    for (size_t i = 0; i < size; i++)
        halves[i * SK_PAGE_TOKENS + lane] = converted[i];
    kernels->to_f16(halves + value_start, value, pool->padded_size);
}
