/* The scheduler's thread, and the calls by which other threads reach it. */
#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "decode/generation.h"
#include "engine/schedule/internal.h"

struct saker_scheduler {
    sk_queue queue; /* the thread's own, but for the model and the options, which never change */
    pthread_t thread;

    pthread_mutex_t mutex;   /* guards the rest, and is never held during a step or a callback */
    pthread_cond_t arrival;  /* wakes the thread */
    pthread_cond_t progress; /* a request has ended, or the thread has nothing to do */
    saker_request *first_arrival, **last_arrival; /* that the thread has not taken yet */
    size_t live;                                  /* requests that have not ended */
    bool idle, closing;
    saker_scheduler_info published;
};

/* The thread */

static void publish(saker_scheduler *scheduler, size_t ended) {
    const sk_queue *queue = &scheduler->queue;
    const sk_archive *archive = queue->cache.archive;
    saker_scheduler_info info = queue->totals;
    info.running = queue->running_count;
    info.memory_used = sk_model_state_bytes(queue->model);
    info.disk_used = archive ? archive->used_bytes : 0;
    info.written_bytes = archive ? archive->written_bytes : 0;
    info.restored_tokens = queue->cache.restored_tokens;
    info.evicted_tokens = queue->cache.evicted_tokens;
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->published = info;
    scheduler->live -= ended;
    pthread_mutex_unlock(&scheduler->mutex);
}

static void add_to_totals(saker_scheduler_info *totals, const saker_request *request) {
    saker_generation figures = sk_generator_figures(request->generator);
    totals->requests++;
    totals->prompt_tokens += figures.prompt_tokens;
    totals->reused_tokens += figures.reused_tokens;
    totals->generated_tokens += figures.count;
    totals->drafted_tokens += figures.drafted;
    totals->accepted_tokens += figures.accepted;
}

/* Whoever hears of the end finds the request's place free, and the figures up to date. */
static void end_request(saker_scheduler *scheduler, size_t index) {
    sk_queue *queue = &scheduler->queue;
    saker_request *request = queue->requests[index];
    if (request->error.status == SAKER_OK)
        sk_generator_cancel(request->generator, &request->error);
    sk_queue_release(queue, request);
    memmove(queue->requests + index, queue->requests + index + 1,
            (--queue->count - index) * sizeof *queue->requests);
    add_to_totals(&queue->totals, request);
    publish(scheduler, 1);
    if (request->on_end)
        request->on_end(sk_generator_options(request->generator)->user);
    pthread_mutex_lock(&scheduler->mutex);
    request->ended = true;
    pthread_cond_broadcast(&scheduler->progress);
    pthread_mutex_unlock(&scheduler->mutex);
}

static bool is_over(saker_request *request) {
    return request->error.status != SAKER_OK ||
           sk_generator_phase(request->generator) == SK_PHASE_FINISHED ||
           sk_request_is_cancelled(request);
}

static void end_requests(saker_scheduler *scheduler) {
    for (size_t i = 0; i < scheduler->queue.count;)
        if (is_over(scheduler->queue.requests[i]))
            end_request(scheduler, i);
        else
            i++;
}

/* Unless the thread is busy, waits for a request. Returns false if none will come. */
static bool take_arrivals(saker_scheduler *scheduler, bool busy) {
    sk_queue *queue = &scheduler->queue;
    pthread_mutex_lock(&scheduler->mutex);
    while (!busy && !scheduler->first_arrival && !scheduler->closing) {
        scheduler->idle = true;
        pthread_cond_broadcast(&scheduler->progress);
        pthread_cond_wait(&scheduler->arrival, &scheduler->mutex);
    }
    for (saker_request *next = scheduler->first_arrival; next; next = next->next_arrival)
        queue->requests[queue->count++] = next;
    scheduler->first_arrival = NULL;
    scheduler->last_arrival = &scheduler->first_arrival;
    pthread_mutex_unlock(&scheduler->mutex);
    return busy || queue->count;
}

