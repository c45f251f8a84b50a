/* Many replies at once from one model, in shared steps, over a cache of their prefixes.
 *
 * A scheduler owns one thread, which runs the model and makes every callback. A slow callback
 * holds up all replies, and none may wait for a request, free one, or drain or free the scheduler.
 * Otherwise, any thread may make any of these calls. Other threads' calls on the model, such as a
 * decision, take turns with the scheduler's steps, so no callback may wait for one of those.
 *
 * A reply has exactly the tokens that saker_generate gives for the same prompt and options. */
#ifndef SAKER_SCHEDULER_H
#define SAKER_SCHEDULER_H

#include "saker/common.h"
#include "saker/generate.h"

typedef struct saker_scheduler saker_scheduler;
typedef struct saker_request saker_request;

typedef struct saker_scheduler_options {
    size_t size;
    /* Most tokens of a prompt and its reply together. It is an error if `memory_bytes` cannot hold
     * that many. 0: the trained length, or as many as `memory_bytes` holds if that is less. */
    int32_t max_context;
    int32_t max_running; /* replies that share a step; 0: 32 */
    int32_t max_waiting; /* requests beyond those; 0: 256 */
    /* For the state of running replies and of cached prefixes together. 0: half of what the weights
     * leave of the machine's or the container's memory. */
    uint64_t memory_bytes;

    /* Where cached prefixes are also saved, so that they outlive the process. NULL: nowhere. */
    const char *state_folder;
    /* For the files there. Other models' go first, unless a process is using them. 0: 16 GiB. */
    uint64_t disk_bytes;

    /* Tells of saved state that is damaged, another model's, or cannot be written. It is called
     * during saker_scheduler_create too, on that call's thread. */
    void (*on_notice)(void *user, const char *message);
    void *user;
} saker_scheduler_options;

/* The model must outlive the scheduler. */
SAKER_API saker_status saker_scheduler_create(saker_model *model,
                                              const saker_scheduler_options *options,
                                              saker_scheduler **scheduler, saker_error *error);

/* Waits until every request has ended and all state is saved. Requests are still taken meanwhile
 * and afterwards, so stop submitting first. */
SAKER_API void saker_scheduler_drain(saker_scheduler *scheduler);

/* Saves what state is not saved yet. Free the scheduler's requests first. */
SAKER_API void saker_scheduler_free(saker_scheduler *scheduler);

/* Queues a reply to `prompt`, the whole list of tokens, of which the longest cached prefix is not
 * computed again. The prompt and the options are copied, but for the grammar, which is borrowed
 * until the request is freed. `max_tokens`, also 0, is lowered to what `max_context` leaves.
 * `cancel` is polled at least once a step, also while the request waits.
 *
 * `on_end`, which may be NULL, is the last callback and gets the options' `user`. Callbacks may
 * come before this call returns, but never if it fails:
 * - SAKER_ERROR_BUSY if the queue is full;
 * - SAKER_ERROR_LIMIT for a prompt of `max_context` tokens or more;
 * - what saker_generate gives for bad options. */
SAKER_API saker_status saker_scheduler_submit(saker_scheduler *scheduler, const saker_token *prompt,
                                              size_t count, const saker_generate_options *options,
                                              void (*on_end)(void *user), saker_request **request,
                                              saker_error *error);

/* Asks the request to end, which it does within a step, as SAKER_FINISH_CANCELLED. What it has
 * computed stays cached. Returns at once, and does nothing to a request that has ended. */
SAKER_API void saker_request_cancel(saker_request *request);

/* Waits until the request has ended and `on_end` has returned, and hands over the result as
 * saker_generate does. Each call gives a copy of its own. */
SAKER_API saker_status saker_request_wait(saker_request *request, saker_generation *generation,
                                          saker_error *error);

/* Cancels the request and waits for its end, if need be. No callback comes after this. */
SAKER_API void saker_request_free(saker_request *request);

typedef struct saker_scheduler_info {
    size_t size;

    /* The limits in force. `disk_bytes` is 0 without a state folder. */
    int32_t max_context, max_running, max_waiting;
    uint64_t memory_bytes, disk_bytes;

    /* Now. */
    uint64_t running, waiting;
    uint64_t memory_used, disk_used;

    /* Totals since the scheduler was made. */
    uint64_t requests;         /* that have ended, in any way */
    uint64_t steps;            /* through the model */
    uint64_t computed_tokens;  /* rows of those steps */
    uint64_t prompt_tokens;    /* of the requests that have ended, failed ones too */
    uint64_t reused_tokens;    /* of those, which were not computed */
    uint64_t generated_tokens; /* of their replies */
    uint64_t restored_tokens;  /* read from the state folder */
    uint64_t written_bytes;    /* to the state folder */
    uint64_t evicted_tokens;   /* dropped from memory to make room */
    uint64_t preemptions;      /* times that a reply gave up its memory, to go on later */
    uint64_t drafted_tokens;   /* as in saker_generation, of the requests that have ended */
    uint64_t accepted_tokens;
} saker_scheduler_info;

/* Fills `info`, whose size the caller has set. It never waits for a step. */
SAKER_API void saker_scheduler_describe(saker_scheduler *scheduler, saker_scheduler_info *info);

#endif
