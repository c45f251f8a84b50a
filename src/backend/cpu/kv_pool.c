#include "backend/cpu/kv_pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "kernel/scalar.h"

static void measure_tile(sk_kv_pool *pool) {
    bool entries = pool->shape.entries, bytes = pool->type == SK_TYPE_I8;
    size_t multiple = entries && bytes ? SK_MAX_GROUP : SK_LANES;
    pool->padded_size = SK_ROUND_UP(pool->shape.head_size, multiple);
    size_t scales = !bytes ? 0 : entries ? pool->padded_size / SK_MAX_GROUP : 1;
    size_t vector_bytes = pool->padded_size * sk_type_size(pool->type) + scales * sizeof(float);
    pool->tile_bytes = (entries ? 1 : 2) * vector_bytes * SK_PAGE_TOKENS;
}

saker_status sk_kv_pool_create(sk_backend *backend, sk_kv_shape shape, sk_kv_pool **created,
                               saker_error *error) {
    sk_kv_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return sk_fail_memory(error);
    const sk_cpu_options *options = &((sk_cpu *)backend)->options;
    pool->shape = shape;
    pool->type = options->exact ? SK_TYPE_F32 : options->byte_cache ? SK_TYPE_I8 : SK_TYPE_F16;
    measure_tile(pool);
    pool->layer_bytes = options->single_step ? 0 : shape.heads * pool->tile_bytes;
    pool->page_bytes = (shape.layers - 1) * pool->layer_bytes + shape.heads * pool->tile_bytes;
    *created = pool;
    return SAKER_OK;
}

void sk_kv_pool_destroy(sk_kv_pool *pool) {
    for (size_t slot = 0; slot < pool->page_count; slot++)
        sk_pages_free(&pool->pages[slot]);
    sk_pages_free(&pool->spare);
    sk_pages_free(&pool->staged);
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

uint64_t sk_kv_page_format(const sk_kv_pool *pool) {
    uint64_t facts[] = {SK_KV_LAYOUT_VERSION, sk_type_size(pool->type), pool->page_bytes};
    return sk_hash(0, facts, sizeof facts);
}

void sk_kv_page_export(const sk_kv_pool *pool, int32_t slot, void *bytes) {
    memcpy(bytes, pool->pages[slot].data, pool->page_bytes);
}

void sk_kv_page_import(sk_kv_pool *pool, int32_t slot, const void *bytes) {
    memcpy(pool->pages[slot].data, bytes, pool->page_bytes);
}

/* Converts a head to the pool's type, and returns its scale if that is 8 bits. */
static float convert_head(const sk_kv_pool *pool, const sk_kernels *kernels, const float *head,
                          void *out) {
    size_t size = pool->shape.head_size;
    float room[SK_MAX_HEAD_SIZE];
    head = sk_cpu_normalize(kernels, &(sk_norm){0}, head, size, room);
    if (pool->type == SK_TYPE_I8)
        return kernels->to_i8(out, head, SK_ROUND_UP(size, SK_MAX_GROUP));
    if (pool->type == SK_TYPE_F16)
        kernels->to_f16(out, head, pool->padded_size);
    for (size_t i = 0; pool->type == SK_TYPE_F32 && i < pool->padded_size; i++)
        ((float *)out)[i] = sk_finite(head[i]);
    return 1;
}

static inline void write_column(char *column, const char *elements, size_t count,
                                const size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(column + i * SK_PAGE_TOKENS * size, elements + i * size, size);
}

void sk_kv_write(const sk_kv_pool *pool, const sk_kernels *kernels, char *tile, int32_t position,
                 const float *key, const float *value) {
    const size_t lane = (size_t)position % SK_PAGE_TOKENS, count = pool->shape.head_size;
    const size_t size = sk_type_size(pool->type), value_bytes = pool->padded_size * size;
    _Alignas(float) char converted[SK_MAX_HEAD_SIZE * sizeof(float)];
    float key_scale = convert_head(pool, kernels, key, converted);
    switch (size) { /* constant sizes make the copies single moves */
    case 1: write_column(tile + lane, converted, count, 1); break;
    case 2: write_column(tile + lane * 2, converted, count, 2); break;
    default: write_column(tile + lane * 4, converted, count, 4); break;
    }
    float value_scale = convert_head(pool, kernels, value, converted);
    memcpy(tile + (SK_PAGE_TOKENS + lane) * value_bytes, converted, value_bytes);
    if (pool->type == SK_TYPE_I8) {
        sk_kv_scales(pool, tile)[lane] = key_scale;
        sk_kv_scales(pool, tile)[SK_PAGE_TOKENS + lane] = value_scale;
    }
}
