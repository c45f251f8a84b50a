/* The bookkeeping of a recurrence's logs and snapshots. The pieces themselves are the back end's,
 * and history.c says which are worth having. */
#include <stdlib.h>
#include <string.h>

#include "state/history.h"

typedef struct recurrent_store {
    sk_store store;
    const sk_recurrence_ops *backend;
    sk_piece_pool *pool;
    size_t piece_bytes[SK_PIECE_KINDS];
} recurrent_store;

static saker_status take_piece(recurrent_store *self, sk_piece_kind kind, const sk_piece *source,
                               sk_piece **piece, saker_error *error) {
    SK_TRY(self->backend->piece_create(self->pool, kind, source, piece, error));
    (*piece)->references = 1;
    self->store.bytes += self->piece_bytes[kind];
    return SAKER_OK;
}

static void drop_piece(recurrent_store *self, sk_piece **piece) {
    if (*piece && --(*piece)->references == 0) {
        self->store.bytes -= self->piece_bytes[(*piece)->kind];
        self->backend->piece_destroy(self->pool, *piece);
    }
    *piece = NULL;
}

static void remove_empty_stretches(sk_history *history) {
    size_t kept = 0;
    for (size_t i = 0; i < history->count; i++) {
        sk_stretch stretch = history->stretches[i];
        if (stretch.landmark || stretch.pieces[SK_LOG] || stretch.pieces[SK_SNAPSHOT])
            history->stretches[kept++] = stretch;
    }
    history->count = kept;
}

static saker_status open_history(sk_store *store, const void *source, void **state,
                                 saker_error *error) {
    (void)store;
    const sk_history *original = source;
    sk_history *history = calloc(1, sizeof *history);
    if (!history ||
        (original && !SK_RESERVE(history->stretches, history->capacity, original->count))) {
        free(history);
        return sk_fail_memory(error);
    }
    for (; original && history->count < original->count; history->count++) {
        sk_stretch stretch = history->stretches[history->count] =
            original->stretches[history->count];
        for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
            if (stretch.pieces[kind])
                stretch.pieces[kind]->references++;
    }
    *state = history;
    return SAKER_OK;
}

static void cut(sk_store *store, void *state, int32_t length) {
    recurrent_store *self = (recurrent_store *)store;
    sk_history *history = state;
    for (size_t i = 0; i < history->count; i++) {
        sk_stretch *stretch = &history->stretches[i];
        sk_piece **snapshot = &stretch->pieces[SK_SNAPSHOT];
        bool is_past = stretch->end - SK_STRETCH_TOKENS >= length;
        if (stretch->end > length || (*snapshot && !(*snapshot)->filled))
            drop_piece(self, snapshot);
        if (is_past)
            drop_piece(self, &stretch->pieces[SK_LOG]);
        if (is_past || (stretch->landmark == SK_WAYPOINT && !*snapshot))
            stretch->landmark = SK_NO_LANDMARK;
    }
    remove_empty_stretches(history);
}

static void close_history(sk_store *store, void *state) {
    cut(store, state, 0);
    free(((sk_history *)state)->stretches);
    free(state);
}

/* Growing */

typedef struct step_plan {
    int32_t length, new_length;
    int32_t base; /* of the snapshot that the step starts from */
} step_plan;

static step_plan plan_step(const sk_history *history, int32_t length, int32_t new_length) {
    return (step_plan){length, new_length, sk_history_base(history, length).end};
}

/* The ends of the stretches, both included, in which a step can write pieces for a reach. */
static sk_reach writable_ends(step_plan step, sk_reach reach, sk_piece_kind kind) {
    if (kind == SK_SNAPSHOT)
        return (sk_reach){SK_MAX(reach.from, step.base + 1), SK_MIN(reach.from, step.new_length)};
    return (sk_reach){SK_MAX(reach.from, sk_stretch_start(step.length)) + SK_STRETCH_TOKENS,
                      SK_ROUND_UP(SK_MIN(reach.to, step.new_length), SK_STRETCH_TOKENS)};
}

static size_t missing_bytes(const recurrent_store *self, const sk_history *history, step_plan step,
                            sk_reach reach) {
    size_t bytes = 0;
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++) {
        sk_reach ends = writable_ends(step, reach, kind);
        for (int32_t end = ends.from; end <= ends.to; end += SK_STRETCH_TOKENS)
            bytes += sk_history_piece(history, end - 1, kind) ? 0 : self->piece_bytes[kind];
    }
    return bytes;
}

static saker_status add_missing(recurrent_store *self, sk_history *history, step_plan step,
                                sk_reach reach, saker_error *error) {
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++) {
        sk_reach ends = writable_ends(step, reach, kind);
        for (int32_t end = ends.from; end <= ends.to; end += SK_STRETCH_TOKENS) {
            sk_stretch *stretch = sk_history_stretch(history, end);
            if (!stretch)
                return sk_fail_memory(error);
            if (!stretch->pieces[kind])
                SK_TRY(take_piece(self, kind, NULL, &stretch->pieces[kind], error));
        }
    }
    return SAKER_OK;
}

