/* The models that experts have of their own. Each is loaded when a request needs it, and to stay
 * within a budget the one that has lain unused for longest goes. */
#ifndef SERVER_EXPERTS_SHELF_H
#define SERVER_EXPERTS_SHELF_H

#include <pthread.h>

#include "server/served.h"

typedef struct shelf_slot {
    const char *path;
    uint64_t bytes; /* of its weights, its adapters and its cache */
    uint64_t cache_bytes;
    bool answers; /* for an expert, and is not the router's alone */
    bool stays;   /* it is never unloaded */

    /* Constant while the slot is borrowed. */
    saker_model *model;
    served_model served; /* started only if it answers */

    /* The shelf's own. */
    enum { SLOT_EMPTY, SLOT_READY, SLOT_LEAVING, SLOT_CHANGING } state;
    size_t users;
    uint64_t last_use;
} shelf_slot;

typedef struct model_shelf {
    /* Set before the first call. The callbacks are called by one thread at a time. */
    shelf_slot *slots; /* [count] */
    size_t count;
    uint64_t budget; /* for the slots together; each fits beside those that stay */
    saker_status (*fill)(void *user, shelf_slot *slot, saker_error *error);
    void (*empty)(void *user, shelf_slot *slot); /* also after `fill` has failed */
    void *user;

    pthread_mutex_t lock;
    pthread_cond_t moved;
    uint64_t clock;               /* how many times a slot was borrowed */
    struct shelf_waiter *waiters; /* for a slot that is not ready, in order of arrival */
    uint64_t loads;
    saker_scheduler_info past; /* the totals of the schedulers that have gone */
} model_shelf;

void shelf_open(model_shelf *shelf);
void shelf_close(model_shelf *shelf);

/* Loads the slot if need be, first waiting for the replies of any that must make room. `cancel`,
 * which may be NULL, is polled meanwhile. */
saker_status shelf_borrow(model_shelf *shelf, shelf_slot *slot, saker_cancel_fn *cancel, void *user,
                          saker_error *error);
void shelf_return(model_shelf *shelf, shelf_slot *slot);

typedef struct shelf_figures {
    uint64_t loaded, bytes, loads;
} shelf_figures;

/* Also adds the figures of all the shelf's schedulers, past and present, to `sum`. */
shelf_figures shelf_describe(model_shelf *shelf, saker_scheduler_info *sum);

#endif
