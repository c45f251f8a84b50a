/* The bookkeeping of paged keys and values. The pages themselves are the back end's. */
#include <stdlib.h>

#include "base/buffer.h"
#include "base/number.h"
#include "state/store.h"

typedef struct slot_use {
    size_t references;
    int32_t next_free; /* while there are none */
} slot_use;

typedef struct paged_store {
    sk_store store;
    const sk_backend_ops *backend;
    sk_kv_pool *pool;
    slot_use *slots; /* [slot_count] */
    size_t slot_count, slot_capacity;
    int32_t first_free;
} paged_store;

static saker_status take_page(paged_store *paged, int32_t source, int32_t *slot,
                              saker_error *error) {
    if (paged->first_free == SK_NO_PAGE) {
        if (!SK_RESERVE(paged->slots, paged->slot_capacity, paged->slot_count + 1))
            return sk_fail_memory(error);
        paged->slots[paged->slot_count] = (slot_use){0, SK_NO_PAGE};
        paged->first_free = (int32_t)paged->slot_count++;
    }
    SK_TRY(paged->backend->page_create(paged->pool, paged->first_free, source, error));
    *slot = paged->first_free;
    paged->first_free = paged->slots[*slot].next_free;
    paged->slots[*slot].references = 1;
    paged->store.bytes += paged->backend->page_bytes(paged->pool);
    return SAKER_OK;
}

static void drop_page(paged_store *paged, int32_t *slot) {
    if (*slot != SK_NO_PAGE && --paged->slots[*slot].references == 0) {
        paged->backend->page_destroy(paged->pool, *slot);
        paged->slots[*slot].next_free = paged->first_free;
        paged->first_free = *slot;
        paged->store.bytes -= paged->backend->page_bytes(paged->pool);
    }
    *slot = SK_NO_PAGE;
}

static size_t pages_for(int32_t length) {
    return SK_CEIL_DIV((size_t)length, SK_PAGE_TOKENS);
}

static saker_status open_table(sk_store *store, const void *source, void **state,
                               saker_error *error) {
    paged_store *paged = (paged_store *)store;
    const sk_page_table *original = source;
    sk_page_table *table = calloc(1, sizeof *table);
    if (!table || (original && !SK_RESERVE(table->slots, table->capacity, original->count))) {
        free(table);
        return sk_fail_memory(error);
    }
    for (; original && table->count < original->count; table->count++) {
        int32_t slot = table->slots[table->count] = original->slots[table->count];
        if (slot != SK_NO_PAGE)
            paged->slots[slot].references++;
    }
    *state = table;
    return SAKER_OK;
}

static void cut(sk_store *store, void *state, int32_t length) {
    sk_page_table *table = state;
    while (table->count > pages_for(length))
        drop_page((paged_store *)store, &table->slots[--table->count]);
}

static void close_table(sk_store *store, void *state) {
    cut(store, state, 0);
    free(((sk_page_table *)state)->slots);
    free(state);
}

static saker_status extend(sk_store *store, void *state, int32_t length, int32_t new_length,
                           saker_error *error) {
    paged_store *paged = (paged_store *)store;
    sk_page_table *table = state;
    if (!SK_RESERVE(table->slots, table->capacity, pages_for(new_length)))
        return sk_fail_memory(error);
    if (length % SK_PAGE_TOKENS) {
        int32_t *last = &table->slots[table->count - 1], copy;
        if (paged->slots[*last].references > 1) {
            SK_TRY(take_page(paged, *last, &copy, error));
            drop_page(paged, last);
            *last = copy;
        }
    }
    for (; table->count < pages_for(new_length); table->count++)
        SK_TRY(take_page(paged, SK_NO_PAGE, &table->slots[table->count], error));
    return SAKER_OK;
}

/* Walks back until the window is whole. */
static int32_t resume_point(const void *state, const sk_timeline *timeline, int32_t length) {
    const sk_page_table *table = state;
    for (size_t page = pages_for(length);
         page > (size_t)sk_window_start(timeline, length) / SK_PAGE_TOKENS;)
        if (table->slots[--page] == SK_NO_PAGE)
            length = (int32_t)page * SK_PAGE_TOKENS;
    return length;
}

static void release(sk_store *store, void *state, const sk_timeline *timeline, int32_t floor) {
    sk_page_table *table = state;
    size_t page = (size_t)sk_window_start(timeline, floor) / SK_PAGE_TOKENS;
    while (page > pages_for(timeline->sinks) && table->slots[page - 1] != SK_NO_PAGE)
        drop_page((paged_store *)store, &table->slots[--page]);
}

static void destroy(sk_store *store) {
    paged_store *paged = (paged_store *)store;
    paged->backend->pool_destroy(paged->pool);
    free(paged->slots);
    free(paged);
}

static const sk_store_ops paged_ops = {
    .destroy = destroy,
    .open = open_table,
    .close = close_table,
    .extend = extend,
    .resume_point = resume_point,
    .cut = cut,
    .release = release,
};

saker_status sk_paged_store_create(sk_backend *backend, sk_kv_shape shape, sk_store **store,
                                   sk_kv_pool **pool, saker_error *error) {
    SK_TRY(backend->ops->pool_create(backend, shape, pool, error));
    paged_store *paged = calloc(1, sizeof *paged);
    if (!paged) {
        backend->ops->pool_destroy(*pool);
        return sk_fail_memory(error);
    }
    paged->store.ops = &paged_ops;
    paged->store.bytes_per_token = backend->ops->page_bytes(*pool) / SK_PAGE_TOKENS;
    paged->backend = backend->ops;
    paged->pool = *pool;
    paged->first_free = SK_NO_PAGE;
    *store = &paged->store;
    return SAKER_OK;
}
