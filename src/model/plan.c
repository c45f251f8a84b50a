#include "model/plan.h"

#include <stdlib.h>
#include <string.h>

#include "model/predictor.h"

void sk_plans_free(sk_plans *plans) {
    free(plans->rows);
    free(plans->places);
    free(plans->states);
}

/* NULL unless the row skips or is measured. */
static const saker_predictor *predictor_of(const sk_batch_row *row) {
    return row->request.skips || row->measured ? row->request.predictor : NULL;
}

saker_status sk_plans_start(sk_plans *plans, const sk_batch *batch, size_t width,
                            saker_error *error) {
    plans->all = batch;
    plans->running = *batch;
    plans->width = width;
    plans->any = false;
    for (size_t i = 0; i < batch->count; i++)
        plans->any |= predictor_of(&batch->rows[i]) != NULL;
    if (plans->any && (!SK_RESERVE(plans->rows, plans->row_capacity, batch->count) ||
                       !SK_RESERVE(plans->places, plans->place_capacity, batch->count) ||
                       !SK_RESERVE(plans->states, plans->state_capacity, batch->count * width)))
        return sk_fail_memory(error);
    return SAKER_OK;
}

static bool exits_before(const sk_batch_row *row, int32_t layer) {
    return predictor_of(row) && row->request.predictor->span.exit_layer + 1 == layer;
}

static bool returns_at(const sk_batch_row *row, int32_t layer) {
    return predictor_of(row) && row->request.predictor->span.skip_to == layer;
}

static bool runs(const sk_batch_row *row, int32_t layer) {
    return !row->request.skips || layer <= row->request.predictor->span.exit_layer ||
           layer >= row->request.predictor->span.skip_to;
}

static bool is_boundary(const sk_batch *batch, int32_t layer) {
    for (size_t i = 0; i < batch->count; i++)
        if (exits_before(&batch->rows[i], layer) || returns_at(&batch->rows[i], layer))
            return true;
    return false;
}

static float *state_of(const sk_plans *plans, size_t index) {
    return plans->states + index * plans->width;
}

static void copy_state(const sk_plans *plans, float *to, size_t index) {
    memcpy(to, state_of(plans, index), plans->width * sizeof *to);
}

static void start_subset(sk_plans *plans) {
    plans->running = (sk_batch){plans->rows, 0};
}

/* A transient row's parent has its plan, and so is in the subset already. */
static void add_to_subset(sk_plans *plans, size_t index, float *carried) {
    sk_batch_row row = plans->all->rows[index];
    if (row.transient_parent != SK_NO_ROW)
        row.transient_parent = plans->places[row.transient_parent];
    row.carried = carried;
    plans->places[index] = (int32_t)plans->running.count;
    plans->rows[plans->running.count++] = row;
}

static void choose_running(sk_plans *plans, int32_t layer) {
    start_subset(plans);
    for (size_t i = 0; i < plans->all->count; i++)
        if (runs(&plans->all->rows[i], layer))
            add_to_subset(plans, i, state_of(plans, i));
}

/* A row that is measured goes on from its own state, so the predictor gets a copy. */
static saker_status predict(sk_plans *plans, sk_backend *backend, const saker_predictor *predictor,
                            saker_error *error) {
    start_subset(plans);
    for (size_t i = 0; i < plans->all->count; i++) {
        const sk_batch_row *row = &plans->all->rows[i];
        if (predictor_of(row) != predictor)
            continue;
        if (row->measured)
            copy_state(plans, row->measured, i);
        add_to_subset(plans, i, row->measured ? row->measured : state_of(plans, i));
    }
    SK_TRY(backend->ops->resume(backend, &plans->running, error));
    SK_TRY(sk_predictor_run(predictor, backend, error));
    backend->ops->suspend(backend, &plans->running);
    return SAKER_OK;
}

static bool is_first_with_its_predictor(const sk_batch *batch, size_t index) {
    for (size_t before = index; before--;)
        if (predictor_of(&batch->rows[before]) == predictor_of(&batch->rows[index]))
            return false;
    return true;
}

saker_status sk_plans_enter_layer(sk_plans *plans, sk_backend *backend, int32_t layer,
                                  saker_error *error) {
    if (!plans->any || !is_boundary(plans->all, layer))
        return SAKER_OK;
    choose_running(plans, layer - 1);
    backend->ops->suspend(backend, &plans->running);
    for (size_t i = 0; i < plans->all->count; i++) {
        const sk_batch_row *row = &plans->all->rows[i];
        if (row->measured && returns_at(row, layer))
            copy_state(plans, row->measured + plans->width, i);
        if (exits_before(row, layer) && is_first_with_its_predictor(plans->all, i))
            SK_TRY(predict(plans, backend, row->request.predictor, error));
    }
    choose_running(plans, layer);
    return backend->ops->resume(backend, &plans->running, error);
}
