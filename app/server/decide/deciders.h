/* The deciders of the latest schemas, which hold the state of their part of the prompt. */
#ifndef SERVER_DECIDE_DECIDERS_H
#define SERVER_DECIDE_DECIDERS_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "server/decide/batch.h"

enum { DECIDERS_MAX_COUNT = 64 };

typedef struct cached_decider {
    saker_decider *decider;
    batch_line batches;
    atomic_bool is_warm; /* set by the first user whose call succeeds */

    /* The cache's own. */
    TAILQ_ENTRY(cached_decider) link;
    saker_schema *schema;
    const saker_profile *profile;
    uint64_t bytes;
    size_t users;
    char json[];
} cached_decider;

typedef struct decider_cache {
    saker_model *model;
    int32_t max_context;
    uint64_t max_bytes; /* the latest decider, and those in use, stay even beyond it */

    pthread_mutex_t lock;
    TAILQ_HEAD(decider_list, cached_decider) entries; /* the latest first */
    atomic_size_t count;
    _Atomic uint64_t bytes;
} decider_cache;

void deciders_open(decider_cache *cache, saker_model *model, int32_t max_context,
                   uint64_t max_bytes);
void deciders_close(decider_cache *cache);

/* Finds or compiles the decider of a schema in `json`, and of `profile`, which may be NULL. */
saker_status deciders_borrow(decider_cache *cache, const char *json, const saker_profile *profile,
                             cached_decider **borrowed, saker_error *error);

/* Accepts NULL. It may wait for a step of the model. */
void deciders_return(decider_cache *cache, cached_decider *entry);

#endif
