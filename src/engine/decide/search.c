#include "engine/decide/search.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/number.h"

enum { FIRST_BREADTH = 8 };

saker_status sk_search_start(sk_search *search, bool expand_all, saker_error *error) {
    size_t count = search->tree->branch_count;
    search->wanted = calloc(count + 1, sizeof *search->wanted);
    search->masses = calloc(count + 1, sizeof *search->masses);
    search->leads = calloc(count + 1, sizeof *search->leads);
    if (!search->wanted || !search->masses || !search->leads)
        return sk_fail_memory(error);
    search->breadth = SK_MIN(2 * search->decision->shown_choices, (size_t)FIRST_BREADTH);
    for (size_t i = 0; i < count; i++) {
        search->wanted[i] = expand_all || search->tree->branches[i]->is_eager;
        search->masses[i] = search->tree->branches[i]->is_first;
    }
    return SAKER_OK;
}

void sk_search_free(sk_search *search) {
    free(search->wanted);
    free(search->masses);
    free(search->leads);
}

void sk_search_take(sk_search *search, const sk_branch *branch, const float *logits) {
    double peak = logits[0], total = 0;
    for (size_t i = 1; i < branch->count; i++)
        peak = fmax(peak, logits[i]);
    for (size_t i = 0; i < branch->count; i++)
        total += exp((logits[i] - peak) / search->temperature);
    search->wanted[branch->index] = false;
    for (size_t i = 0; i < branch->count; i++) {
        double share = exp((logits[i] - peak) / search->temperature) / total;
        double mass = search->masses[branch->index] * share;
        const sk_branch *next = branch->outcomes[i].branch;
        /* A NaN goes to a choice at once, where it fails the decision. */
        if (!next || isnan(mass))
            search->decision->probabilities[branch->outcomes[i].choice] = mass;
        else if (search->wanted[next->index])
            search->masses[next->index] = mass;
        else
            search->leads[search->lead_count++] = (sk_lead){next, mass};
    }
}

/* By field, and then the likeliest first. */
static int compare_leads(const void *left, const void *right) {
    const sk_lead *a = left, *b = right;
    if (a->branch->field != b->branch->field)
        return a->branch->field < b->branch->field ? -1 : 1;
    if (a->mass != b->mass)
        return a->mass > b->mass ? -1 : 1;
    return (a->branch->index > b->branch->index) - (a->branch->index < b->branch->index);
}

/* A choice must be likelier than this to be among its field's best. */
static double bar_of(const saker_decision *decision, size_t field) {
    size_t best[SK_TOP_CHOICES] = {0}, count = sk_decision_best(decision, field, best);
    return decision->answers[field].probabilities[best[count - 1]];
}

bool sk_search_continue(sk_search *search) {
    saker_decision *decision = search->decision;
    for (size_t i = 0; i < decision->schema->field_count; i++)
        decision->answers[i].unexpanded_mass = 0;
    qsort(search->leads, search->lead_count, sizeof *search->leads, compare_leads);
    size_t count = search->lead_count, field = SIZE_MAX, taken = 0;
    double bar = 0;
    search->lead_count = 0;
    for (size_t i = 0; i < count; i++) {
        sk_lead lead = search->leads[i];
        if (lead.branch->field != field) {
            field = lead.branch->field;
            bar = bar_of(decision, field);
            taken = 0;
        }
        if (lead.mass > bar && taken++ < search->breadth) {
            search->wanted[lead.branch->index] = true;
            search->masses[lead.branch->index] = lead.mass;
        } else {
            decision->answers[field].unexpanded_mass += lead.mass;
            search->leads[search->lead_count++] = lead;
        }
    }
    /* A flat distribution over thousands of choices still ends within a few rounds. */
    search->breadth = SK_MIN(2 * search->breadth, (size_t)SAKER_MAX_CHOICES);
    return search->lead_count < count;
}
