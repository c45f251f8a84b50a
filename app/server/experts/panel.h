/* A server's experts: what each is made of, the models that they need, and the router. */
#ifndef SERVER_EXPERTS_PANEL_H
#define SERVER_EXPERTS_PANEL_H

#include "server/experts/router.h"
#include "server/experts/shelf.h"
#include "server/server.h"

typedef struct server_expert {
    const expert_entry *entry;
    shelf_slot *slot; /* NULL if it uses the main model */

    /* Each may be NULL, or shared with an earlier expert. With a slot, only while it is loaded. */
    saker_adapter *adapter;
    saker_predictor *predictor;
    bool owns_adapter, owns_predictor;

    atomic_size_t requests[ROUTE_KINDS];
} server_expert;

/* Starts as {0}, which is a panel without experts. */
typedef struct expert_panel {
    server_models models;
    server_expert *experts; /* [count] */
    size_t count;
    model_shelf shelf;
    shelf_slot *router_slot;        /* NULL if the router uses the main model */
    saker_scheduler_options limits; /* of the shelf's models */
    expert_router router;

    atomic_size_t routings, routing_failures, routing_microseconds;
} expert_panel;

/* Loads each of the shelf's models once, so that no request is the first to meet a bad file. See
 * server_prepare. Close the panel even if this or the next two fail. */
saker_status panel_open(expert_panel *panel, const server_models *models,
                        saker_scheduler_options limits, uint64_t *reserved, saker_error *error);

/* Loads what experts add to the main model. With a budget, `*cache_bytes` becomes its share. */
saker_status panel_equip(expert_panel *panel, saker_model *main, uint64_t *cache_bytes,
                         saker_error *error);

/* Readies the router, once the main model has started with these limits. */
saker_status panel_start(expert_panel *panel, const saker_scheduler_info *limits,
                         saker_error *error);

/* The main model's scheduler, which borrows adapters, must have stopped. */
void panel_close(expert_panel *panel);

#endif
