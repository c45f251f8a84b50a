/* The decisions that wait and run. Running several lets short ones share steps, and spares them
 * the wait for a long one; so some may, in order of arrival, if their texts together fit one
 * context. */
#ifndef SERVER_DECIDE_QUEUE_H
#define SERVER_DECIDE_QUEUE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "saker/saker.h"

enum { QUEUE_MAX_RUNNING = 16 };

/* Starts with its tokens set, and must not move until it has left. */
typedef struct queue_place {
    size_t tokens;
    bool is_running;
    TAILQ_ENTRY(queue_place) link;
} queue_place;

typedef struct decide_queue {
    size_t max_running, max_count, max_tokens;

    pthread_mutex_t lock;
    pthread_cond_t moved;
    TAILQ_HEAD(place_list, queue_place) line; /* those that wait */
    size_t tokens;                            /* of those that run */
    atomic_size_t running, waiting;
} decide_queue;

void queue_open(decide_queue *queue, const saker_scheduler_info *limits);
void queue_close(decide_queue *queue);

/* Returns false if the queue is full. Otherwise queue_leave must follow. */
bool queue_join(decide_queue *queue, queue_place *place);

/* Waits a moment, unless the decision may run. Returns whether it may. */
bool queue_may_run(decide_queue *queue, const queue_place *place);

void queue_leave(decide_queue *queue, queue_place *place);

#endif
