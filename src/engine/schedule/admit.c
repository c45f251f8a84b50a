/* Starting requests, each from the longest prefix that exists anywhere, and stopping them. */
#include "engine/schedule/internal.h"

/* Where a request could start from. */
typedef struct origin {
    sk_source source;      /* cached or running */
    size_t saved_length;   /* that the state folder has */
    saker_request *leader; /* a running request that has yet to compute more than that */
    size_t coming_length;
} origin;

static size_t common_length(sk_prefix a, sk_prefix b) {
    return a.adapter == b.adapter ? sk_common_prefix(a.tokens, a.length, b.tokens, b.length) : 0;
}

static origin find_origin(const sk_queue *queue, sk_prefix wanted) {
    origin best = {.saved_length = sk_prefix_cache_saved_length(&queue->cache, wanted)};
    best.source = sk_prefix_cache_find(&queue->cache, wanted);
    for (size_t i = 0; i < queue->running_count; i++) {
        saker_request *other = queue->running[i];
        size_t held = common_length(wanted, sk_sequence_prefix(other->sequence));
        if (!other->restoring)
            sk_source_consider(&best.source, other->sequence, held);
        size_t coming = common_length(wanted, sk_request_prefix(other));
        if (coming > best.coming_length && (coming > held || other->restoring)) {
            best.leader = other;
            best.coming_length = coming;
        }
    }
    return best;
}

/* Where two requests have parted, as after a system message, more are likely to. */
static saker_status branch_off(const sk_queue *queue, const saker_request *request,
                               const sk_source *from, saker_sequence **sequence,
                               saker_error *error) {
    saker_sequence_options options = {.size = sizeof options,
                                      .adapter = sk_generator_options(request->generator)->adapter};
    if (from->sequence)
        SK_TRY(saker_sequence_fork(from->sequence, sequence, error));
    else
        SK_TRY(saker_sequence_create(queue->model, &options, sequence, error));
    sk_sequence_shorten(*sequence, from->ready);
    if (from->ready < from->common)
        sk_sequence_mark(*sequence, from->common);
    return SAKER_OK;
}

/* Nothing is set aside for the rest of a reply, which is rarely as long as it may be. A page to
 * spare keeps a request from starting only to be stopped at once. */
static size_t bytes_to_get_going(const saker_request *request, const saker_sequence *sequence) {
    size_t length = SK_MIN(sk_request_goal(request) + SK_PAGE_TOKENS, request->most_tokens);
    size_t growth = sk_sequence_growth(sequence, length);
    uint64_t at_once =
        saker_model_state_needed(sequence->model, length); /* less, if layers slide */
    return SK_MIN(growth, at_once);
}

static uint64_t bytes_needed_with(const sk_queue *queue, const saker_request *request,
                                  saker_sequence *sequence) {
    uint64_t bytes = bytes_to_get_going(request, sequence);
    for (size_t i = 0; i < queue->running_count; i++) {
        queue->sequences[i] = sk_request_sequence(queue->running[i]);
        bytes += bytes_to_get_going(queue->running[i], queue->sequences[i]);
    }
    queue->sequences[queue->running_count] = sequence;
    return bytes + sk_sequences_bytes(queue->sequences, queue->running_count + 1);
}

static void list_running(sk_queue *queue) {
    queue->running_count = 0;
    for (size_t i = 0; i < queue->count; i++)
        if (queue->requests[i]->sequence)
            queue->running[queue->running_count++] = queue->requests[i];
}

static void start(sk_queue *queue, size_t index, saker_sequence *sequence, const origin *from) {
    saker_request *request = queue->requests[index];
    request->sequence = sequence;
    request->restoring = from->saved_length > from->source.common;
    request->next_length = from->saved_length;
    if (!request->restoring)
        sk_generator_attach(request->generator, sequence);
    sk_prefix_cache_touch(&queue->cache, sk_request_prefix(request));
    for (size_t i = 0; i < index; i++)
        queue->requests[i]->overtaken += queue->requests[i]->awaits_memory;
    list_running(queue);
}

/* The leader is hurried to that length, or a short request could wait for a long one's turn. */
static void await_prefix(saker_request *request, const origin *from) {
    request->promised = from->coming_length;
    size_t *awaited = &from->leader->awaited_length;
    if (!*awaited || from->coming_length < *awaited)
        *awaited = from->coming_length;
}

/* Returns whether later requests may be considered. */
static bool consider(sk_queue *queue, size_t index) {
    saker_request *request = queue->requests[index];
    sk_prefix wanted = sk_request_prefix(request);
    origin from = find_origin(queue, wanted);
    saker_sequence *sequence;
    if (branch_off(queue, request, &from.source, &sequence, &request->error) != SAKER_OK)
        return true;
    sk_applicant applicant = {.reusable = wanted.length,
                              .ready = from.source.ready,
                              .coming = from.coming_length,
                              .promised = request->promised,
                              .needed_bytes = bytes_needed_with(queue, request, sequence),
                              .overtaken = request->overtaken};
    sk_verdict verdict = sk_judge(&applicant, queue->running_count, queue->options.memory_bytes);
    request->awaits_memory = verdict == SK_AWAIT_MEMORY;
    if (verdict == SK_START)
        start(queue, index, sequence, &from);
    else
        saker_sequence_free(sequence);
    if (verdict == SK_AWAIT_PREFIX && from.leader)
        await_prefix(request, &from);
    return verdict != SK_HOLD_QUEUE;
}

void sk_queue_admit(sk_queue *queue) {
    for (size_t i = 0; i < queue->running_count; i++)
        queue->running[i]->awaited_length = 0;
    size_t most = (size_t)queue->options.max_running;
    for (size_t i = 0; i < queue->count && queue->running_count < most; i++)
        if (!queue->requests[i]->sequence && !consider(queue, i))
            return;
}

void sk_queue_release(sk_queue *queue, saker_request *request) {
    if (!request->sequence)
        return;
    if (request->restoring)
        sk_sequence_shorten(request->sequence, (size_t)request->sequence->length);
    sk_generator_detach(request->generator);
    sk_prefix_cache_keep(&queue->cache, request->sequence);
    request->sequence = NULL;
    request->awaited_length = 0;
    list_running(queue);
}
