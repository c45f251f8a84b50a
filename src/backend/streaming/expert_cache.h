/* The experts that are in memory, of a model whose others are on disk.
 *
 * A layer asks for the experts that it needs, and then takes them in waves: first those that are
 * here, then the others as they arrive. An expert makes room for itself at the cost of the one that
 * has been used least. Recency alone would not do: layers come round in a cycle, so a cache smaller
 * than one token's experts would never have a hit. */
#ifndef SK_BACKEND_STREAMING_EXPERT_CACHE_H
#define SK_BACKEND_STREAMING_EXPERT_CACHE_H

#include "backend/mixture.h"
#include "backend/streaming/fetcher.h"
#include "saker/memory.h"

/* Where an expert's matrices lie, in any order and with any alignment. */
typedef struct sk_expert_place {
    sk_extent matrices[SK_EXPERT_MATRICES];
} sk_expert_place;

/* The most memory that an expert of this size takes in a cache. */
size_t sk_cached_expert_bytes(size_t bytes);

/* For one step at a time. The budget must hold the largest expert; the files outlive the cache. */
saker_status sk_expert_cache_create(const sk_expert_place *places, size_t count, size_t budget,
                                    sk_expert_cache **created, saker_error *error);
void sk_expert_cache_free(sk_expert_cache *cache);

/* [count]: the rows that have chosen each expert, of which older ones count for less. */
float *sk_expert_cache_usage(sk_expert_cache *cache);

typedef struct sk_expert_request {
    const sk_mixture *mixture;
    const int32_t *needed; /* [count], in the order to read them */
    size_t count;
    const int32_t *rows; /* for each of the layer's experts */
    const sk_batch *batch;
} sk_expert_request;

/* Starts the first reads, and gives up whatever is left of the last request. */
void sk_expert_cache_request(sk_expert_cache *cache, const sk_expert_request *request);

typedef struct sk_held_expert {
    int32_t expert; /* within its layer */
    const void *data[SK_EXPERT_MATRICES];
} sk_held_expert;

/* Ends the last wave, and waits until there is another. `*count` is 0 after the last. */
saker_status sk_expert_cache_next_wave(sk_expert_cache *cache, const sk_held_expert **wave,
                                       size_t *count, saker_error *error);

/* Any thread may call this at any time. */
void sk_expert_cache_traffic(sk_expert_cache *cache, saker_expert_traffic *prefill,
                             saker_expert_traffic *decode);

#endif
