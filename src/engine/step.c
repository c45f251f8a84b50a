/* The step: check the rows, give them positions and state, run those of the sequences that passed,
 * and then commit or undo. */
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "engine/skip/rows.h"

/* The size of a row in the first release, below which no caller's can be. */
#define LEAST_ROW_SIZE (offsetof(saker_row, status) + sizeof(saker_status))

typedef struct step {
    saker_model *model;
    sk_batch_row *rows; /* [count], in the caller's order until failed ones are dropped */
    size_t count;
    saker_status status; /* the first failure */
    saker_error *error;  /* NULL once that has been described */
} step;

static void note(step *self, saker_sequence *sequence, saker_status status) {
    if (status == SAKER_OK)
        return;
    sequence->status = status;
    if (self->status == SAKER_OK)
        self->status = status;
    self->error = NULL;
}

static saker_status check_token(saker_token token, const sk_shape *shape, saker_error *error) {
    if (token < 0 || token >= shape->vocabulary)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "token %d is outside the vocabulary of %d",
                       token, shape->vocabulary);
    return SAKER_OK;
}

static saker_status check_earlier_layers(const saker_row *row, saker_error *error) {
    if (row->earlier_layer_count && (!row->earlier_layers || !row->hidden))
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a row with an earlier_layer_count needs earlier_layers and hidden");
    for (size_t i = 0; i < row->earlier_layer_count; i++)
        if (row->earlier_layers[i] < 0 || row->earlier_layers[i] >= row->hidden_layer)
            return sk_fail(error, SAKER_ERROR_ARGUMENT,
                           "earlier layer %d is not from 0 to below hidden_layer %d",
                           row->earlier_layers[i], row->hidden_layer);
    return SAKER_OK;
}

static saker_status check_request(const saker_row *row, const sk_shape *shape, saker_error *error) {
    SK_TRY(check_token(row->token, shape, error));
    if (row->candidate_count && (!row->candidates || !row->candidate_logits))
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a row with a candidate_count needs candidates and candidate_logits");
    for (size_t i = 0; i < row->candidate_count; i++)
        SK_TRY(check_token(row->candidates[i], shape, error));
    if (row->hidden &&
        (row->hidden_layer < SAKER_AFTER_FINAL_NORM || row->hidden_layer >= shape->layers))
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "hidden_layer %d is outside the %d layers",
                       row->hidden_layer, shape->layers);
    return check_earlier_layers(row, error);
}

static saker_status place_row(step *self, size_t index) {
    sk_batch_row *row = &self->rows[index];
    const saker_row *request = &row->request;
    saker_sequence *sequence = request->sequence;
    SK_TRY(check_request(request, &self->model->network.shape, self->error));
    if (request->hidden_layer == SAKER_AFTER_FINAL_NORM) {
        row->final_state = request->hidden;
        row->request.hidden = NULL;
    }
    row->timeline = &sequence->timeline;
    row->position = sequence->planned_length;
    row->transient_parent = SK_NO_ROW;
    if (request->parent) {
        if (!request->transient || (size_t)request->parent > index ||
            row[-request->parent].request.sequence != sequence)
            return sk_fail(self->error, SAKER_ERROR_ARGUMENT,
                           "row %zu: only a transient row can name a parent, which must be an "
                           "earlier row of its sequence",
                           index);
        const sk_batch_row *parent = row - request->parent;
        row->position = parent->position + 1;
        if (parent->request.transient)
            row->transient_parent = (int32_t)index - request->parent;
    }
    if (row->position >= SAKER_MAX_SEQUENCE_LENGTH)
        return sk_fail(self->error, SAKER_ERROR_LIMIT, "a sequence is limited to %d tokens",
                       SAKER_MAX_SEQUENCE_LENGTH);
    sequence->planned_length += !request->transient;
    return sk_plan_layers(row, self->error);
}

static saker_status extend_states(const step *self, saker_sequence *sequence) {
    const sk_network *network = &self->model->network;
    if (!SK_RESERVE(sequence->tokens, sequence->capacity, (size_t)sequence->planned_length))
        return sk_fail_memory(self->error);
    for (size_t i = 0; i < network->store_count; i++)
        SK_TRY(network->stores[i]->ops->extend(network->stores[i], sequence->timeline.states[i],
                                               sequence->length, sequence->planned_length,
                                               self->error));
    return SAKER_OK;
}

static void plan(step *self) {
    for (size_t i = self->count; i--;) {
        saker_sequence *sequence = self->rows[i].request.sequence;
        sequence->first_row = &self->rows[i].request;
        sequence->planned_length = sequence->length;
        sequence->status = SAKER_OK;
    }
    for (size_t i = 0; i < self->count; i++) {
        saker_sequence *sequence = self->rows[i].request.sequence;
        if (sequence->status == SAKER_OK)
            note(self, sequence, place_row(self, i));
    }
    for (size_t i = 0; i < self->count; i++) {
        const sk_batch_row *row = &self->rows[i];
        saker_sequence *sequence = row->request.sequence;
        if (sequence->status == SAKER_OK && !row->request.transient &&
            row->position == sequence->length)
            note(self, sequence, extend_states(self, sequence));
    }
}

