#include "engine/draft/speculator.h"

#include "engine/model.h"

saker_status sk_speculator_enlist(sk_speculator *speculator, sk_drafter *drafter,
                                  saker_error *error) {
    if (!drafter)
        return sk_fail_memory(error);
    speculator->contenders[speculator->count++].drafter = drafter;
    return SAKER_OK;
}

saker_status sk_speculator_init(sk_speculator *speculator, const saker_model *model,
                                const saker_generate_options *options, saker_error *error) {
    speculator->fixed = options->fixed_draft;
    if (options->on_draft)
        SK_TRY(sk_speculator_enlist(
            speculator, sk_callback_drafter(options, model->network.shape.vocabulary), error));
    if (options->ngram)
        SK_TRY(sk_speculator_enlist(speculator, sk_lookup_drafter((size_t)options->ngram), error));
    if (model->drafter)
        SK_TRY(sk_speculator_enlist(speculator, sk_model_drafter(model), error));
    return SAKER_OK;
}

void sk_speculator_free(sk_speculator *speculator) {
    for (size_t i = 0; i < speculator->count; i++)
        speculator->contenders[i].drafter->ops->destroy(speculator->contenders[i].drafter);
}

static saker_status draft_fully(sk_contender *contender, size_t *count, saker_error *error) {
    sk_draft *draft = &contender->draft;
    do {
        *count = draft->count;
        if (draft->count < draft->most)
            SK_TRY(contender->drafter->ops->guess(contender->drafter, draft, error));
    } while (draft->count > *count);
    return SAKER_OK;
}

static saker_status draft_while_it_pays(sk_contender *contender, sk_step_load load, size_t *count,
                                        saker_error *error) {
    sk_drafter *drafter = contender->drafter;
    sk_track_record *record = &contender->record;
    sk_draft *draft = &contender->draft;
    sk_step_costs costs = sk_model_step_costs(draft->sequence->model);
    double cost = drafter->ops->cost ? drafter->ops->cost(drafter) : 0;
    sk_forecast forecast = sk_forecast_start(&costs, load, draft->most, cost);

    /* A guess that costs nothing is worth making if the best one would pay. */
    double hope = cost > 0 ? sk_record_rate(record) : 1;
    bool trial = sk_record_wants_trial(record);
    while ((trial && draft->count == 0) || sk_forecast_promises_more(&forecast, hope)) {
        SK_TRY(drafter->ops->guess(drafter, draft, error));
        if (draft->count == 0) /* it had nothing to offer, so this is no round of its own */
            return SAKER_OK;
        if (draft->count == forecast.count)
            break;
        sk_forecast_add(&forecast, sk_record_chance(record, draft->confidence[forecast.count]));
    }
    size_t best = sk_forecast_best(&forecast);
    sk_record_end_round(record, sk_forecast_pays(&forecast));
    *count = SK_MAX(best, (size_t)trial);
    return SAKER_OK;
}

saker_status sk_speculator_draft(sk_speculator *speculator, const sk_draft *blank,
                                 sk_step_load load, saker_token_span *chosen, saker_error *error) {
    *chosen = (saker_token_span){0};
    for (size_t i = 0; i < speculator->count && chosen->count == 0; i++) {
        sk_contender *contender = &speculator->contenders[i];
        contender->draft = *blank;
        chosen->tokens = contender->draft.tokens;
        sk_drafter *drafter = speculator->chosen = contender->drafter;
        saker_status status = speculator->fixed
                                  ? draft_fully(contender, &chosen->count, error)
                                  : draft_while_it_pays(contender, load, &chosen->count, error);
        if (drafter->ops->end_round)
            drafter->ops->end_round(drafter);
        SK_TRY(status);
    }
    return SAKER_OK;
}

void sk_speculator_credit(const sk_speculator *speculator) {
    if (speculator->chosen->ops->credit)
        speculator->chosen->ops->credit(speculator->chosen);
}

saker_status sk_speculator_prepare(sk_speculator *speculator, saker_row *rows, size_t count,
                                   size_t position, saker_error *error) {
    for (size_t i = 0; i < speculator->count; i++) {
        sk_drafter *drafter = speculator->contenders[i].drafter;
        if (drafter->ops->prepare)
            SK_TRY(drafter->ops->prepare(drafter, rows, count, position, error));
    }
    return SAKER_OK;
}

/* Guesses after a wrong one say nothing of the drafter. */
static void judge(sk_contender *contender, saker_token_span known) {
    sk_draft *draft = &contender->draft;
    bool right = true;
    for (size_t i = 0; right && i < draft->count && draft->known.count + i < known.count; i++) {
        right = known.tokens[draft->known.count + i] == draft->tokens[i];
        sk_record_add(&contender->record, draft->confidence[i], right);
    }
    draft->count = 0;
}

saker_status sk_speculator_follow(sk_speculator *speculator, saker_sequence *sequence,
                                  saker_token_span known, bool finished, saker_error *error) {
    for (size_t i = 0; i < speculator->count; i++) {
        sk_drafter *drafter = speculator->contenders[i].drafter;
        judge(&speculator->contenders[i], known);
        if (drafter->ops->follow)
            SK_TRY(drafter->ops->follow(drafter, sequence, known, finished, error));
    }
    return SAKER_OK;
}
