#include "state/ledger.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Over the first `length` positions. Shared, and but for `marked` fixed once its step is committed.
 */
typedef struct sums {
    size_t references;
    uint64_t census;
    /* From here on it is saved. */
    int32_t length;
    int32_t marked; /* it is at a mark, or within reach before one */
    double fidelity;
    float states[]; /* [2][width]: predicted, true */
} sums;

struct sk_ledger {
    uint64_t predictor; /* whose sums these are */
    sums **items;       /* [count], by rising length */
    size_t count, capacity;
    size_t pending;   /* the last so many hold just their own position's states */
    int32_t marks[2]; /* the latest two, which may be yet to come; or zeros */
    sk_skipped skipped;
};

typedef struct ledger_store {
    sk_store store;
    size_t width;
} ledger_store;

static size_t width_of(const sk_store *store) {
    return ((const ledger_store *)store)->width;
}

static size_t item_bytes(const sk_store *store) {
    return sizeof(sums) + 2 * width_of(store) * sizeof(float);
}

static sums *append(sk_store *store, sk_ledger *state) {
    sums *item = sk_reserve(&state->items, &state->capacity, state->count + 1, sizeof(sums *))
                     ? malloc(item_bytes(store))
                     : NULL;
    if (item) {
        *item = (sums){.references = 1};
        state->items[state->count++] = item;
        store->bytes += item_bytes(store);
    }
    return item;
}

static void drop(sk_store *store, sums *item) {
    if (--item->references)
        return;
    store->bytes -= item_bytes(store);
    free(item);
}

