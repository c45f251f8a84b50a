#include "engine/skip/early_exit.h"

#include <math.h>

#include "engine/skip/rows.h"

saker_status sk_early_exit_check(const saker_skip *options, const saker_model *model,
                                 saker_error *error) {
    if (!options->predictor)
        return SAKER_OK;
    if (options->mode != SAKER_SKIP_VERIFIED && options->mode != SAKER_SKIP_LOSSY)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "skip.mode %d is unknown", (int)options->mode);
    if (isnan(options->nci_threshold) || isnan(options->fidelity_threshold))
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the thresholds of skip must be numbers");
    return sk_predictor_check(options->predictor, &model->network, error);
}

void sk_early_exit_drop_fork(sk_early_exit *early) {
    saker_sequence_free(early->fork);
    early->fork = NULL;
}

static void shorten(saker_sequence *sequence, size_t length) {
    if (length < (size_t)sequence->length)
        sk_sequence_shorten(sequence, length);
}

/* Once a prompt has failed the gate its reply is still measured, as part of the next prompt. */
void sk_early_exit_rewind(sk_early_exit *early, saker_sequence *own, size_t length) {
    if (early->fork) {
        shorten(early->fork, length);
        if ((size_t)early->fork->length >= early->prompt_count)
            return;
        sk_early_exit_drop_fork(early);
    }
    if (sk_sequence_is_lossy(own))
        length = 0;
    if (sk_early_exit_awaits_fork(early))
        length = SK_MIN(length, early->prompt_count);
    if (early->options.predictor)
        length = sk_sequence_measured_point(own, early->options.predictor, length);
    shorten(own, length);
}

saker_status sk_early_exit_begin_step(sk_early_exit *early, const saker_sequence *own,
                                      saker_error *error) {
    if (sk_early_exit_awaits_fork(early) && (size_t)own->length == early->prompt_count)
        return saker_sequence_fork(own, &early->fork, error);
    return SAKER_OK;
}

void sk_early_exit_plan(sk_early_exit *early, saker_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        rows[i].predictor = early->options.predictor;
        rows[i].skips = early->fork != NULL;
    }
    if (early->fork && count)
        rows[0].layers_run = &early->layers_run;
}

void sk_early_exit_end_step(sk_early_exit *early) {
    if (early->fork)
        early->report.saved_layers += early->options.predictor->layers - early->layers_run;
}

bool sk_early_exit_judge(sk_early_exit *early, const saker_sequence *own) {
    const saker_skip *options = &early->options;
    if (!options->predictor)
        return false;
    sk_similarity found = sk_sequence_similarity(own, early->prompt_count);
    early->report = (saker_skip_report){.measured = true,
                                        .early = found.nci > options->nci_threshold &&
                                                 found.fidelity > options->fidelity_threshold,
                                        .nci = found.nci,
                                        .fidelity = found.fidelity};
    return early->report.early && options->mode == SAKER_SKIP_VERIFIED;
}
