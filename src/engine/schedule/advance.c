/* One turn of the scheduler: plan the rows, make room for them, step, and attend to the disk. */
#include "base/clock.h"
#include "engine/schedule/internal.h"

/* The time for reading saved state, and that for writing it, as a share of the step's. At least one
 * page is moved in each turn. */
static const double disk_share = 0.25;

bool sk_request_is_cancelled(saker_request *request) {
    const saker_generate_options *options = sk_generator_options(request->generator);
    if (!request->cancelled && options->cancel && options->cancel(options->user))
        request->cancelled = true;
    return request->cancelled;
}

static sk_demand demand_of(const saker_request *request) {
    if (request->restoring || request->error.status != SAKER_OK)
        return (sk_demand){0};
    size_t length = (size_t)sk_request_sequence(request)->length, goal = sk_request_goal(request);
    if (request->awaited_length > length)
        goal = SK_MIN(goal, request->awaited_length);
    return (sk_demand){.wanted = goal > length ? goal - length : 1,
                       .streaming = sk_generator_phase(request->generator) == SK_PHASE_DECODE};
}

/* With a `load`, which is the whole step's, it drafts too, and adds those rows to that. */
static saker_status plan_request(saker_request *request, saker_row *rows, size_t granted,
                                 sk_step_load *load) {
    size_t *count = &request->row_count;
    SK_TRY(sk_generator_plan(request->generator, rows, granted, count, &request->error));
    if (!load)
        return SAKER_OK;
    size_t planned = *count;
    SK_TRY(sk_generator_draft(request->generator, rows, granted, *load, count, &request->error));
    load->rows += *count - planned;
    return SAKER_OK;
}

/* Returns the number of rows. */
static size_t plan(sk_queue *queue, sk_step_load *load) {
    for (size_t i = 0; i < queue->running_count; i++)
        queue->demands[i] = demand_of(queue->running[i]);
    sk_share_rows(queue->demands, queue->running_count, queue->prompt_rows);
    size_t count = 0;
    for (size_t i = 0; i < queue->running_count; i++) {
        saker_request *request = queue->running[i];
        size_t granted = queue->demands[i].granted;
        if (!granted || plan_request(request, queue->rows + count, granted, load) != SAKER_OK)
            request->row_count = 0;
        request->first_row = count;
        count += request->row_count;
        if (!request->restoring)
            request->next_length =
                (size_t)sk_request_sequence(request)->length + request->row_count;
    }
    return count;
}

static bool plan_fits(const sk_queue *queue, uint64_t besides) {
    uint64_t bytes = besides + sk_model_state_bytes(queue->model);
    for (size_t i = 0; i < queue->running_count; i++)
        bytes += sk_sequence_growth(sk_request_sequence(queue->running[i]),
                                    queue->running[i]->next_length);
    return bytes <= queue->options.memory_bytes;
}

/* The cache gives way first, and then the youngest request, which goes on later from what is left
 * of its sequence. The oldest never gives way, so every request ends. */
static size_t plan_within_budget(sk_queue *queue) {
    size_t count = plan(queue, NULL);
    while (!plan_fits(queue, 0)) {
        if (sk_prefix_cache_evict(&queue->cache))
            continue;
        if (queue->running_count <= 1)
            break;
        sk_queue_release(queue, queue->running[queue->running_count - 1]);
        queue->totals.preemptions++;
        count = plan(queue, NULL);
    }
    return count;
}

/* Drafting itself takes memory, so room for the longest drafts is made first. The cache gives way
 * to them, but no request does. */
static size_t add_drafts(sk_queue *queue, size_t count) {
    size_t sharers = 0, room = 0, guessing_bytes = 0;
    for (size_t i = 0; i < queue->running_count; i++) {
        saker_request *request = queue->running[i];
        if (request->row_count == 0)
            continue;
        size_t rows = sk_generator_draft_room(request->generator, queue->demands[i].granted);
        request->next_length += rows;
        room += rows;
        guessing_bytes += sk_sequence_guessing_bytes(request->sequence, rows);
        sharers++;
    }
    if (room == 0)
        return count;
    while (!plan_fits(queue, guessing_bytes))
        if (!sk_prefix_cache_evict(&queue->cache))
            return count;
    return plan(queue, &(sk_step_load){count, sharers});
}

static bool nobody_wants_the_step(void *user) {
    const sk_queue *queue = user;
    for (size_t i = 0; i < queue->running_count; i++)
        if (queue->running[i]->row_count && !sk_request_is_cancelled(queue->running[i]))
            return false;
    return true;
}

static void step(sk_queue *queue, size_t count) {
    saker_step_options options = {sizeof options, nobody_wants_the_step, queue};
    saker_error error = {0};
    saker_step(queue->model, queue->rows, count, sizeof *queue->rows, &options, &error);
    queue->totals.steps++;
    for (size_t i = 0; i < queue->running_count; i++) {
        saker_request *request = queue->running[i];
        if (request->row_count == 0)
            continue;
        saker_status status = queue->rows[request->first_row].status;
        if (status == SAKER_OK) {
            queue->totals.computed_tokens += request->row_count;
            sk_generator_advance(request->generator, &request->error);
        } else if (status != SAKER_ERROR_CANCELLED) {
            sk_error_set(&request->error, status, "%s",
                         status == error.status ? error.message : "the step failed");
        }
    }
}

static void restore_until(sk_queue *queue, saker_request *request, double deadline) {
    sk_prefix wanted = sk_request_prefix(request);
    wanted.length = request->next_length; /* there is room for no more */
    do
        request->restoring = sk_prefix_cache_restore_more(&queue->cache, request->sequence, wanted);
    while (request->restoring && sk_seconds() < deadline);
    if (!request->restoring)
        sk_generator_attach(request->generator, request->sequence);
}

static bool save_until(sk_queue *queue, double deadline) {
    bool saved = sk_prefix_cache_save_more(&queue->cache);
    while (saved && sk_seconds() < deadline && sk_prefix_cache_save_more(&queue->cache))
        continue;
    return saved;
}

bool sk_queue_advance(sk_queue *queue) {
    size_t count = add_drafts(queue, plan_within_budget(queue));
    double start = sk_seconds();
    if (count)
        step(queue, count);
    double stepped = sk_seconds(), allowance = (stepped - start) * disk_share;
    for (size_t i = 0; i < queue->running_count; i++)
        if (queue->running[i]->restoring)
            restore_until(queue, queue->running[i], stepped + allowance);
    return save_until(queue, sk_seconds() + allowance) || queue->count;
}
