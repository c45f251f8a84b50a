#include "engine/skip/rows.h"

static sk_store *ledger_store(const saker_sequence *sequence) {
    const sk_network *network = &sequence->model->network;
    return network->stores[network->ledger];
}

static sk_ledger *ledger_of(const saker_sequence *sequence) {
    return sequence->timeline.states[sequence->model->network.ledger];
}

/* An MTP head has no ledger. */
bool sk_sequence_is_lossy(const saker_sequence *sequence) {
    return !sequence->model->is_mtp && sk_ledger_skipped(ledger_of(sequence))->predictor;
}

static bool is_skipped(sk_span span, int32_t layer) {
    return layer > span.exit_layer && layer < span.skip_to;
}

static saker_status check_hidden_layers(const saker_row *row, saker_error *error) {
    bool missing = is_skipped(row->predictor->span, row->hidden_layer);
    for (size_t i = 0; i < row->earlier_layer_count; i++)
        missing |= is_skipped(row->predictor->span, row->earlier_layers[i]);
    if (missing)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a row asks for the state of a layer it skips");
    return SAKER_OK;
}

static saker_status check_lossy(const sk_batch_row *row, saker_error *error) {
    const saker_row *request = &row->request;
    sk_skipped skipped = *sk_ledger_skipped(ledger_of(request->sequence));
    if (!request->skips || request->predictor->identity != skipped.predictor ||
        row->position < skipped.start)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "this sequence has skipped layers from position %d on, so it takes only "
                       "rows from there that skip the same way",
                       skipped.start);
    return SAKER_OK;
}

static saker_status check_plan(const sk_batch_row *row, saker_error *error) {
    const saker_row *request = &row->request, *first = request->sequence->first_row;
    if (request->skips && !request->predictor)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a row that skips needs a predictor");
    if (request->predictor != first->predictor || request->skips != first->skips)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a sequence's rows in one step must agree in `predictor` and `skips`");
    if (request->predictor)
        SK_TRY(sk_predictor_check(request->predictor, &request->sequence->model->network, error));
    if (request->skips && request->hidden)
        SK_TRY(check_hidden_layers(request, error));
    return sk_sequence_is_lossy(request->sequence) ? check_lossy(row, error) : SAKER_OK;
}

saker_status sk_plan_layers(sk_batch_row *row, saker_error *error) {
    const saker_row *request = &row->request;
    SK_TRY(check_plan(row, error));
    if (!request->predictor || request->skips || request->transient)
        return SAKER_OK;
    sk_ledger *ledger = ledger_of(request->sequence);
    uint64_t predictor = request->predictor->identity;
    if (sk_ledger_reach(ledger, predictor, row->position) != row->position)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a row is to be measured, but those before it have no sums for its "
                       "predictor");
    row->measured =
        sk_ledger_add(ledger_store(request->sequence), ledger, predictor, row->position);
    return row->measured ? SAKER_OK : sk_fail_memory(error);
}

void sk_note_layers(const sk_batch_row *row) {
    const saker_row *request = &row->request;
    if (request->skips && !sk_sequence_is_lossy(request->sequence))
        *sk_ledger_skipped(ledger_of(request->sequence)) =
            (sk_skipped){request->predictor->identity, row->position};
}

size_t sk_sequence_measured_point(const saker_sequence *sequence, const saker_predictor *predictor,
                                  size_t length) {
    for (;;) {
        size_t reach =
            (size_t)sk_ledger_reach(ledger_of(sequence), predictor->identity, (int32_t)length);
        length =
            reach == (size_t)sequence->length ? reach : sk_sequence_resume_point(sequence, reach);
        if (length == reach)
            return length;
    }
}

sk_similarity sk_sequence_similarity(const saker_sequence *sequence, size_t length) {
    return sk_ledger_read(ledger_store(sequence), ledger_of(sequence), (int32_t)length);
}
