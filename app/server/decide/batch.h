/* Lets the short decisions that wait for one decider share its steps. The thread of one of them
 * decides for all, and those that come meanwhile form the next batch. */
#ifndef SERVER_DECIDE_BATCH_H
#define SERVER_DECIDE_BATCH_H

#include <pthread.h>
#include <sys/queue.h>

#include "saker/saker.h"

/* A longer text fills a step alone, and would keep its batch mates waiting. */
enum { BATCH_MAX_TOKENS = 128, BATCH_MAX_TEXTS = 16 };

typedef struct batch_line {
    pthread_mutex_t lock;
    pthread_cond_t moved;
    TAILQ_HEAD(rider_list, batch_rider) waiting;
    bool is_busy;
} batch_line;

void batch_open(batch_line *line);
void batch_close(batch_line *line);

/* As saker_decide, with the same result. `options->cancel` is required, and is polled on this
 * thread only. A batch under way is given up once all of its callers want that. */
saker_status batch_decide(batch_line *line, saker_decider *decider, saker_text text,
                          const saker_decide_options *options, saker_decision **decision,
                          size_t *batch_size, saker_error *error);

#endif
