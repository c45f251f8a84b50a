#include "server/decide/batch.h"

#include <stdatomic.h>

#include "server/clock.h"

typedef enum rider_state { RIDER_WAITING, RIDER_TAKEN, RIDER_DONE } rider_state;

typedef struct batch_rider {
    saker_text text;
    const saker_decide_options *options;
    saker_decision *decision;
    size_t batch_size;
    saker_error error;
    rider_state state;
    atomic_bool wants_to_stop;
    TAILQ_ENTRY(batch_rider) link;
} batch_rider;

typedef struct batch {
    batch_rider *riders[BATCH_MAX_TEXTS]; /* the first is of the thread that decides */
    size_t count;
} batch;

void batch_open(batch_line *line) {
    *line = (batch_line){.lock = PTHREAD_MUTEX_INITIALIZER, .moved = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&line->waiting);
}

void batch_close(batch_line *line) {
    pthread_cond_destroy(&line->moved);
    pthread_mutex_destroy(&line->lock);
}

static bool ask_alike(const saker_decide_options *a, const saker_decide_options *b) {
    return a->temperature == b->temperature && a->error_rate == b->error_rate &&
           a->expand_all == b->expand_all && a->best_only == b->best_only &&
           a->valid_mass == b->valid_mass && a->remove_bias == b->remove_bias &&
           a->keep_bias == b->keep_bias;
}

static void poll_own(batch_rider *rider) {
    rider->wants_to_stop = rider->options->cancel(rider->options->user);
}

static bool all_want_to_stop(void *user) {
    const batch *self = user;
    poll_own(self->riders[0]);
    for (size_t i = 0; i < self->count; i++)
        if (!self->riders[i]->wants_to_stop)
            return false;
    return true;
}

/* Takes the first in line, and those that ask as it does. */
static batch gather(batch_line *line) {
    batch taken = {0};
    batch_rider *first = TAILQ_FIRST(&line->waiting);
    for (batch_rider *each = first, *next; each && taken.count < BATCH_MAX_TEXTS; each = next) {
        next = TAILQ_NEXT(each, link);
        if (!ask_alike(first->options, each->options))
            continue;
        TAILQ_REMOVE(&line->waiting, each, link);
        each->state = RIDER_TAKEN;
        taken.riders[taken.count++] = each;
    }
    return taken;
}

static void run(batch *self, saker_decider *decider, saker_decide_options options) {
    saker_text texts[BATCH_MAX_TEXTS] = {0};
    saker_decision *decisions[BATCH_MAX_TEXTS];
    saker_error errors[BATCH_MAX_TEXTS], error;
    for (size_t i = 0; i < self->count; i++)
        texts[i] = self->riders[i]->text;
    options.cancel = all_want_to_stop;
    options.user = self;
    saker_status status =
        saker_decide_batch(decider, texts, self->count, &options, decisions, errors, &error);
    for (size_t i = 0; i < self->count; i++) {
        self->riders[i]->decision = decisions[i];
        self->riders[i]->batch_size = self->count;
        self->riders[i]->error = status == SAKER_OK ? errors[i] : error;
    }
}

/* Comes and returns with the lock held. */
static void lead(batch_line *line, saker_decider *decider, const saker_decide_options *options) {
    batch taken = gather(line);
    line->is_busy = true;
    pthread_mutex_unlock(&line->lock);
    run(&taken, decider, *options);
    pthread_mutex_lock(&line->lock);
    line->is_busy = false;
    for (size_t i = 0; i < taken.count; i++)
        taken.riders[i]->state = RIDER_DONE;
    pthread_cond_broadcast(&line->moved);
}

saker_status batch_decide(batch_line *line, saker_decider *decider, saker_text text,
                          const saker_decide_options *options, saker_decision **decision,
                          size_t *batch_size, saker_error *error) {
    batch_rider self = {
        .text = text, .options = options, .error = {SAKER_ERROR_CANCELLED, "cancelled"}};
    pthread_mutex_lock(&line->lock);
    TAILQ_INSERT_TAIL(&line->waiting, &self, link);
    while (self.state != RIDER_DONE) {
        if (self.state == RIDER_WAITING && self.wants_to_stop) {
            TAILQ_REMOVE(&line->waiting, &self, link);
            pthread_cond_broadcast(&line->moved);
            break;
        }
        if (!line->is_busy && TAILQ_FIRST(&line->waiting) == &self) {
            lead(line, decider, options);
        } else {
            server_wait_a_moment(&line->moved, &line->lock);
            poll_own(&self);
        }
    }
    pthread_mutex_unlock(&line->lock);
    *decision = self.decision;
    *batch_size = self.batch_size;
    *error = self.error;
    return error->status;
}
