/* Chooses the expert of a conversation, by a decision about each of its user's messages. */
#ifndef SERVER_EXPERTS_ROUTER_H
#define SERVER_EXPERTS_ROUTER_H

#include "server/decide/queue.h"
#include "server/experts/file.h"
#include "server/http.h"

typedef enum route_kind {
    ROUTE_NAMED,   /* by the request */
    ROUTE_ROUTED,  /* the router was sure enough */
    ROUTE_KEPT,    /* from the conversation's last turn */
    ROUTE_DEFAULT, /* the router was unsure, or failed */
    ROUTE_KINDS,
} route_kind;

extern const char *const route_kind_names[ROUTE_KINDS];

typedef struct expert_route {
    size_t expert;
    route_kind kind;
    double probability; /* that the router gives this expert for the last message; or NaN */
    double seconds;     /* spent on routing, waiting included */
} expert_route;

/* Starts as {0}. Any number of threads may use it. */
typedef struct expert_router {
    const experts_file *file;
    saker_profile *profile; /* or else `schema` */
    saker_schema *schema;
    const saker_field *field; /* its choices may be in another order than the file's experts */
    saker_decider *decider;   /* NULL if there is only one expert */
    decide_queue queue;
    _Atomic uint64_t *memories; /* see router.c */
    void (*on_failure)(void *user, const char *message);
    void *user;
} expert_router;

/* Borrows the file and the model, and runs the schema's part of the prompt. Close the router even
 * if this fails. */
saker_status router_open(expert_router *router, const experts_file *file, saker_model *model,
                         const saker_scheduler_info *limits, saker_error *error);
void router_close(expert_router *router);

/* `messages` are in OpenAI's form. It leaves a fault only if the request cannot go on at all. */
expert_route router_choose(expert_router *router, http_exchange *exchange, json_object *messages);

/* Notes who answers these messages, for the conversation's next turn. */
void router_remember(expert_router *router, json_object *messages, expert_route route);

#endif
