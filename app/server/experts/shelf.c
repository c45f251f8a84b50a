/* Only the first waiter changes slots, so every waiter gets its turn and no two loads compete. */
#include "server/experts/shelf.h"

#include "server/clock.h"
#include "server/fault.h"

typedef struct shelf_waiter {
    struct shelf_waiter *next;
} shelf_waiter;

void shelf_open(model_shelf *shelf) {
    pthread_mutex_init(&shelf->lock, NULL);
    pthread_cond_init(&shelf->moved, NULL);
}

void shelf_close(model_shelf *shelf) {
    for (size_t i = 0; i < shelf->count; i++)
        shelf->empty(shelf->user, &shelf->slots[i]);
    pthread_cond_destroy(&shelf->moved);
    pthread_mutex_destroy(&shelf->lock);
}

static uint64_t bytes_held(const model_shelf *shelf) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < shelf->count; i++)
        bytes += shelf->slots[i].state == SLOT_EMPTY ? 0 : shelf->slots[i].bytes;
    return bytes;
}

static bool goes_before(const shelf_slot *a, const shelf_slot *b) {
    if (!a->users != !b->users)
        return !a->users;
    if (a->state != b->state)
        return a->state == SLOT_LEAVING;
    return a->last_use < b->last_use;
}

static shelf_slot *choose_victim(const model_shelf *shelf) {
    shelf_slot *victim = NULL;
    for (shelf_slot *slot = shelf->slots; slot < shelf->slots + shelf->count; slot++)
        if (slot->state != SLOT_EMPTY && !slot->stays && (!victim || goes_before(slot, victim)))
            victim = slot;
    return victim;
}

/* These two are called with the lock, and let go of it meanwhile. */

static void unload(model_shelf *shelf, shelf_slot *slot) {
    saker_scheduler_info totals = served_figures(&slot->served);
    totals.memory_bytes = totals.memory_used = 0;
    served_add_figures(&shelf->past, &totals);
    slot->state = SLOT_CHANGING;
    pthread_mutex_unlock(&shelf->lock);
    shelf->empty(shelf->user, slot);
    pthread_mutex_lock(&shelf->lock);
    slot->state = SLOT_EMPTY;
}

static saker_status load(model_shelf *shelf, shelf_slot *slot, saker_error *error) {
    slot->state = SLOT_CHANGING;
    pthread_mutex_unlock(&shelf->lock);
    saker_status status = shelf->fill(shelf->user, slot, error);
    if (status != SAKER_OK)
        shelf->empty(shelf->user, slot);
    pthread_mutex_lock(&shelf->lock);
    slot->state = status == SAKER_OK ? SLOT_READY : SLOT_EMPTY;
    shelf->loads += status == SAKER_OK;
    return status;
}

/* One move of the first waiter. A slot that is leaving takes no new users, or it might never. */
static saker_status advance(model_shelf *shelf, shelf_slot *slot, saker_error *error) {
    shelf_slot *victim =
        bytes_held(shelf) + slot->bytes > shelf->budget ? choose_victim(shelf) : NULL;
    if (!victim)
        return load(shelf, slot, error);
    if (victim->users) {
        victim->state = SLOT_LEAVING;
        server_wait_a_moment(&shelf->moved, &shelf->lock);
    } else {
        unload(shelf, victim);
    }
    return SAKER_OK;
}

static shelf_waiter **place_of(model_shelf *shelf, const shelf_waiter *waiter) {
    shelf_waiter **place = &shelf->waiters;
    while (*place != waiter)
        place = &(*place)->next;
    return place;
}

static saker_status await(model_shelf *shelf, shelf_slot *slot, saker_cancel_fn *cancel, void *user,
                          saker_error *error) {
    shelf_waiter self = {0};
    *place_of(shelf, NULL) = &self;
    saker_status status = SAKER_OK;
    while (status == SAKER_OK && slot->state != SLOT_READY) {
        if (cancel && cancel(user))
            status = fault_error(error, SAKER_ERROR_CANCELLED, "cancelled");
        else if (shelf->waiters == &self)
            status = advance(shelf, slot, error);
        else
            server_wait_a_moment(&shelf->moved, &shelf->lock);
    }
    for (size_t i = 0; shelf->waiters == &self && i < shelf->count; i++)
        if (shelf->slots[i].state == SLOT_LEAVING)
            shelf->slots[i].state = SLOT_READY;
    *place_of(shelf, &self) = self.next;
    pthread_cond_broadcast(&shelf->moved);
    return status;
}

saker_status shelf_borrow(model_shelf *shelf, shelf_slot *slot, saker_cancel_fn *cancel, void *user,
                          saker_error *error) {
    pthread_mutex_lock(&shelf->lock);
    saker_status status =
        slot->state == SLOT_READY ? SAKER_OK : await(shelf, slot, cancel, user, error);
    if (status == SAKER_OK) {
        slot->users++;
        slot->last_use = ++shelf->clock;
    }
    pthread_mutex_unlock(&shelf->lock);
    return status;
}

void shelf_return(model_shelf *shelf, shelf_slot *slot) {
    pthread_mutex_lock(&shelf->lock);
    slot->users--;
    pthread_cond_broadcast(&shelf->moved);
    pthread_mutex_unlock(&shelf->lock);
}

shelf_figures shelf_describe(model_shelf *shelf, saker_scheduler_info *sum) {
    pthread_mutex_lock(&shelf->lock);
    shelf_figures figures = {.bytes = bytes_held(shelf), .loads = shelf->loads};
    served_add_figures(sum, &shelf->past);
    for (const shelf_slot *slot = shelf->slots; slot < shelf->slots + shelf->count; slot++) {
        bool is_loaded = slot->state == SLOT_READY || slot->state == SLOT_LEAVING;
        figures.loaded += is_loaded;
        if (is_loaded && slot->served.scheduler) {
            saker_scheduler_info its = served_figures(&slot->served);
            served_add_figures(sum, &its);
        }
    }
    pthread_mutex_unlock(&shelf->lock);
    return figures;
}