static bool has_stream(const sk_queue *queue) {
    for (size_t i = 0; i < queue->running_count; i++)
        if (sk_generator_phase(queue->running[i]->generator) == SK_PHASE_DECODE)
            return true;
    return false;
}

static void *run(void *argument) {
    saker_scheduler *scheduler = argument;
    sk_turns *turns = &scheduler->queue.model->turns;
    for (bool busy = false; take_arrivals(scheduler, busy);) {
        sk_turn_begin(turns, SK_HOST);
        end_requests(scheduler);
        sk_queue_admit(&scheduler->queue);
        publish(scheduler, 0);
        busy = sk_queue_advance(&scheduler->queue);
        turns->streaming = has_stream(&scheduler->queue);
        sk_turn_end(turns);
    }
    return NULL;
}

/* Schedulers */

static saker_status open_queue(sk_queue *queue, const saker_scheduler_options *given,
                               saker_error *error) {
    saker_scheduler_options *options = &queue->options;
    SK_TRY(sk_options_read(options, sizeof *options, given, error));
    SK_TRY(sk_settle_limits(queue->model, options, error));
    size_t running = (size_t)options->max_running;
    queue->requests = calloc(running + (size_t)options->max_waiting, sizeof *queue->requests);
    queue->running = calloc(running, sizeof *queue->running);
    queue->sequences = calloc(running, sizeof *queue->sequences);
    queue->demands = calloc(running, sizeof *queue->demands);
    queue->prompt_rows =
        SK_MIN(sk_model_prompt_rows(queue->model), SAKER_MAX_STEP_ROWS - running * SK_STREAM_ROWS);
    queue->rows = calloc(queue->prompt_rows + running * SK_STREAM_ROWS, sizeof *queue->rows);
    if (!queue->requests || !queue->running || !queue->sequences || !queue->demands || !queue->rows)
        return sk_fail_memory(error);
    queue->totals = (saker_scheduler_info){.max_context = options->max_context,
                                           .max_running = options->max_running,
                                           .max_waiting = options->max_waiting,
                                           .memory_bytes = options->memory_bytes,
                                           .disk_bytes = options->disk_bytes};
    return sk_prefix_cache_open(&queue->cache, queue->model, options, error);
}

static saker_status start(saker_scheduler *scheduler, const saker_scheduler_options *options,
                          saker_error *error) {
    SK_TRY(open_queue(&scheduler->queue, options, error));
    publish(scheduler, 0);
    int failure = sk_thread_start(&scheduler->thread, run, scheduler);
    if (failure)
        return sk_fail(error, SAKER_ERROR_MEMORY, "cannot start a thread: %s", strerror(failure));
    return SAKER_OK;
}

static void destroy(saker_scheduler *scheduler) {
    sk_queue *queue = &scheduler->queue;
    sk_prefix_cache_close(&queue->cache);
    free(queue->requests);
    free(queue->running);
    free(queue->sequences);
    free(queue->demands);
    free(queue->rows);
    pthread_cond_destroy(&scheduler->progress);
    pthread_cond_destroy(&scheduler->arrival);
    pthread_mutex_destroy(&scheduler->mutex);
    free(scheduler);
}

saker_status saker_scheduler_create(saker_model *model, const saker_scheduler_options *options,
                                    saker_scheduler **created, saker_error *error) {
    *created = NULL;
    if (!model)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the model is NULL");
    saker_scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (!scheduler)
        return sk_fail_memory(error);
    scheduler->queue.model = model;
    scheduler->last_arrival = &scheduler->first_arrival;
    pthread_mutex_init(&scheduler->mutex, NULL);
    pthread_cond_init(&scheduler->arrival, NULL);
    pthread_cond_init(&scheduler->progress, NULL);
    saker_status status = start(scheduler, options, error);
    if (status == SAKER_OK)
        *created = scheduler;
    else
        destroy(scheduler);
    return status;
}

void saker_scheduler_drain(saker_scheduler *scheduler) {
    pthread_mutex_lock(&scheduler->mutex);
    while (!scheduler->idle)
        pthread_cond_wait(&scheduler->progress, &scheduler->mutex);
    pthread_mutex_unlock(&scheduler->mutex);
}

