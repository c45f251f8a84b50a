/* What all requests share: the model, its scheduler, the deciders and the counters. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include <stdatomic.h>

#include "server/connections.h"
#include "server/decide/deciders.h"
#include "server/decide/queue.h"
#include "server/http.h"
#include "server/server.h"

enum { SERVICE_STACK_BYTES = 8 << 20 }; /* of a thread: templates and schemas recurse */

typedef enum service_phase {
    SERVICE_LOADING,
    SERVICE_LIVE,
    SERVICE_DRAINING, /* replies under way may finish */
    SERVICE_ABORTING, /* they may not */
} service_phase;

struct server_service {
    _Atomic service_phase phase;

    /* Constant once the service is live. */
    const char *name;
    long long created; /* Unix time */
    const saker_tokenizer *tokenizer;
    saker_tokenizer_info tokenizer_info;
    int32_t vocabulary;
    saker_scheduler *scheduler;
    size_t max_context;
    size_t max_replies; /* running and waiting */
    int32_t ngram, draft_tokens;
    int64_t seed;
    server_profiles profiles;

    decider_cache deciders;
    decide_queue decisions;
    atomic_size_t decided, decided_tokens, decided_cached_tokens;

    connection_list connections;
    atomic_size_t requests;     /* under way */
    atomic_size_t responses[6]; /* by the first digit of their status */
};

/* Makes the scheduler, runs a first step and goes live. */
saker_status service_start(server_service *service, saker_model *model, const char *name,
                           const saker_scheduler_options *options, saker_error *error);

/* No request may be under way. Does nothing to a service that never started. */
void service_stop(server_service *service);

#endif
