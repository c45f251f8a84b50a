#include "engine/decide/bias.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "engine/decide/decision.h"
#include "engine/decide/pass.h"

/* A blank text overstates the leaning among an enum's choices, so only a part is taken away. */
#define ENUM_STRENGTH 0.5

/* What a text does not say is most likely false, so a blank one should give `true` no more. */
#define TRUE_OF_BLANK 0.15

static const saker_text blanks[] = {{"N/A", 3}, {"", 0}, {"[MASK]", 6}};
enum { BLANKS = SK_COUNT(blanks) };

/* The choices beyond a candidate. */
typedef struct subtree {
    double mass, choices;
} subtree;

static subtree beyond(sk_outcome outcome, const subtree *branches,
                      saker_decision *const *decisions) {
    if (outcome.branch)
        return branches[outcome.branch->index];
    subtree leaf = {0, 1};
    for (size_t i = 0; i < BLANKS; i++)
        leaf.mass += decisions[i]->probabilities[outcome.choice] / BLANKS;
    return leaf;
}

/* A candidate is judged by the mean of its choices, so that sharing a token counts for nothing. */
static double offset_of(const sk_field *field, size_t choice, subtree part) {
    double mean = part.mass / part.choices, leaning = log(mean + DBL_MIN);
    if (field->shown.type != SAKER_FIELD_BOOLEAN)
        return -ENUM_STRENGTH * leaning;
    if (choice == field->first_choice)
        return mean > TRUE_OF_BLANK ? log(TRUE_OF_BLANK) - leaning : 0;
    return mean < 1 - TRUE_OF_BLANK ? log(1 - TRUE_OF_BLANK) - leaning : 0;
}

static saker_status find_offsets(const saker_decider *decider, saker_decision *const *decisions,
                                 float *offsets, saker_error *error) {
    const sk_tree *tree = &decider->tree;
    subtree *totals = calloc(tree->branch_count + 1, sizeof *totals);
    if (!totals)
        return sk_fail_memory(error);
    for (size_t index = tree->branch_count; index--;) {
        const sk_branch *branch = tree->branches[index];
        const sk_field *field = &decider->schema->fields[branch->field];
        for (size_t i = 0; i < branch->count; i++) {
            subtree part = beyond(branch->outcomes[i], totals, decisions);
            totals[index].mass += part.mass;
            totals[index].choices += part.choices;
            offsets[branch->first_candidate + i] =
                (float)offset_of(field, branch->outcomes[i].choice, part);
        }
    }
    free(totals);
    return SAKER_OK;
}

static saker_status score_blanks(saker_decider *decider, const saker_decide_options *given,
                                 saker_decision **decisions, saker_error *error) {
    saker_decide_options options = {.temperature = 1,
                                    .expand_all = true,
                                    .keep_bias = true,
                                    .cancel = given->cancel,
                                    .user = given->user};
    for (size_t i = 0; i < BLANKS; i++)
        SK_TRY(sk_decision_create(decider->schema, &options, &decisions[i], error));
    saker_error errors[BLANKS] = {0};
    SK_TRY(sk_pass_run(decider, blanks, BLANKS, &options, decisions, errors, error));
    for (size_t i = 0; i < BLANKS; i++)
        if (errors[i].status != SAKER_OK)
            return sk_fail(error, errors[i].status, "measuring the bias: %s", errors[i].message);
    return SAKER_OK;
}

/* Threads that come at once each measure, and get the same bits. */
saker_status sk_bias_offsets(saker_decider *decider, const saker_decide_options *options,
                             const float **offsets, saker_error *error) {
    *offsets = options->keep_bias ? NULL : atomic_load(&decider->bias_offsets);
    if (*offsets || options->keep_bias)
        return SAKER_OK;
    saker_decision *decisions[BLANKS] = {0};
    float *found = calloc(decider->tree.candidate_count + 1, sizeof *found), *none = NULL;
    saker_status status =
        found ? score_blanks(decider, options, decisions, error) : sk_fail_memory(error);
    if (status == SAKER_OK)
        status = find_offsets(decider, decisions, found, error);
    if (status != SAKER_OK || !atomic_compare_exchange_strong(&decider->bias_offsets, &none, found))
        free(found);
    for (size_t i = 0; i < BLANKS; i++)
        saker_decision_free(decisions[i]);
    *offsets = atomic_load(&decider->bias_offsets);
    return status;
}
