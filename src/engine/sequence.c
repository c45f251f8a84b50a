/* Sequences: their life, and appending, forking and rewinding. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/number.h"
#include "engine/adapter.h"

static saker_status open_sequence(saker_model *model, const saker_sequence *source,
                                  saker_sequence **opened, saker_error *error) {
    *opened = NULL;
    saker_sequence *sequence = calloc(1, sizeof *sequence);
    if (!sequence)
        return sk_fail_memory(error);
    sequence->model = model;
    sequence->length = source->length;
    sequence->timeline.window = source->timeline.window;
    sequence->timeline.sinks = source->timeline.sinks;
    sequence->timeline.adapter = model->served ? NULL : source->timeline.adapter;
    saker_status status = SAKER_OK;
    if (!SK_RESERVE(sequence->tokens, sequence->capacity, (size_t)source->length + 1))
        status = sk_fail_memory(error);
    else if (source->length)
        memcpy(sequence->tokens, source->tokens, (size_t)source->length * sizeof(saker_token));

    sk_turn_begin(&model->turns, SK_GUEST);
    for (size_t i = 0; status == SAKER_OK && i < model->network.store_count; i++) {
        sk_store *store = model->network.stores[i];
        status = store->ops->open(store, source->timeline.states[i], &sequence->timeline.states[i],
                                  error);
    }
    sk_turn_end(&model->turns);
    if (status == SAKER_OK && model->drafter) /* an empty source serves for both */
        status = open_sequence(model->drafter, source->draft ? source->draft : source,
                               &sequence->draft, error);
    if (status == SAKER_OK)
        *opened = sequence;
    else
        saker_sequence_free(sequence);
    return status;
}

saker_status saker_sequence_create(saker_model *model, const saker_sequence_options *given,
                                   saker_sequence **sequence, saker_error *error) {
    *sequence = NULL;
    SK_TRY(sk_refuse_outline(model, error));
    saker_sequence_options options;
    SK_TRY(sk_options_read(&options, sizeof options, given, error));
    if (options.window < 0 || options.sink_tokens < 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the window and its sinks cannot be negative");
    if (options.window && options.sink_tokens >= options.window)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "the sink tokens (%d) must be fewer than the window's positions (%d)",
                       options.sink_tokens, options.window);
    saker_sequence empty = {.timeline = {.window = options.window, .sinks = options.sink_tokens}};
    SK_TRY(sk_choose_adapter(model, options.adapter, &empty.timeline.adapter, error));
    return open_sequence(model, &empty, sequence, error);
}

saker_status saker_sequence_fork(const saker_sequence *sequence, saker_sequence **fork,
                                 saker_error *error) {
    return open_sequence(sequence->model, sequence, fork, error);
}

void saker_sequence_free(saker_sequence *sequence) {
    if (!sequence)
        return;
    saker_model *model = sequence->model;
    sk_turn_begin(&model->turns, SK_GUEST);
    for (size_t i = 0; i < model->network.store_count; i++)
        if (sequence->timeline.states[i])
            model->network.stores[i]->ops->close(model->network.stores[i],
                                                 sequence->timeline.states[i]);
    sk_turn_end(&model->turns);
    saker_sequence_free(sequence->draft);
    free(sequence->tokens);
    free(sequence);
}

saker_model *saker_sequence_model(const saker_sequence *sequence) {
    return sequence->model;
}

size_t saker_sequence_length(const saker_sequence *sequence) {
    return (size_t)sequence->length;
}

const saker_token *saker_sequence_tokens(const saker_sequence *sequence) {
    return sequence->tokens;
}

saker_status saker_sequence_append(saker_sequence *sequence, const saker_token *tokens,
                                   size_t count, float *logits, const saker_step_options *options,
                                   saker_error *error) {
    if (logits && !count)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "logits need at least one token");
    size_t most = SK_MIN(count, sk_model_prompt_rows(sequence->model));
    saker_row few[SK_STEP_ROWS], *rows = most > SK_STEP_ROWS ? calloc(most, sizeof *rows) : few;
    saker_status status = rows ? SAKER_OK : sk_fail_memory(error);
    for (size_t steps = count ? SK_CEIL_DIV(count, most) : 0; steps && status == SAKER_OK;
         steps--) {
        size_t size = SK_CEIL_DIV(count, steps);
        for (size_t i = 0; i < size; i++)
            rows[i] = (saker_row){.sequence = sequence, .token = *tokens++};
        count -= size;
        rows[size - 1].logits = count ? NULL : logits;
        status = saker_step(sequence->model, rows, size, sizeof *rows, options, error);
    }
    if (rows != few)
        free(rows);
    return status;
}

void sk_sequence_cut(saker_sequence *sequence, int32_t length) {
    const sk_network *network = &sequence->model->network;
    for (size_t i = 0; i < network->store_count; i++)
        network->stores[i]->ops->cut(network->stores[i], sequence->timeline.states[i], length);
    sequence->length = length;
}

/* The greatest length, up to the given one, from which every state can go on. */
static int32_t resume_point(const saker_sequence *sequence, int32_t length) {
    const sk_network *network = &sequence->model->network;
    for (size_t agreed = 0, i = 0; agreed < network->store_count;
         i = (i + 1) % network->store_count) {
        int32_t point = network->stores[i]->ops->resume_point(sequence->timeline.states[i],
                                                              &sequence->timeline, length);
        agreed = point == length ? agreed + 1 : 1;
        length = point;
    }
    return length;
}

