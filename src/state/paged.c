/* The bookkeeping of paged keys and values. The pages themselves are the back end's. */
#include <stdlib.h>

#include "state/store.h"

enum { MARKS = 2 };

typedef struct slot_use {
    size_t references;
    int32_t next_free; /* while there are none */
    uint64_t census;   /* the last that counted it */
} slot_use;

typedef struct paged_store {
    sk_store store;
    const sk_backend_ops *backend;
    sk_kv_pool *pool;
    size_t page_bytes;
    int32_t reach;
    slot_use *slots; /* [slot_count] */
    size_t slot_count, slot_capacity;
    int32_t first_free;
} paged_store;

typedef struct paged_state {
    sk_page_table table; /* first, since the back end takes a state for it */
    int32_t reach;
    int32_t marks[MARKS]; /* the earliest and the latest, or zeros */
} paged_state;

/* The first page that a row at `position` reads, but for the sinks. */
static size_t first_page_read(const paged_state *state, const sk_timeline *timeline,
                              int32_t position) {
    return (size_t)sk_reach_start(timeline, state->reach, position) / SK_PAGE_TOKENS;
}

static saker_status take_page(paged_store *paged, int32_t source, int32_t *slot,
                              saker_error *error) {
    if (paged->first_free == SK_NO_PAGE) {
        if (!SK_RESERVE(paged->slots, paged->slot_capacity, paged->slot_count + 1))
            return sk_fail_memory(error);
        paged->slots[paged->slot_count] = (slot_use){.next_free = SK_NO_PAGE};
        paged->first_free = (int32_t)paged->slot_count++;
    }
    SK_TRY(paged->backend->page_create(paged->pool, paged->first_free, source, error));
    *slot = paged->first_free;
    paged->first_free = paged->slots[*slot].next_free;
    paged->slots[*slot].references = 1;
    paged->store.bytes += paged->page_bytes;
    return SAKER_OK;
}

static void drop_page(paged_store *paged, int32_t *slot) {
    if (*slot != SK_NO_PAGE && --paged->slots[*slot].references == 0) {
        paged->backend->page_destroy(paged->pool, *slot);
        paged->slots[*slot].next_free = paged->first_free;
        paged->first_free = *slot;
        paged->store.bytes -= paged->page_bytes;
    }
    *slot = SK_NO_PAGE;
}

static saker_status open_table(sk_store *store, const void *source, void **state,
                               saker_error *error) {
    paged_store *paged = (paged_store *)store;
    const paged_state empty = {.reach = paged->reach}, *original = source ? source : &empty;
    paged_state *opened = malloc(sizeof *opened);
    if (!opened)
        return sk_fail_memory(error);
    *opened = *original;
    sk_page_table *table = &opened->table;
    *table = (sk_page_table){0};
    if (!SK_RESERVE(table->slots, table->capacity, original->table.count)) {
        free(opened);
        return sk_fail_memory(error);
    }
    for (; table->count < original->table.count; table->count++) {
        int32_t slot = table->slots[table->count] = original->table.slots[table->count];
        if (slot != SK_NO_PAGE)
            paged->slots[slot].references++;
    }
    *state = opened;
    return SAKER_OK;
}

static void cut(sk_store *store, void *state, int32_t length) {
    sk_page_table *table = state;
    while (table->count > sk_page_count(length))
        drop_page((paged_store *)store, &table->slots[--table->count]);
}

static void close_table(sk_store *store, void *state) {
    cut(store, state, 0);
    free(((sk_page_table *)state)->slots);
    free(state);
}

static bool ends_in_shared_page(const paged_store *paged, const sk_page_table *table,
                                int32_t length) {
    return length % SK_PAGE_TOKENS && paged->slots[table->slots[table->count - 1]].references > 1;
}

static saker_status extend(sk_store *store, void *state, int32_t length, int32_t new_length,
                           saker_error *error) {
    paged_store *paged = (paged_store *)store;
    sk_page_table *table = state;
    if (!SK_RESERVE(table->slots, table->capacity, sk_page_count(new_length)))
        return sk_fail_memory(error);
    if (ends_in_shared_page(paged, table, length)) {
        int32_t *last = &table->slots[table->count - 1], copy;
        SK_TRY(take_page(paged, *last, &copy, error));
        drop_page(paged, last);
        *last = copy;
    }
    for (; table->count < sk_page_count(new_length); table->count++)
        SK_TRY(take_page(paged, SK_NO_PAGE, &table->slots[table->count], error));
    return SAKER_OK;
}