void saker_scheduler_free(saker_scheduler *scheduler) {
    if (!scheduler)
        return;
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->closing = true;
    pthread_cond_signal(&scheduler->arrival);
    pthread_mutex_unlock(&scheduler->mutex);
    pthread_join(scheduler->thread, NULL);
    destroy(scheduler);
}

void saker_scheduler_describe(saker_scheduler *scheduler, saker_scheduler_info *info) {
    pthread_mutex_lock(&scheduler->mutex);
    saker_scheduler_info ours = scheduler->published;
    ours.waiting = scheduler->live - ours.running;
    pthread_mutex_unlock(&scheduler->mutex);
    sk_info_write(info, &ours, sizeof ours);
}

/* Requests */

static saker_status prepare(saker_request *request, const saker_token *prompt,
                            const saker_generate_options *given, saker_error *error) {
    const sk_queue *queue = &request->scheduler->queue;
    size_t count = request->prompt_count;
    saker_generate_options options;
    SK_TRY(sk_options_read(&options, sizeof options, given, error));
    if (count >= (size_t)queue->options.max_context)
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "the maximum context length is %d tokens, and the prompt has %zu",
                       queue->options.max_context, count);
    SK_TRY(sk_choose_adapter(queue->model, options.adapter, &request->adapter, error));
    int32_t room = queue->options.max_context - (int32_t)count;
    if (options.max_tokens == 0 || options.max_tokens > room)
        options.max_tokens = room;
    request->most_tokens = count + (size_t)options.max_tokens - 1;
    return sk_generator_create(queue->model, prompt, count, &options, &request->generator, error);
}

static saker_status enqueue(saker_request *request, saker_error *error) {
    saker_scheduler *scheduler = request->scheduler;
    const saker_scheduler_options *options = &scheduler->queue.options;
    int32_t most = options->max_running + options->max_waiting;
    pthread_mutex_lock(&scheduler->mutex);
    bool full = scheduler->live == (size_t)most;
    if (!full) {
        *scheduler->last_arrival = request;
        scheduler->last_arrival = &request->next_arrival;
        scheduler->live++;
        scheduler->idle = false;
        pthread_cond_signal(&scheduler->arrival);
    }
    pthread_mutex_unlock(&scheduler->mutex);
    return full ? sk_fail(error, SAKER_ERROR_BUSY, "the queue is full, with %d requests", most)
                : SAKER_OK;
}

saker_status saker_scheduler_submit(saker_scheduler *scheduler, const saker_token *prompt,
                                    size_t count, const saker_generate_options *options,
                                    void (*on_end)(void *user), saker_request **submitted,
                                    saker_error *error) {
    saker_request *request = *submitted = calloc(1, sizeof *request);
    if (!request)
        return sk_fail_memory(error);
    request->scheduler = scheduler;
    request->on_end = on_end;
    request->prompt_count = count;
    saker_status status = prepare(request, prompt, options, error);
    if (status == SAKER_OK)
        status = enqueue(request, error);
    if (status != SAKER_OK) {
        sk_generator_free(request->generator);
        free(request);
        *submitted = NULL;
    }
    return status;
}

void saker_request_cancel(saker_request *request) {
    request->cancelled = true;
}

static void await_end(const saker_request *request) {
    saker_scheduler *scheduler = request->scheduler;
    pthread_mutex_lock(&scheduler->mutex);
    while (!request->ended)
        pthread_cond_wait(&scheduler->progress, &scheduler->mutex);
    pthread_mutex_unlock(&scheduler->mutex);
}

saker_status saker_request_wait(saker_request *request, saker_generation *generation,
                                saker_error *error) {
    SK_TRY(sk_generation_empty(generation, error));
    await_end(request);
    if (request->error.status == SAKER_OK)
        return sk_generator_result(request->generator, generation, error);
    return sk_fail(error, request->error.status, "%s", request->error.message);
}

void saker_request_free(saker_request *request) {
    if (!request)
        return;
    saker_request_cancel(request);
    await_end(request);
    sk_generator_free(request->generator);
    free(request);
}