static void drop_failed_rows(step *self) {
    int32_t *places = self->model->row_places;
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++) {
        sk_batch_row row = self->rows[i];
        if (row.request.sequence->status != SAKER_OK)
            continue;
        if (row.transient_parent != SK_NO_ROW)
            row.transient_parent = places[row.transient_parent];
        places[i] = (int32_t)kept;
        self->rows[kept++] = row;
    }
    self->count = kept;
}

/* The tokens count only once the sequence's length does. */
static void write_tokens(const step *self) {
    for (sk_batch_row *row = self->rows; row < self->rows + self->count; row++) {
        saker_token *tokens = row->request.sequence->tokens;
        row->history = tokens;
        if (!row->request.transient)
            tokens[row->position] = row->request.token;
    }
}

/* Whether the step is like those that drafts are checked in, rather than a prompt's or a tree's,
 * and runs every layer. */
static bool is_decoding(const step *self) {
    size_t wanting = 0;
    for (size_t i = 0; i < self->count; i++) {
        const saker_row *row = &self->rows[i].request;
        wanting += row->logits && !row->transient && !row->skips;
    }
    return 2 * wanting >= self->count;
}

static void commit_row(const sk_batch_row *row) {
    saker_sequence *sequence = row->request.sequence;
    const sk_network *network = &sequence->model->network;
    sk_note_layers(row);
    if (++sequence->length < sequence->planned_length)
        return;
    for (size_t i = 0; i < network->store_count; i++)
        if (network->stores[i]->ops->commit)
            network->stores[i]->ops->commit(network->stores[i], sequence->timeline.states[i]);
}

static void run(step *self, const saker_step_options *options) {
    plan(self);
    drop_failed_rows(self);
    if (!self->count)
        return;
    write_tokens(self);
    double start = sk_seconds();
    saker_status status =
        sk_network_run(&self->model->network, &(sk_batch){self->rows, self->count},
                       &self->model->plans, options, self->error);
    if (status == SAKER_OK && is_decoding(self))
        sk_step_costs_add(&self->model->costs, self->count, sk_seconds() - start);
    for (const sk_batch_row *row = self->rows; row < self->rows + self->count; row++) {
        note(self, row->request.sequence, status);
        if (status == SAKER_OK && !row->request.transient)
            commit_row(row);
    }
}

static saker_row *caller_row(saker_row *rows, size_t row_size, size_t index) {
    return (saker_row *)((char *)rows + index * row_size);
}

static saker_status copy_rows(saker_model *model, saker_row *rows, size_t count, size_t row_size,
                              const float *const *states, saker_error *error) {
    if (count > SAKER_MAX_STEP_ROWS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a step is limited to %d rows",
                       SAKER_MAX_STEP_ROWS);
    if (!SK_RESERVE(model->rows, model->row_capacity, count) ||
        !SK_RESERVE(model->row_places, model->place_capacity, count))
        return sk_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        const saker_row *row = caller_row(rows, row_size, i);
        if (!row->sequence || row->sequence->model != model)
            return sk_fail(error, SAKER_ERROR_ARGUMENT, "row %zu has no sequence of this model", i);
        model->rows[i] = (sk_batch_row){.input_state = states ? states[i] : NULL};
        memcpy(&model->rows[i].request, row, row_size);
    }
    return SAKER_OK;
}

static saker_status take_step(saker_model *model, saker_row *rows, size_t count, size_t row_size,
                              const float *const *states, const saker_step_options *given,
                              saker_error *error) {
    sk_turn_begin(&model->turns, SK_GUEST);
    saker_step_options options;
    saker_status refusal = sk_options_read(&options, sizeof options, given, error);
    if (refusal == SAKER_OK)
        refusal = copy_rows(model, rows, count, row_size, states, error);
    step self = {model, model->rows, count, refusal, error};
    if (refusal == SAKER_OK)
        run(&self, &options);
    for (size_t i = 0; i < count; i++) {
        saker_row *row = caller_row(rows, row_size, i);
        row->status = refusal == SAKER_OK ? row->sequence->status : refusal;
        if (refusal == SAKER_OK && row->status != SAKER_OK)
            sk_sequence_cut(row->sequence, row->sequence->length);
    }
    sk_turn_end(&model->turns);
    return self.status;
}

saker_status saker_step(saker_model *model, saker_row *rows, size_t count, size_t row_size,
                        const saker_step_options *options, saker_error *error) {
    if (row_size < LEAST_ROW_SIZE || row_size > sizeof(saker_row))
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "row_size must be the sizeof(saker_row) of this or an earlier release");
    return take_step(model, rows, count, row_size, NULL, options, error);
}

/* A drafter also takes the turn of the model that it serves, since they share threads. */
saker_status sk_drafter_step(saker_model *drafter, saker_row *rows, const float *const *states,
                             size_t count, saker_error *error) {
    sk_turn_begin(&drafter->served->turns, SK_GUEST);
    saker_status status = take_step(drafter, rows, count, sizeof *rows, states, NULL, error);
    sk_turn_end(&drafter->served->turns);
    return status;
}