static bool ends_in_shared_log(const sk_history *history, int32_t length) {
    const sk_piece *log = sk_history_piece(history, length, SK_LOG);
    return log && log->references > 1;
}

static saker_status copy_last_log(recurrent_store *self, sk_history *history, int32_t length,
                                  saker_error *error) {
    sk_stretch *last = sk_history_stretch(history, sk_stretch_start(length) + SK_STRETCH_TOKENS);
    sk_piece *copy;
    SK_TRY(take_piece(self, SK_LOG, last->pieces[SK_LOG], &copy, error));
    drop_piece(self, &last->pieces[SK_LOG]);
    last->pieces[SK_LOG] = copy;
    return SAKER_OK;
}

/* From the end, since whether a piece is needed depends on those before it. */
static void drop_needless(recurrent_store *self, sk_history *history, int32_t length,
                          int32_t new_length) {
    for (size_t i = history->count; i--;) {
        sk_stretch *stretch = &history->stretches[i];
        for (sk_piece_kind kind = SK_PIECE_KINDS; kind--;)
            if (stretch->pieces[kind] &&
                !sk_history_needs(history, stretch, kind, length, new_length))
                drop_piece(self, &stretch->pieces[kind]);
    }
    remove_empty_stretches(history);
}

static saker_status extend(sk_store *store, void *state, int32_t length, int32_t new_length,
                           saker_error *error) {
    recurrent_store *self = (recurrent_store *)store;
    sk_history *history = state;
    sk_history_add_waypoints(history, length, new_length);
    drop_needless(self, history, length, new_length);
    if (ends_in_shared_log(history, length))
        SK_TRY(copy_last_log(self, history, length, error));
    step_plan step = plan_step(history, length, new_length);
    /* A stretch that is added before a landmark makes it come up again, which does no harm. */
    for (size_t i = 0; i < history->count; i++)
        if (history->stretches[i].landmark)
            SK_TRY(
                add_missing(self, history, step, sk_landmark_reach(&history->stretches[i]), error));
    return add_missing(self, history, step, sk_step_reach(length, new_length), error);
}

static void commit(sk_store *store, void *state) {
    (void)store;
    const sk_history *history = state;
    for (size_t i = 0; i < history->count; i++)
        if (history->stretches[i].pieces[SK_SNAPSHOT])
            history->stretches[i].pieces[SK_SNAPSHOT]->filled = true;
}

/* What two reaches have in common is counted twice, and what the step frees not at all. */
static size_t growth(const sk_store *store, const void *state, int32_t length, int32_t new_length) {
    const recurrent_store *self = (const recurrent_store *)store;
    const sk_history *history = state;
    step_plan step = plan_step(history, length, new_length);
    int32_t waypoints = new_length / SK_WAYPOINT_TOKENS - length / SK_WAYPOINT_TOKENS;
    size_t bytes = (size_t)SK_MIN(waypoints, SK_MAX_LANDMARKS) * self->piece_bytes[SK_SNAPSHOT];
    bytes += ends_in_shared_log(history, length) * self->piece_bytes[SK_LOG];
    for (size_t i = 0; i < history->count; i++)
        if (history->stretches[i].landmark)
            bytes += missing_bytes(self, history, step, sk_landmark_reach(&history->stretches[i]));
    return bytes + missing_bytes(self, history, step, sk_step_reach(length, new_length));
}

static int32_t resume_point(const void *state, const sk_timeline *timeline, int32_t length) {
    (void)timeline;
    return sk_history_resume_point(state, length);
}

static void mark(void *state, int32_t length) {
    sk_history_mark(state, length);
}

/* Landmarks are few, so they go only where a window frees the keys and values that they would
 * need. The next step drops their pieces. */
static void release(sk_store *store, void *state, const sk_timeline *timeline, int32_t floor) {
    (void)store;
    sk_history *history = state;
    for (size_t i = 0; sk_window_start(timeline, floor) && i < history->count; i++) {
        sk_stretch *stretch = &history->stretches[i];
        if (stretch->landmark && sk_landmark_reach(stretch).to < floor)
            stretch->landmark = SK_NO_LANDMARK;
    }
}

static size_t count_bytes(sk_store *store, const void *state, uint64_t census) {
    const recurrent_store *self = (const recurrent_store *)store;
    const sk_history *history = state;
    size_t bytes = 0;
    for (size_t i = 0; i < history->count; i++)
        for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++) {
            sk_piece *piece = history->stretches[i].pieces[kind];
            if (!piece || piece->census == census)
                continue;
            piece->census = census;
            bytes += self->piece_bytes[kind];
        }
    return bytes;
}

/* Saving. A page is its contents, and then the pieces that those name, in their order. */

enum { PAGE_STRETCHES = SK_PAGE_TOKENS / SK_STRETCH_TOKENS };

