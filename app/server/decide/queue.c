#include "server/decide/queue.h"

#include "server/clock.h"

void queue_open(decide_queue *queue, const saker_scheduler_info *limits) {
    size_t running =
        limits->max_running < QUEUE_MAX_RUNNING ? (size_t)limits->max_running : QUEUE_MAX_RUNNING;
    *queue = (decide_queue){.max_running = running,
                            .max_count = running + (size_t)limits->max_waiting,
                            .max_tokens = (size_t)limits->max_context,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .moved = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&queue->line);
}

void queue_close(decide_queue *queue) {
    pthread_cond_destroy(&queue->moved);
    pthread_mutex_destroy(&queue->lock);
}

static bool has_room(const decide_queue *queue, const queue_place *place) {
    return !queue->running || (queue->running < queue->max_running &&
                               queue->tokens + place->tokens <= queue->max_tokens);
}

static void admit(decide_queue *queue) {
    for (queue_place *first; (first = TAILQ_FIRST(&queue->line)) && has_room(queue, first);) {
        TAILQ_REMOVE(&queue->line, first, link);
        first->is_running = true;
        queue->tokens += first->tokens;
        queue->waiting--;
        queue->running++;
        pthread_cond_broadcast(&queue->moved);
    }
}

bool queue_join(decide_queue *queue, queue_place *place) {
    pthread_mutex_lock(&queue->lock);
    bool joins = queue->running + queue->waiting < queue->max_count;
    if (joins) {
        TAILQ_INSERT_TAIL(&queue->line, place, link);
        queue->waiting++;
        admit(queue);
    }
    pthread_mutex_unlock(&queue->lock);
    return joins;
}

bool queue_may_run(decide_queue *queue, const queue_place *place) {
    pthread_mutex_lock(&queue->lock);
    if (!place->is_running)
        server_wait_a_moment(&queue->moved, &queue->lock);
    bool may_run = place->is_running;
    pthread_mutex_unlock(&queue->lock);
    return may_run;
}

void queue_leave(decide_queue *queue, queue_place *place) {
    pthread_mutex_lock(&queue->lock);
    if (place->is_running) {
        queue->tokens -= place->tokens;
        queue->running--;
    } else {
        TAILQ_REMOVE(&queue->line, place, link);
        queue->waiting--;
    }
    admit(queue);
    pthread_mutex_unlock(&queue->lock);
}
