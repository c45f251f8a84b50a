/* Keeping, calibrating and judging the answers of one method. */
#include <string.h>

#include "engine/fit/fit.h"
#include "engine/fit/scaling.h"

saker_status sk_answers_create(sk_fit *fit, sk_answers *answers) {
    const saker_schema *schema = fit->schema;
    *answers = (sk_answers){
        .probabilities =
            sk_arena_alloc(&fit->arena, fit->count, schema->choice_count * sizeof(double)),
        .given = sk_arena_alloc(&fit->arena, fit->count, sizeof(bool)),
        .scalings = sk_arena_alloc(&fit->arena, schema->field_count, sizeof(double *))};
    bool whole = answers->probabilities && answers->given && answers->scalings;
    return whole ? SAKER_OK : sk_fail_memory(fit->error);
}

double *sk_answer(const sk_fit *fit, const sk_answers *answers, size_t example, size_t field) {
    return answers->probabilities + example * fit->schema->choice_count +
           fit->schema->fields[field].first_choice;
}

bool sk_is_judged(const sk_fit *fit, const sk_answers *answers, size_t example, size_t field) {
    return answers->given[example] && fit->examples[example].labels[field] != SAKER_NO_LABEL;
}

static saker_status scale(sk_fit *fit, sk_answers *answers, size_t field, const double *scores,
                          sk_arena *scratch) {
    size_t choices = fit->schema->fields[field].shown.choice_count;
    int32_t *labels = sk_arena_alloc(scratch, fit->count, sizeof *labels);
    double *held_out = sk_arena_alloc(scratch, fit->count, choices * sizeof *held_out);
    answers->scalings[field] = sk_arena_alloc(&fit->profile->arena, choices + 1, sizeof(double));
    if (!labels || !held_out || !answers->scalings[field])
        return sk_fail_memory(fit->error);
    sk_scored data = {scores, labels, 0, choices};
    for (size_t i = 0; i < fit->count; i++)
        if (sk_is_judged(fit, answers, i, field))
            labels[data.count++] = fit->examples[i].labels[field];
    SK_TRY(sk_scaling_validate(&data, answers->scalings[field], held_out, fit->error));
    for (size_t i = 0; i < fit->count; i++)
        if (sk_is_judged(fit, answers, i, field)) {
            memcpy(sk_answer(fit, answers, i, field), held_out, choices * sizeof *held_out);
            held_out += choices;
        }
    return SAKER_OK;
}

saker_status sk_answers_scale(sk_fit *fit, sk_answers *answers, size_t field,
                              const double *scores) {
    sk_arena scratch = {0};
    saker_status status = scale(fit, answers, field, scores, &scratch);
    sk_arena_free(&scratch);
    return status;
}

void sk_answers_tally(const sk_fit *fit, const sk_answers *answers, const sk_answers *among,
                      size_t field, sk_tally *tally) {
    for (size_t i = 0; answers->count && among->count && i < fit->count; i++)
        if (sk_is_judged(fit, among, i, field))
            sk_tally_add(tally, &fit->schema->fields[field].shown,
                         sk_answer(fit, answers, i, field), fit->examples[i].labels[field]);
}

sk_tally sk_answers_total(const sk_fit *fit, const sk_answers *answers, const sk_answers *among) {
    sk_tally tally = {0};
    for (size_t field = 0; field < fit->schema->field_count; field++)
        sk_answers_tally(fit, answers, among, field, &tally);
    return tally;
}
