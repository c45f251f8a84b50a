/* What all requests share: the models, the experts, the deciders and the counters. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include <stdatomic.h>

#include "server/connections.h"
#include "server/decide/deciders.h"
#include "server/decide/queue.h"
#include "server/experts/choice.h"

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
    served_model main;
    saker_skip skip;
    int32_t ngram, draft_tokens;
    int64_t seed;
    server_profiles profiles;

    expert_panel panel;
    decider_cache deciders;
    decide_queue decisions;
    atomic_size_t decided, decided_tokens, decided_cached_tokens;

    connection_list connections;
    atomic_size_t early_exits;
    _Atomic int64_t saved_layers;
    atomic_size_t requests;     /* under way */
    atomic_size_t responses[6]; /* by the first digit of their status */
};

/* Starts the main model and the panel, which is open, and goes live. */
saker_status service_start(server_service *service, const server_models *models,
                           saker_scheduler_options options, saker_error *error);

/* No request may be under way. It may have failed to start, or never have tried. */
void service_stop(server_service *service);

#endif