typedef struct page_contents {
    struct {
        uint8_t landmark, has[SK_PIECE_KINDS];
    } stretches[PAGE_STRETCHES];
} page_contents;

static int32_t stretch_end(size_t page, size_t index) {
    return (int32_t)(page * SK_PAGE_TOKENS + (index + 1) * SK_STRETCH_TOKENS);
}

static page_contents list_page(const sk_history *history, size_t page) {
    page_contents contents = {0};
    for (size_t i = 0; i < history->count; i++) {
        const sk_stretch *stretch = &history->stretches[i];
        size_t last = (size_t)stretch->end - 1, index = last % SK_PAGE_TOKENS / SK_STRETCH_TOKENS;
        if (last / SK_PAGE_TOKENS != page)
            continue;
        contents.stretches[index].landmark = (uint8_t)stretch->landmark;
        contents.stretches[index].has[SK_LOG] = stretch->pieces[SK_LOG] != NULL;
        contents.stretches[index].has[SK_SNAPSHOT] = !sk_history_can_spare(history, stretch);
    }
    return contents;
}

static size_t page_size(const recurrent_store *self, const page_contents *contents) {
    size_t size = 0;
    for (size_t i = 0; i < PAGE_STRETCHES; i++)
        for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
            size += contents->stretches[i].has[kind] ? self->piece_bytes[kind] : 0;
    return size ? sizeof *contents + size : 0;
}

static size_t saved_size(const sk_store *store, const void *state, size_t page) {
    page_contents contents = list_page(state, page);
    return page_size((const recurrent_store *)store, &contents);
}

static void save(const sk_store *store, const void *state, size_t page, void *bytes) {
    const recurrent_store *self = (const recurrent_store *)store;
    page_contents contents = list_page(state, page);
    char *next = (char *)memcpy(bytes, &contents, sizeof contents) + sizeof contents;
    for (size_t i = 0; i < PAGE_STRETCHES; i++)
        for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++) {
            if (!contents.stretches[i].has[kind])
                continue;
            const sk_piece *piece = sk_history_piece(state, stretch_end(page, i) - 1, kind);
            self->backend->piece_export(self->pool, piece, next);
            next += self->piece_bytes[kind];
        }
}

static saker_status load(sk_store *store, void *state, size_t page, sk_bytes bytes,
                         saker_error *error) {
    recurrent_store *self = (recurrent_store *)store;
    cut(store, state, (int32_t)(page * SK_PAGE_TOKENS));
    if (!bytes.size)
        return SAKER_OK;
    page_contents contents = {0};
    memcpy(&contents, bytes.data, SK_MIN(bytes.size, sizeof contents));
    if (bytes.size != page_size(self, &contents))
        return sk_fail(error, SAKER_ERROR_FORMAT, "a saved page has %zu bytes, not %zu", bytes.size,
                       page_size(self, &contents));
    const char *next = bytes.data + sizeof contents;
    for (size_t i = 0; i < PAGE_STRETCHES; i++) {
        sk_stretch *stretch = sk_history_stretch(state, stretch_end(page, i));
        if (!stretch)
            return sk_fail_memory(error);
        stretch->landmark = (sk_landmark)SK_MIN(contents.stretches[i].landmark, SK_MARK);
        for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++) {
            if (!contents.stretches[i].has[kind])
                continue;
            SK_TRY(take_piece(self, kind, NULL, &stretch->pieces[kind], error));
            self->backend->piece_import(self->pool, stretch->pieces[kind], next);
            stretch->pieces[kind]->filled = true;
            next += self->piece_bytes[kind];
        }
    }
    return SAKER_OK;
}

static void destroy(sk_store *store) {
    recurrent_store *self = (recurrent_store *)store;
    self->backend->pool_destroy(self->pool);
    free(self);
}

static const sk_store_ops recurrent_ops = {
    .destroy = destroy,
    .open = open_history,
    .close = close_history,
    .extend = extend,
    .commit = commit,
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

saker_status sk_recurrent_store_create(sk_backend *backend, sk_recurrence_shape shape,
                                       sk_store **store, sk_piece_pool **pool, saker_error *error) {
    const sk_recurrence_ops *ops = backend->ops->recurrence;
    SK_TRY(ops->pool_create(backend, shape, pool, error));
    recurrent_store *self = calloc(1, sizeof *self);
    if (!self) {
        ops->pool_destroy(*pool);
        return sk_fail_memory(error);
    }
    self->backend = ops;
    self->pool = *pool;
    self->store.ops = &recurrent_ops;
    self->store.format = ops->piece_format(*pool);
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
        self->piece_bytes[kind] = ops->piece_bytes(*pool, kind);
    self->store.bytes_per_stretch = self->piece_bytes[SK_SNAPSHOT] + self->piece_bytes[SK_LOG];
    self->store.bytes_per_sequence = SK_MOST_SNAPSHOTS * self->piece_bytes[SK_SNAPSHOT] +
                                     SK_MOST_LOGS * self->piece_bytes[SK_LOG];
    *store = &self->store;
    return SAKER_OK;
}