/* Walks back until the window is whole. Only damaged saved state can lack its sinks. */
static int32_t resume_point(const void *state, const sk_timeline *timeline, int32_t length) {
    const sk_page_table *table = state;
    int32_t sinks = timeline->window ? timeline->sinks : 0;
    for (int32_t start = 0; start < SK_MIN(length, sinks); start += SK_PAGE_TOKENS)
        if (table->slots[start / SK_PAGE_TOKENS] == SK_NO_PAGE)
            length = start;
    for (size_t page = sk_page_count(length); page > first_page_read(state, timeline, length);)
        if (table->slots[--page] == SK_NO_PAGE)
            length = (int32_t)page * SK_PAGE_TOKENS;
    return length;
}

static void mark(void *state, int32_t length) {
    int32_t *marks = ((paged_state *)state)->marks;
    marks[0] = marks[0] ? SK_MIN(marks[0], length) : length;
    marks[1] = length;
}

static bool serves_a_mark(const paged_state *state, const sk_timeline *timeline, size_t page) {
    for (size_t i = 0; i < SK_COUNT(state->marks); i++)
        if (page < sk_page_count(state->marks[i]) &&
            page >= first_page_read(state, timeline, SK_MAX(state->marks[i] - SK_REWIND_REACH, 0)))
            return true;
    return false;
}

/* A rotating window is there to bound memory, so it keeps nothing for marks, and has no gaps. */
static void release(sk_store *store, void *state, const sk_timeline *timeline, int32_t floor) {
    sk_page_table *table = state;
    for (size_t page = first_page_read(state, timeline, floor);
         page-- > sk_page_count(timeline->sinks);) {
        if (timeline->window && table->slots[page] == SK_NO_PAGE)
            break;
        if (timeline->window || !serves_a_mark(state, timeline, page))
            drop_page((paged_store *)store, &table->slots[page]);
    }
}

/* What the floor reads, and each mark. Any of those may begin within a page. */
static size_t most_pages_kept(size_t reach) {
    return (1 + MARKS) * (sk_page_count(reach + SK_REWIND_REACH) + 1);
}

static size_t growth(const sk_store *store, const void *state, int32_t length, int32_t new_length) {
    const paged_store *paged = (const paged_store *)store;
    size_t pages = sk_page_count(new_length) - sk_page_count(length);
    return (pages + ends_in_shared_page(paged, state, length)) * paged->page_bytes;
}

static size_t count_bytes(sk_store *store, const void *state, uint64_t census) {
    paged_store *paged = (paged_store *)store;
    const sk_page_table *table = state;
    size_t pages = 0;
    for (size_t page = 0; page < table->count; page++) {
        if (table->slots[page] == SK_NO_PAGE)
            continue;
        slot_use *use = &paged->slots[table->slots[page]];
        pages += use->census != census;
        use->census = census;
    }
    return pages * paged->page_bytes;
}

static size_t saved_size(const sk_store *store, const void *state, size_t page) {
    const sk_page_table *table = state;
    return table->slots[page] == SK_NO_PAGE ? 0 : ((const paged_store *)store)->page_bytes;
}

static void save(const sk_store *store, const void *state, size_t page, void *bytes) {
    const paged_store *paged = (const paged_store *)store;
    paged->backend->page_export(paged->pool, ((const sk_page_table *)state)->slots[page], bytes);
}

static saker_status load(sk_store *store, void *state, size_t page, sk_bytes bytes,
                         saker_error *error) {
    paged_store *paged = (paged_store *)store;
    sk_page_table *table = state;
    cut(store, state, (int32_t)(page * SK_PAGE_TOKENS));
    if (bytes.size && bytes.size != paged->page_bytes)
        return sk_fail(error, SAKER_ERROR_FORMAT, "a saved page has %zu bytes, not %zu", bytes.size,
                       paged->page_bytes);
    if (!SK_RESERVE(table->slots, table->capacity, page + 1))
        return sk_fail_memory(error);
    int32_t slot = SK_NO_PAGE;
    if (bytes.size) {
        SK_TRY(take_page(paged, SK_NO_PAGE, &slot, error));
        paged->backend->page_import(paged->pool, slot, bytes.data);
    }
    table->slots[table->count++] = slot;
    return SAKER_OK;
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
    .mark = mark,
    .growth = growth,
    .count_bytes = count_bytes,
    .saved_size = saved_size,
    .save = save,
    .load = load,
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
    paged->page_bytes = backend->ops->page_bytes(*pool);
    paged->store.format = backend->ops->page_format(*pool);
    paged->store.bytes_per_token = paged->page_bytes / SK_PAGE_TOKENS;
    paged->store.pages_behind_floor = shape.reach ? most_pages_kept((size_t)shape.reach) : 0;
    paged->backend = backend->ops;
    paged->pool = *pool;
    paged->reach = shape.reach;
    paged->first_free = SK_NO_PAGE;
    *store = &paged->store;
    return SAKER_OK;
}
