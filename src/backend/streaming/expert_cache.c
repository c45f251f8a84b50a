#include "backend/streaming/expert_cache.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/pages.h"

/* After this many more rows have gone through its layer, a use counts half. */
static const float usage_half_life = 1024;

typedef struct entry {
    sk_fetch fetch;                    /* first, so that it leads here */
    size_t starts[SK_EXPERT_MATRICES]; /* within what is fetched */
    size_t bytes; /* of its room, which starts at `fetch.into` unless that is NULL */
    bool wanted;  /* by the request, and so not to be dropped */
    bool fetched; /* for the request */
} entry;

/* The experts of a request, by their number in the layer, at one stage. */
typedef struct line {
    int32_t experts[SK_MAX_EXPERTS];
    size_t first, end;
} line;

struct sk_expert_cache {
    entry *entries; /* for each expert */
    float *usage;   /* likewise */
    /* One block, so that all of it lies on huge pages: a disk fills small ones more slowly. */
    sk_pages memory;
    char *start, *end;
    entry **present; /* [present_count]: those that have room there, by address */
    size_t present_count;
    sk_fetcher *fetcher;

    /* The request. An expert goes from `absent` through the fetcher and `ready` to `wave`. */
    const sk_mixture *mixture; /* NULL once it is over */
    line absent, ready;
    sk_held_expert wave[SK_MAX_EXPERTS];
    size_t wave_count;
    size_t fetched_count; /* of the experts that are past `absent`, and not yet past `wave` */

    pthread_mutex_t traffic_mutex;
    saker_expert_traffic prefill, decode, *traffic;
};

size_t sk_cached_expert_bytes(size_t bytes) {
    return SK_ROUND_UP(bytes, SK_DISK_BLOCK) + (size_t)SK_EXPERT_MATRICES * 2 * SK_DISK_BLOCK;
}

/* Matrices that follow one another, as in a packed file, become one extent. */
static void describe(entry *expert, const sk_expert_place *place) {
    sk_fetch *fetch = &expert->fetch;
    size_t bytes = 0;
    for (size_t i = 0; i < SK_EXPERT_MATRICES; i++) {
        sk_extent matrix = place->matrices[i];
        uint64_t start = matrix.offset / SK_DISK_BLOCK * SK_DISK_BLOCK;
        uint64_t end = SK_ROUND_UP(matrix.offset + matrix.size, SK_DISK_BLOCK);
        sk_extent *last = &fetch->extents[fetch->extent_count - (i > 0)];
        if (last->file != matrix.file || start < last->offset ||
            start > last->offset + last->size) {
            last = &fetch->extents[fetch->extent_count++];
            *last = (sk_extent){matrix.file, start, 0};
        }
        last->size = SK_MAX(last->size, end - last->offset);
        expert->starts[i] = sk_fetch_size(fetch) - last->size + (matrix.offset - last->offset);
        bytes += matrix.size;
    }
    expert->bytes = sk_cached_expert_bytes(bytes); /* the same for like experts, so no gaps form */
}

saker_status sk_expert_cache_create(const sk_expert_place *places, size_t count, size_t budget,
                                    sk_expert_cache **created, saker_error *error) {
    sk_expert_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return sk_fail_memory(error);
    pthread_mutex_init(&cache->traffic_mutex, NULL);
    cache->entries = calloc(count, sizeof *cache->entries);
    cache->usage = calloc(count, sizeof *cache->usage);
    cache->present = calloc(count, sizeof(entry *));
    for (size_t i = 0; cache->entries && i < count; i++)
        describe(&cache->entries[i], &places[i]);
    bool allocated = cache->entries && cache->usage && cache->present &&
                     sk_pages_reserve(&cache->memory, budget + SK_DISK_BLOCK);
    saker_status status = allocated
                              ? sk_fetcher_create(cache->entries->bytes, &cache->fetcher, error)
                              : sk_fail_memory(error);
    if (status != SAKER_OK) {
        sk_expert_cache_free(cache);
        return status;
    }
    cache->start = sk_disk_align(cache->memory.data);
    cache->end = cache->start + budget;
    *created = cache;
    return SAKER_OK;
}