void sk_sequence_shorten(saker_sequence *sequence, size_t length) {
    sk_turn_begin(&sequence->model->turns, SK_GUEST);
    sk_sequence_cut(sequence, resume_point(sequence, (int32_t)length));
    sk_turn_end(&sequence->model->turns);
    if (sequence->draft && (size_t)sequence->draft->length > length)
        sk_sequence_shorten(sequence->draft, length);
}

size_t sk_sequence_resume_point(const saker_sequence *sequence, size_t length) {
    sk_turn_begin(&sequence->model->turns, SK_GUEST);
    int32_t point = resume_point(sequence, (int32_t)length);
    sk_turn_end(&sequence->model->turns);
    return (size_t)point;
}

void sk_sequence_mark(saker_sequence *sequence, size_t length) {
    const sk_network *network = &sequence->model->network;
    sk_turn_begin(&sequence->model->turns, SK_GUEST);
    for (size_t i = 0; i < network->store_count; i++)
        if (network->stores[i]->ops->mark)
            network->stores[i]->ops->mark(sequence->timeline.states[i],
                                          (int32_t)SK_MIN(length, SAKER_MAX_SEQUENCE_LENGTH));
    sk_turn_end(&sequence->model->turns);
    if (sequence->draft)
        sk_sequence_mark(sequence->draft, length);
}

saker_status saker_sequence_rewind(saker_sequence *sequence, size_t length,
                                   const saker_step_options *options, saker_error *error) {
    if (length > (size_t)sequence->length)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "cannot rewind %d tokens to %zu",
                       sequence->length, length);
    sk_sequence_shorten(sequence, length);

    /* The tokens to replay are still in place, and appending them there moves nothing. A window's
     * worth stays cheap to rewind. */
    size_t window = (size_t)sequence->timeline.window;
    for (size_t done; (done = (size_t)sequence->length) < length;) {
        saker_sequence_set_floor(sequence, done - SK_MIN(done, window));
        SK_TRY(saker_sequence_append(sequence, sequence->tokens + done,
                                     SK_MIN(length - done, sk_model_prompt_rows(sequence->model)),
                                     NULL, options, error));
    }
    return SAKER_OK;
}

void saker_sequence_set_floor(saker_sequence *sequence, size_t floor) {
    saker_model *model = sequence->model;
    sk_turn_begin(&model->turns, SK_GUEST);
    /* A rewind to the floor goes on from here, so all stores must keep what that takes. */
    int32_t point = resume_point(sequence, (int32_t)SK_MIN(floor, (size_t)sequence->length));
    for (size_t i = 0; i < model->network.store_count; i++)
        model->network.stores[i]->ops->release(
            model->network.stores[i], sequence->timeline.states[i], &sequence->timeline, point);
    sk_turn_end(&model->turns);
    if (sequence->draft)
        saker_sequence_set_floor(sequence->draft, floor);
}

size_t sk_model_bytes_per_sequence(const saker_model *model) {
    size_t bytes = model->drafter ? sk_model_bytes_per_sequence(model->drafter) : 0;
    for (size_t i = 0; i < model->network.store_count; i++)
        bytes += model->network.stores[i]->bytes_per_sequence;
    return bytes;
}

size_t sk_sequence_growth(const saker_sequence *sequence, size_t length) {
    size_t bytes = sequence->draft ? sk_sequence_growth(sequence->draft, length) : 0;
    if (length <= (size_t)sequence->length)
        return bytes;
    saker_model *model = sequence->model;
    sk_turn_begin(&model->turns, SK_GUEST);
    for (size_t i = 0; i < model->network.store_count; i++) {
        const sk_store *store = model->network.stores[i];
        bytes += store->ops->growth(store, sequence->timeline.states[i], sequence->length,
                                    (int32_t)length);
    }
    sk_turn_end(&model->turns);
    return bytes;
}

size_t sk_sequence_guessing_bytes(const saker_sequence *sequence, size_t guesses) {
    if (!sequence->draft || guesses == 0)
        return 0;
    const sk_network *network = &sequence->draft->model->network;
    size_t bytes = 0;
    for (size_t i = 0; i < network->store_count; i++)
        bytes += network->stores[i]->bytes_per_stretch;
    return bytes * (SK_CEIL_DIV(guesses, SK_STRETCH_TOKENS) + 1); /* one for catching up first */
}

/* `model` is that of the sequences, or that of their drafts. */
static size_t count_bytes(saker_model *model, saker_sequence *const *sequences, size_t count) {
    size_t bytes = 0;
    sk_turn_begin(&model->turns, SK_GUEST);
    model->census++;
    for (size_t i = 0; i < model->network.store_count; i++) {
        sk_store *store = model->network.stores[i];
        for (size_t j = 0; j < count; j++) {
            const saker_sequence *counted =
                sequences[j]->model == model ? sequences[j] : sequences[j]->draft;
            bytes += store->ops->count_bytes(store, counted->timeline.states[i], model->census);
        }
    }
    sk_turn_end(&model->turns);
    return bytes;
}

size_t sk_sequences_bytes(saker_sequence *const *sequences, size_t count) {
    size_t bytes = 0;
    for (saker_model *model = count ? sequences[0]->model : NULL; model; model = model->drafter)
        bytes += count_bytes(model, sequences, count);
    return bytes;
}
