/* What all requests share: the model, its scheduler and the counters. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include <stdatomic.h>

#include "server/connections.h"
#include "server/http.h"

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

    connection_list connections;
    atomic_size_t requests;     /* under way */
    atomic_size_t responses[6]; /* by the first digit of their status */
};

/* Makes the scheduler, runs a first step and goes live. */
saker_status service_start(server_service *service, saker_model *model, const char *name,
                           const saker_scheduler_options *options, saker_error *error);

#endif
