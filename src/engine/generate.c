/* The loop that drives one generator with one sequence. */
#include "saker/generate.h"

#include <stdlib.h>

#include "decode/generation.h"
#include "engine/adapter.h"
#include "engine/generator.h"

static saker_status check_adapter(const saker_sequence *sequence, const saker_adapter *wanted,
                                  saker_error *error) {
    const sk_adapter *adapter;
    SK_TRY(sk_choose_adapter(sequence->model, wanted, &adapter, error));
    if (wanted && adapter != sequence->timeline.adapter)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the sequence was not made with this adapter");
    return SAKER_OK;
}

static saker_status drive(sk_generator *generator, saker_sequence *sequence, saker_row *rows,
                          saker_error *error) {
    const saker_generate_options *options = sk_generator_options(generator);
    saker_step_options step_options = {sizeof step_options, options->cancel, options->user};
    SK_TRY(check_adapter(sequence, options->adapter, error));
    sk_generator_attach(generator, sequence);
    while (sk_generator_phase(generator) != SK_PHASE_FINISHED) {
        size_t count;
        size_t most = sk_turn_rows(&sequence->model->turns, sk_model_prompt_rows(sequence->model));
        SK_TRY(sk_generator_plan(generator, rows, most, &count, error));
        SK_TRY(sk_generator_draft(generator, rows, most, (sk_step_load){count, 1}, &count, error));
        saker_status status = saker_step(saker_sequence_model(sequence), rows, count, sizeof *rows,
                                         &step_options, error);
        if (status == SAKER_ERROR_CANCELLED)
            return sk_generator_cancel(generator, error);
        SK_TRY(status);
        SK_TRY(sk_generator_advance(generator, error));
    }
    return SAKER_OK;
}

saker_status saker_generate(saker_sequence *sequence, const saker_token *prompt, size_t count,
                            const saker_generate_options *options, saker_generation *generation,
                            saker_error *error) {
    SK_TRY(sk_generation_empty(generation, error));
    if (!sequence)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the sequence is NULL");
    sk_generator *generator;
    SK_TRY(sk_generator_create(saker_sequence_model(sequence), prompt, count, options, &generator,
                               error));
    saker_row *rows = calloc(sk_model_prompt_rows(sequence->model), sizeof *rows);
    saker_status status = rows ? drive(generator, sequence, rows, error) : sk_fail_memory(error);
    free(rows);
    if (status == SAKER_OK)
        status = sk_generator_result(generator, generation, error);
    sk_generator_free(generator);
    return status;
}
