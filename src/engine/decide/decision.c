#include "engine/decide/decision.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"

saker_status sk_decision_create(const saker_schema *schema, const saker_decide_options *options,
                                saker_decision **created, saker_error *error) {
    *created = NULL;
    saker_decision *decision = malloc(sizeof *decision);
    if (!decision)
        return sk_fail_memory(error);
    bool has_sets = options->error_rate > 0;
    *decision = (saker_decision){
        .schema = schema,
        .answers = calloc(schema->field_count, sizeof *decision->answers),
        .probabilities = calloc(schema->choice_count, sizeof *decision->probabilities),
        .in_set = has_sets ? calloc(schema->choice_count, sizeof *decision->in_set) : NULL,
        .has_valid_mass = options->valid_mass,
        .shown_choices = options->best_only ? 1 : SK_TOP_CHOICES};
    if (!decision->answers || !decision->probabilities || (has_sets && !decision->in_set)) {
        saker_decision_free(decision);
        return sk_fail_memory(error);
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        size_t first = schema->fields[i].first_choice;
        decision->probabilities[first] = schema->fields[i].shown.choice_count == 1;
        decision->answers[i] = (saker_answer){.probabilities = decision->probabilities + first,
                                              .valid_mass = NAN,
                                              .in_set = has_sets ? decision->in_set + first : NULL};
    }
    *created = decision;
    return SAKER_OK;
}

void saker_decision_free(saker_decision *decision) {
    if (!decision)
        return;
    free(decision->answers);
    free(decision->probabilities);
    free(decision->in_set);
    free(decision);
}

size_t sk_decision_best(const saker_decision *decision, size_t field, size_t best[SK_TOP_CHOICES]) {
    const double *probabilities = decision->answers[field].probabilities;
    size_t count = 0;
    for (size_t choice = 0; choice < decision->schema->fields[field].shown.choice_count; choice++) {
        size_t place = count;
        for (; place && probabilities[best[place - 1]] < probabilities[choice]; place--)
            if (place < decision->shown_choices)
                best[place] = best[place - 1];
        if (place < decision->shown_choices)
            best[place] = choice;
        count += count < decision->shown_choices;
    }
    return count;
}

static saker_status conclude(saker_answer *answer, const saker_field *field, saker_error *error) {
    for (size_t i = 0; i < field->choice_count; i++) {
        if (!isfinite(answer->probabilities[i]))
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "field \"%.60s\": the model's scores are not finite", field->name);
        if (answer->probabilities[i] > answer->probabilities[answer->choice])
            answer->choice = i;
    }
    for (size_t i = 0; answer->in_set && i < field->choice_count; i++)
        answer->unsure |= answer->in_set[i] != (i == answer->choice);
    return SAKER_OK;
}

saker_status sk_decision_conclude(saker_decision *decision, saker_error *error) {
    for (size_t i = 0; i < decision->schema->field_count; i++)
        SK_TRY(conclude(&decision->answers[i], &decision->schema->fields[i].shown, error));
    return SAKER_OK;
}

const saker_answer *saker_decision_answer(const saker_decision *decision, size_t field) {
    return field < decision->schema->field_count ? &decision->answers[field] : NULL;
}

void saker_decision_describe(const saker_decision *decision, saker_decision_info *info) {
    sk_info_write(info, &decision->info, sizeof decision->info);
}
