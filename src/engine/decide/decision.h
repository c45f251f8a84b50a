/* What stands behind the public decision. */
#ifndef SK_ENGINE_DECIDE_DECISION_H
#define SK_ENGINE_DECIDE_DECISION_H

#include "engine/decide/tree.h"

struct saker_decision {
    const saker_schema *schema;
    saker_answer *answers; /* [field_count], which point into the next two */
    double *probabilities; /* [choice_count] */
    bool *in_set;          /* [choice_count], or NULL */
    bool has_valid_mass;
    size_t shown_choices; /* of each field; at most SK_TOP_CHOICES */
    saker_decision_info info;
};

/* All probabilities start as 0, but that of a field's only choice. */
saker_status sk_decision_create(const saker_schema *schema, const saker_decide_options *options,
                                saker_decision **created, saker_error *error);

/* Chooses the answers, once the probabilities and the sets are final. */
saker_status sk_decision_conclude(saker_decision *decision, saker_error *error);

/* Lists a field's likeliest choices, the best first and the earlier in a tie. Returns how many. */
size_t sk_decision_best(const saker_decision *decision, size_t field, size_t best[SK_TOP_CHOICES]);

#endif
