/* What the files of the scheduler share. scheduler.c is the door between threads; all else runs on
 * the scheduler's own. */
#ifndef SK_ENGINE_SCHEDULE_INTERNAL_H
#define SK_ENGINE_SCHEDULE_INTERNAL_H

#include "engine/generator.h"
#include "engine/schedule/cache.h"
#include "engine/schedule/policy.h"

struct saker_request {
    saker_scheduler *scheduler;
    sk_generator *generator;
    const sk_adapter *adapter; /* or NULL */
    void (*on_end)(void *user);
    size_t prompt_count;
    size_t most_tokens; /* that its sequence will hold */
    atomic_bool cancelled;

    /* Under the scheduler's mutex. */
    saker_request *next_arrival;
    bool ended;

    /* The scheduler's thread alone uses these, until the request has ended. */
    saker_sequence *sequence; /* NULL while it waits */
    bool restoring;           /* the sequence is being read from the state folder */
    bool awaits_memory;
    size_t overtaken, promised; /* as in sk_applicant */
    size_t awaited_length;      /* another request starts once the sequence is this long; or 0 */
    size_t next_length;         /* of the sequence, after the planned step or when it is restored */
    size_t first_row, row_count;
    saker_error error; /* its status is SAKER_OK unless the request has failed */
};

/* The requests that have not ended, and what it takes to run them. */
typedef struct sk_queue {
    saker_model *model;
    saker_scheduler_options options; /* with the defaults filled in */
    sk_prefix_cache cache;

    saker_request **requests; /* [count], running and waiting ones, in order of arrival */
    size_t count;
    saker_request **running; /* [running_count], in the same order */
    size_t running_count;

    /* Scratch. */
    saker_sequence **sequences; /* [max_running] */
    sk_demand *demands;         /* [max_running] */
    size_t prompt_rows;
    saker_row *rows; /* [prompt_rows + max_running x SK_STREAM_ROWS] */

    saker_scheduler_info totals;
} sk_queue;

/* What a sequence may usefully hold for a request. */
static inline sk_prefix sk_request_prefix(const saker_request *request) {
    saker_token_span span = sk_generator_reusable(request->generator);
    return (sk_prefix){span.tokens, span.count, sk_adapter_identity(request->adapter)};
}

/* Where a running request's rows go, which for a lossy reply is not its own sequence. */
static inline saker_sequence *sk_request_sequence(const saker_request *request) {
    return request->restoring ? request->sequence : sk_generator_sequence(request->generator);
}

/* The length that a request's sequence must reach to give its next token. */
static inline size_t sk_request_goal(const saker_request *request) {
    size_t reusable = sk_generator_reusable(request->generator).count;
    return SK_MAX(request->prompt_count, reusable + 1);
}

/* limits.c */

saker_status sk_settle_limits(const saker_model *model, saker_scheduler_options *options,
                              saker_error *error);

/* admit.c */

/* Gives sequences to the waiting requests that may start. */
void sk_queue_admit(sk_queue *queue);

/* Hands a request's sequence, if it has one, to the cache. */
void sk_queue_release(sk_queue *queue, saker_request *request);

/* advance.c */

/* Whether the request is to end. Polls its `cancel`. */
bool sk_request_is_cancelled(saker_request *request);

/* Runs one step, and some of the reading and writing that is due. Requests may finish or fail.
 * Returns false if there was nothing to do. */
bool sk_queue_advance(sk_queue *queue);

#endif