void sk_expert_cache_free(sk_expert_cache *cache) {
    if (!cache)
        return;
    sk_fetcher_free(cache->fetcher);
    sk_pages_free(&cache->memory);
    pthread_mutex_destroy(&cache->traffic_mutex);
    free(cache->present);
    free(cache->usage);
    free(cache->entries);
    free(cache);
}

float *sk_expert_cache_usage(sk_expert_cache *cache) {
    return cache->usage;
}

static void add_traffic(sk_expert_cache *cache, saker_expert_traffic more) {
    pthread_mutex_lock(&cache->traffic_mutex);
    cache->traffic->steps += more.steps;
    cache->traffic->tokens += more.tokens;
    cache->traffic->hits += more.hits;
    cache->traffic->misses += more.misses;
    cache->traffic->read_bytes += more.read_bytes;
    cache->traffic->stall_seconds += more.stall_seconds;
    pthread_mutex_unlock(&cache->traffic_mutex);
}

void sk_expert_cache_traffic(sk_expert_cache *cache, saker_expert_traffic *prefill,
                             saker_expert_traffic *decode) {
    pthread_mutex_lock(&cache->traffic_mutex);
    *prefill = cache->prefill;
    *decode = cache->decode;
    pthread_mutex_unlock(&cache->traffic_mutex);
}

static entry *entry_of(const sk_expert_cache *cache, int32_t expert) {
    return &cache->entries[cache->mixture->first_cached + (size_t)expert];
}

/* The experts present[first, end), which with the gaps around them make up one stretch of room. */
typedef struct stretch {
    size_t first, end;
    float cost; /* of dropping them; infinite if that is impossible, or not enough */
} stretch;

static char *room_before(const sk_expert_cache *cache, size_t place) {
    const entry *before = place ? cache->present[place - 1] : NULL;
    return before ? before->fetch.into + before->bytes : cache->start;
}

static stretch measure_stretch(const sk_expert_cache *cache, size_t first, size_t bytes) {
    const char *start = room_before(cache, first);
    stretch found = {first, first, 0};
    for (; found.end < cache->present_count; found.end++) {
        const entry *next = cache->present[found.end];
        if ((size_t)(next->fetch.into - start) >= bytes)
            return found;
        found.cost += next->wanted ? INFINITY : FLT_MIN + cache->usage[next - cache->entries];
    }
    if ((size_t)(cache->end - start) < bytes)
        found.cost = INFINITY;
    return found;
}

/* Fails if there is none until a wave ends. */
static bool make_room(sk_expert_cache *cache, entry *expert) {
    stretch best = {.cost = INFINITY};
    for (size_t first = 0; first <= cache->present_count; first++) {
        stretch tried = measure_stretch(cache, first, expert->bytes);
        if (tried.cost < best.cost)
            best = tried;
    }
    if (isinf(best.cost))
        return false;
    for (size_t place = best.first; place < best.end; place++)
        cache->present[place]->fetch.into = NULL;
    size_t after = cache->present_count - best.end;
    memmove(cache->present + best.first + 1, cache->present + best.end, after * sizeof(entry *));
    cache->present[best.first] = expert;
    cache->present_count = best.first + 1 + after;
    expert->fetch.into = room_before(cache, best.first);
    return true;
}

static void start_reads(sk_expert_cache *cache) {
    line *absent = &cache->absent;
    while (absent->first < absent->end && cache->fetched_count < cache->mixture->wave_size) {
        entry *expert = entry_of(cache, absent->experts[absent->first]);
        if (!make_room(cache, expert))
            break;
        absent->first++;
        cache->fetched_count++;
        expert->fetched = true;
        sk_fetcher_start(cache->fetcher, &expert->fetch);
        add_traffic(cache, (saker_expert_traffic){.read_bytes = sk_fetch_size(&expert->fetch)});
    }
}

static void end_request(sk_expert_cache *cache) {
    while (sk_fetcher_collect(cache->fetcher, true, NULL))
        continue;
    size_t kept = 0;
    for (size_t place = 0; place < cache->present_count; place++) {
        entry *expert = cache->present[place];
        if (expert->fetch.failed)
            expert->fetch.into = NULL;
        else
            cache->present[kept++] = expert;
    }
    cache->present_count = kept;
    for (int32_t i = 0; i < cache->mixture->routing.experts; i++)
        entry_of(cache, i)->wanted = entry_of(cache, i)->fetched = false;
    cache->mixture = NULL;
}

