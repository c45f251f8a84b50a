/* One text's way through a tree, in rounds: it says which branches it wants, and turns their logits
 * into probabilities. It never sees a model. */
#ifndef SK_ENGINE_DECIDE_SEARCH_H
#define SK_ENGINE_DECIDE_SEARCH_H

#include "engine/decide/decision.h"

typedef struct sk_lead {
    const sk_branch *branch;
    double mass;
} sk_lead;

/* Starts with its first three fields set. */
typedef struct sk_search {
    const sk_tree *tree;
    saker_decision *decision; /* receives the probabilities */
    double temperature;

    bool *wanted;   /* [branch_count], in this round */
    double *masses; /* [branch_count], of the branches that were reached */
    sk_lead *leads; /* [lead_count], reached and not wanted */
    size_t lead_count;
    size_t breadth; /* how many leads of each field the next round may take */
} sk_search;

/* Plans the first round. Free the search even if this fails. */
saker_status sk_search_start(sk_search *search, bool expand_all, saker_error *error);
void sk_search_free(sk_search *search);

/* Takes the candidates' logits of a wanted branch. A round's branches come in the tree's order. */
void sk_search_take(sk_search *search, const sk_branch *branch, const float *logits);

/* Plans the next round, and notes each field's unexpanded mass. Returns false if none is needed:
 * no lead is then likelier than any of its field's best choices. */
bool sk_search_continue(sk_search *search);

#endif
