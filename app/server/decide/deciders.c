#include "server/decide/deciders.h"

#include <stdlib.h>
#include <string.h>

void deciders_open(decider_cache *cache, saker_model *model, int32_t max_context,
                   uint64_t max_bytes) {
    *cache = (decider_cache){.model = model,
                             .max_context = max_context,
                             .max_bytes = max_bytes,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&cache->entries);
}

static void free_entry(cached_decider *entry) {
    if (!entry)
        return;
    batch_close(&entry->batches);
    saker_decider_free(entry->decider);
    saker_schema_free(entry->schema);
    free(entry);
}

void deciders_close(decider_cache *cache) {
    for (cached_decider *entry = TAILQ_FIRST(&cache->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        free_entry(entry);
    }
    pthread_mutex_destroy(&cache->lock);
}

static saker_status compile(const decider_cache *cache, const char *json,
                            const saker_profile *profile, cached_decider **compiled,
                            saker_error *error) {
    size_t length = strlen(json);
    cached_decider *entry = *compiled = calloc(1, sizeof *entry + length + 1);
    if (!entry)
        return (*error = (saker_error){SAKER_ERROR_MEMORY, "out of memory"}).status;
    memcpy(entry->json, json, length + 1);
    entry->profile = profile;
    batch_open(&entry->batches);

    saker_decider_options options = {
        .size = sizeof options, .profile = profile, .max_context = cache->max_context};
    saker_status status = saker_schema_parse(json, length, &entry->schema, error);
    if (status == SAKER_OK)
        status =
            saker_decider_create(cache->model, entry->schema, &options, &entry->decider, error);
    if (status == SAKER_OK) {
        saker_decider_info info = {.size = sizeof info};
        saker_decider_describe(entry->decider, &info);
        entry->bytes = info.state_bytes + length;
    }
    return status;
}

/* Makes the entry for a key the latest. If there is none, `*spare` becomes it, unless NULL. */
static cached_decider *take(decider_cache *cache, const char *json, const saker_profile *profile,
                            cached_decider **spare) {
    pthread_mutex_lock(&cache->lock);
    cached_decider *entry = TAILQ_FIRST(&cache->entries);
    while (entry && (entry->profile != profile || strcmp(entry->json, json) != 0))
        entry = TAILQ_NEXT(entry, link);
    if (entry) {
        TAILQ_REMOVE(&cache->entries, entry, link);
    } else if (*spare) {
        entry = *spare;
        *spare = NULL;
        cache->count++;
        cache->bytes += entry->bytes;
    }
    if (entry) {
        TAILQ_INSERT_HEAD(&cache->entries, entry, link);
        entry->users++;
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

/* NULL if the cache is within its limits, or nothing can go. */
static cached_decider *remove_oldest(decider_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    cached_decider *oldest = NULL, *latest = TAILQ_FIRST(&cache->entries);
    if (cache->count > DECIDERS_MAX_COUNT || cache->bytes > cache->max_bytes)
        for (cached_decider *each = latest; (each = TAILQ_NEXT(each, link));)
            oldest = each->users ? oldest : each;
    if (oldest) {
        TAILQ_REMOVE(&cache->entries, oldest, link);
        cache->count--;
        cache->bytes -= oldest->bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    return oldest;
}

static void trim(decider_cache *cache) {
    for (cached_decider *entry; (entry = remove_oldest(cache));)
        free_entry(entry);
}

/* Compiling happens outside the lock, so another thread may get there first. */
saker_status deciders_borrow(decider_cache *cache, const char *json, const saker_profile *profile,
                             cached_decider **borrowed, saker_error *error) {
    cached_decider *spare = NULL;
    *borrowed = take(cache, json, profile, &spare);
    if (*borrowed)
        return SAKER_OK;
    saker_status status = compile(cache, json, profile, &spare, error);
    if (status == SAKER_OK)
        *borrowed = take(cache, json, profile, &spare);
    free_entry(spare);
    trim(cache);
    return status;
}

void deciders_return(decider_cache *cache, cached_decider *entry) {
    if (!entry)
        return;
    pthread_mutex_lock(&cache->lock);
    entry->users--;
    pthread_mutex_unlock(&cache->lock);
    trim(cache);
}