static void count_usage(sk_expert_cache *cache, const sk_expert_request *request) {
    const sk_routing *routing = &request->mixture->routing;
    float *usage = cache->usage + request->mixture->first_cached, picks = 0;
    for (size_t i = 0; i < request->count; i++)
        picks += (float)request->rows[request->needed[i]];
    float kept = exp2f(-picks / (float)routing->chosen / usage_half_life);
    for (int32_t i = 0; i < routing->experts; i++)
        usage[i] = usage[i] * kept + (float)request->rows[i];
}

/* Most rows of a prompt want no logits, and those of a decision's tree do not stay. */
static bool is_prefill(const sk_batch *batch) {
    size_t others = 0;
    for (size_t i = 0; i < batch->count; i++)
        others += !batch->rows[i].request.logits || batch->rows[i].request.transient;
    return 2 * others > batch->count;
}

void sk_expert_cache_request(sk_expert_cache *cache, const sk_expert_request *request) {
    if (cache->mixture)
        end_request(cache);
    cache->mixture = request->mixture;
    cache->absent.first = cache->absent.end = cache->ready.first = cache->ready.end = 0;
    cache->wave_count = cache->fetched_count = 0;
    count_usage(cache, request);
    for (size_t i = 0; i < request->count; i++) {
        entry *expert = entry_of(cache, request->needed[i]);
        line *joined = expert->fetch.into ? &cache->ready : &cache->absent;
        joined->experts[joined->end++] = request->needed[i];
        expert->wanted = true;
    }
    bool starts_step = request->mixture->first_cached == 0;
    cache->traffic = is_prefill(request->batch) ? &cache->prefill : &cache->decode;
    add_traffic(cache,
                (saker_expert_traffic){starts_step, starts_step ? request->batch->count : 0,
                                       .hits = cache->ready.end, .misses = cache->absent.end});
    start_reads(cache);
}

static void end_wave(sk_expert_cache *cache) {
    for (; cache->wave_count; cache->wave_count--) {
        entry *expert = entry_of(cache, cache->wave[cache->wave_count - 1].expert);
        cache->fetched_count -= expert->fetched;
        expert->wanted = expert->fetched = false;
    }
}

/* Waits for one if none is ready. */
static saker_status collect_arrivals(sk_expert_cache *cache, saker_error *error) {
    line *ready = &cache->ready;
    for (;;) {
        bool stalls = ready->first == ready->end;
        double start = sk_seconds();
        const entry *arrived = (entry *)sk_fetcher_collect(cache->fetcher, stalls, error);
        if (!arrived)
            return SAKER_OK;
        if (stalls)
            add_traffic(cache, (saker_expert_traffic){.stall_seconds = sk_seconds() - start});
        if (arrived->fetch.failed)
            return SAKER_ERROR_IO;
        ready->experts[ready->end++] = (int32_t)(arrived - entry_of(cache, 0));
    }
}

saker_status sk_expert_cache_next_wave(sk_expert_cache *cache, const sk_held_expert **wave,
                                       size_t *count, saker_error *error) {
    end_wave(cache);
    start_reads(cache);
    saker_status status = collect_arrivals(cache, error);
    if (status != SAKER_OK) {
        end_request(cache);
        return status;
    }
    size_t most = cache->ready.end - cache->ready.first;
    if (cache->absent.first < cache->absent.end) /* half makes room, which the rest then hides */
        most = SK_CEIL_DIV(most, 2);
    while (cache->wave_count < SK_MIN(most, cache->mixture->wave_size)) {
        sk_held_expert *held = &cache->wave[cache->wave_count++];
        held->expert = cache->ready.experts[cache->ready.first++];
        const entry *expert = entry_of(cache, held->expert);
        for (size_t i = 0; i < SK_EXPERT_MATRICES; i++)
            held->data[i] = expert->fetch.into + expert->starts[i];
    }
    *wave = cache->wave;
    *count = cache->wave_count;
    if (!*count)
        cache->mixture = NULL;
    return SAKER_OK;
}