/* How many of the items are no longer than `length`. */
static size_t count_up_to(const sk_ledger *state, int64_t length) {
    size_t low = 0, high = state->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (state->items[middle]->length <= length)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void drop_after(sk_store *store, sk_ledger *state, int32_t length) {
    for (size_t kept = count_up_to(state, length); state->count > kept;)
        drop(store, state->items[--state->count]);
    state->pending = 0;
}

static void cut(sk_store *store, void *state, int32_t length) {
    drop_after(store, state, length);
    if (length == 0)
        *sk_ledger_skipped(state) = (sk_skipped){0};
}

static saker_status open_ledger(sk_store *store, const void *source, void **opened,
                                saker_error *error) {
    (void)store;
    const sk_ledger empty = {0}, *original = source ? source : &empty;
    sk_ledger *state = malloc(sizeof *state);
    sums **items = original->count ? malloc(original->count * sizeof(sums *)) : NULL;
    if (!state || (original->count && !items)) {
        free(state);
        free(items);
        return sk_fail_memory(error);
    }
    *state = *original;
    state->items = items;
    state->capacity = state->count;
    for (size_t i = 0; i < state->count; i++)
        (items[i] = original->items[i])->references++;
    *opened = state;
    return SAKER_OK;
}

static void close_ledger(sk_store *store, void *state) {
    cut(store, state, 0);
    free(((sk_ledger *)state)->items);
    free(state);
}

/* Only the rows know whether they are measured: see sk_ledger_add. */
static saker_status extend(sk_store *store, void *state, int32_t length, int32_t new_length,
                           saker_error *error) {
    (void)store, (void)state, (void)length, (void)new_length, (void)error;
    return SAKER_OK;
}

static bool is_near(const sums *item, int32_t mark) {
    return item->length <= mark && item->length >= mark - SK_REWIND_REACH;
}

float *sk_ledger_add(sk_store *store, sk_ledger *state, uint64_t predictor, int32_t position) {
    sums *item = append(store, state);
    if (!item)
        return NULL;
    item->length = position + 1;
    item->marked = is_near(item, state->marks[0]) || is_near(item, state->marks[1]);
    state->predictor = predictor;
    state->pending++;
    return item->states;
}

typedef struct products {
    double both, predicted, true_one;
} products;

static products multiply(const float *states, size_t width) {
    products sum = {0};
    for (size_t i = 0; i < width; i++) {
        double predicted = states[i], true_one = states[width + i];
        sum.both += predicted * true_one;
        sum.predicted += predicted * predicted;
        sum.true_one += true_one * true_one;
    }
    return sum;
}

static double ratio(double numerator, double denominator) {
    return denominator == 0 ? 0 : numerator / denominator;
}

static void commit(sk_store *store, void *ledger) {
    sk_ledger *state = ledger;
    for (; state->pending; state->pending--) {
        size_t index = state->count - state->pending;
        sums *item = state->items[index];
        products own = multiply(item->states, width_of(store));
        item->fidelity = ratio(2 * own.both, own.predicted + own.true_one);
        if (index == 0)
            continue;
        const sums *before = state->items[index - 1];
        item->fidelity += before->fidelity;
        for (size_t i = 0; i < 2 * width_of(store); i++)
            item->states[i] += before->states[i];
    }
}

int32_t sk_ledger_reach(const sk_ledger *state, uint64_t predictor, int32_t length) {
    size_t count = state->predictor == predictor ? count_up_to(state, length) : 0;
    return count ? state->items[count - 1]->length : 0;
}

sk_similarity sk_ledger_read(const sk_store *store, const sk_ledger *state, int32_t length) {
    const sums *item = state->items[count_up_to(state, length) - 1];
    products mean = multiply(item->states, width_of(store));
    return (sk_similarity){ratio(mean.both, sqrt(mean.predicted * mean.true_one)),
                           item->fidelity / length};
}

sk_skipped *sk_ledger_skipped(sk_ledger *state) {
    return &state->skipped;
}

static int32_t resume_point(const void *state, const sk_timeline *timeline, int32_t length) {
    (void)state, (void)timeline;
    return length;
}

static void mark(void *ledger, int32_t length) {
    sk_ledger *state = ledger;
    if (length != state->marks[0])
        state->marks[1] = state->marks[0];
    state->marks[0] = length;
    for (size_t i = count_up_to(state, length); i-- && is_near(state->items[i], length);)
        state->items[i]->marked = true;
}

/* Behind a rotating window there is nothing to rewind to. */
static void release(sk_store *store, void *ledger, const sk_timeline *timeline, int32_t floor) {
    sk_ledger *state = ledger;
    size_t kept = 0;
    for (size_t i = 0; i < state->count; i++) {
        sums *item = state->items[i];
        bool is_landmark = item->marked || item->length % SK_PAGE_TOKENS == 0;
        if (item->length >= (is_landmark ? sk_window_start(timeline, floor) : floor))
            state->items[kept++] = item;
        else
            drop(store, item);
    }
    state->count = kept;
}

static size_t growth(const sk_store *store, const void *ledger, int32_t length,
                     int32_t new_length) {
    enum { UNRELEASED = 8 * SK_PAGE_TOKENS }; /* what the floor trails by, and a step */
    const sk_ledger *state = ledger;
    size_t added = (size_t)(new_length - length);
    if (!state->count || state->items[state->count - 1]->length < length)
        return 0;
    return SK_MIN(added, UNRELEASED + added / SK_PAGE_TOKENS) * item_bytes(store);
}

static size_t count_bytes(sk_store *store, const void *ledger, uint64_t census) {
    const sk_ledger *state = ledger;
    size_t count = 0;
    for (size_t i = 0; i < state->count; i++) {
        count += state->items[i]->census != census;
        state->items[i]->census = census;
    }
    return count * item_bytes(store);
}

/* Saving. A page is the predictor's identity, and then the sums that end in it. */

static size_t saved_item_bytes(const sk_store *store) {
    return item_bytes(store) - offsetof(sums, length);
}

static size_t first_of_page(const sk_ledger *state, size_t page) {
    return count_up_to(state, (int64_t)page * SK_PAGE_TOKENS);
}

static size_t saved_size(const sk_store *store, const void *state, size_t page) {
    size_t count = first_of_page(state, page + 1) - first_of_page(state, page);
    return count ? sizeof(uint64_t) + count * saved_item_bytes(store) : 0;
}

static void save(const sk_store *store, const void *ledger, size_t page, void *bytes) {
    const sk_ledger *state = ledger;
    char *next = (char *)memcpy(bytes, &state->predictor, sizeof(uint64_t)) + sizeof(uint64_t);
    for (size_t i = first_of_page(state, page); i < first_of_page(state, page + 1); i++) {
        memcpy(next, (const char *)state->items[i] + offsetof(sums, length),
               saved_item_bytes(store));
        next += saved_item_bytes(store);
    }
}

/* Records share pages, so those before may hold another predictor's sums. */
static saker_status load(sk_store *store, void *ledger, size_t page, sk_bytes bytes,
                         saker_error *error) {
    sk_ledger *state = ledger;
    int32_t length = (int32_t)page * SK_PAGE_TOKENS, end = length + SK_PAGE_TOKENS;
    drop_after(store, state, length);
    if (!bytes.size)
        return SAKER_OK;
    uint64_t predictor;
    if (bytes.size % saved_item_bytes(store) != sizeof predictor)
        return sk_fail(error, SAKER_ERROR_FORMAT, "a saved page's %zu bytes are no whole sums",
                       bytes.size);
    memcpy(&predictor, bytes.data, sizeof predictor);
    if (predictor != state->predictor)
        drop_after(store, state, 0);
    state->predictor = predictor;
    for (size_t at = sizeof predictor; at < bytes.size; at += saved_item_bytes(store)) {
        int32_t before = length;
        memcpy(&length, bytes.data + at, sizeof length);
        if (length <= before || length > end)
            return sk_fail(error, SAKER_ERROR_FORMAT, "a saved page's sums are out of order");
        sums *item = append(store, state);
        if (!item)
            return sk_fail_memory(error);
        memcpy((char *)item + offsetof(sums, length), bytes.data + at, saved_item_bytes(store));
    }
    return SAKER_OK;
}

static void destroy(sk_store *store) {
    free(store);
}

static const sk_store_ops ledger_ops = {
    .destroy = destroy,
    .open = open_ledger,
    .close = close_ledger,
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

saker_status sk_ledger_store_create(size_t width, sk_store **store, saker_error *error) {
    ledger_store *self = calloc(1, sizeof *self);
    if (!self)
        return sk_fail_memory(error);
    self->store.ops = &ledger_ops;
    self->width = width;
    *store = &self->store;
    return SAKER_OK;
}
