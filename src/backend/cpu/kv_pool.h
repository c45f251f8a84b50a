/* Pages of keys and values in main memory.
 *
 * A page is [layer][head] tiles. A tile is keys [padded head size][SK_PAGE_TOKENS] and then values
 * [SK_PAGE_TOKENS][padded head size], so that both of attention's products have outputs as lanes.
 * An 8-bit tile ends with a scale for each key, and then one for each value.
 * A tile of entries is [SK_PAGE_TOKENS][padded size], and an 8-bit entry ends with a scale for each
 * SK_MAX_GROUP of its elements.
 * Every element is finite, written or not: a position that is masked must add exactly nothing. */
#ifndef SK_BACKEND_CPU_KV_POOL_H
#define SK_BACKEND_CPU_KV_POOL_H

#include "backend/cpu/internal.h"

/* Saved state holds pages as they are. Raise this with any change to the layout above. */
enum { SK_KV_LAYOUT_VERSION = 1 };

struct sk_kv_pool {
    sk_kv_shape shape;
    sk_type type;       /* F32, F16 or I8 */
    size_t padded_size; /* the head size, rounded up to SK_LANES or to an 8-bit entry's groups */
    size_t tile_bytes, page_bytes;
    size_t layer_bytes; /* from one layer's tiles to the next's; 0 if they share them */
    sk_pages *pages;    /* [page_count], by slot */
    size_t page_count, page_capacity;
    sk_pages spare;  /* the last page given back: a rotating window needs one again at once */
    sk_pages staged; /* the entries of the step's rows, in the layer at hand */
};

saker_status sk_kv_pool_create(sk_backend *backend, sk_kv_shape shape, sk_kv_pool **created,
                               saker_error *error);
void sk_kv_pool_destroy(sk_kv_pool *pool);
size_t sk_kv_page_bytes(const sk_kv_pool *pool);
saker_status sk_kv_page_create(sk_kv_pool *pool, int32_t slot, int32_t source, saker_error *error);
void sk_kv_page_destroy(sk_kv_pool *pool, int32_t slot);
uint64_t sk_kv_page_format(const sk_kv_pool *pool);
void sk_kv_page_export(const sk_kv_pool *pool, int32_t slot, void *bytes);
void sk_kv_page_import(sk_kv_pool *pool, int32_t slot, const void *bytes);

static inline char *sk_kv_tile(const sk_kv_pool *pool, int32_t slot, size_t layer, size_t head) {
    return (char *)pool->pages[slot].data + layer * pool->layer_bytes + head * pool->tile_bytes;
}

static inline size_t sk_entry_bytes(const sk_kv_pool *pool) {
    return pool->tile_bytes / SK_PAGE_TOKENS;
}

/* [2][SK_PAGE_TOKENS] in an 8-bit tile. */
static inline float *sk_kv_scales(const sk_kv_pool *pool, const char *tile) {
    return (float *)(tile + 2 * pool->padded_size * SK_PAGE_TOKENS);
}

/* Keys have a few large channels, which would take all of 8 bits' range. So keys and queries are
 * rotated in runs of this many elements, which multiplies their products by it. */
static inline size_t sk_kv_rotation(const sk_kv_pool *pool) {
    return pool->type == SK_TYPE_I8 ? pool->shape.head_size & -pool->shape.head_size : 1;
}

/* Writes one position's key and value, [head size] each, into a tile. */
void sk_kv_write(const sk_kv_pool *pool, const sk_kernels *kernels, char *tile, int32_t position,
                 const float *key, const float *value);

#endif
