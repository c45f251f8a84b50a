/* A schema as tokens: the places where a field's choices part, each with the path that leads there.
 * Only those need logits. */
#ifndef SK_ENGINE_DECIDE_TREE_H
#define SK_ENGINE_DECIDE_TREE_H

#include "saker/generate.h"

#include "engine/decide/schema.h"

/* How many choices a result shows. They are always scored in full. */
enum { SK_TOP_CHOICES = 5 };

typedef struct sk_branch sk_branch;

/* Where a candidate leads: to a further branch, or else to one choice. */
typedef struct sk_outcome {
    const sk_branch *branch;
    size_t choice; /* among those of all fields; with a branch, one of those beyond it */
} sk_outcome;

struct sk_branch {
    saker_token_span path; /* at least one token, after the trunk */
    size_t field;
    size_t index;                  /* in the tree's `branches` */
    const saker_token *candidates; /* [count] */
    const sk_outcome *outcomes;    /* [count] */
    size_t count;
    size_t first_candidate; /* where its part starts in an array of all candidates */
    bool is_first;          /* of its field */
    bool is_eager;          /* so cheap or so sure to be needed that the first step takes it */
};

/* Starts as {0}. Immutable once built. */
typedef struct sk_tree {
    /* A prompt loses its last `dropped` tokens, which merge with what follows them, and gains the
     * trunk, with which all paths start. */
    size_t dropped;
    saker_token_span trunk;

    /* [branch_count], ordered by their paths as in a dictionary: neighbours share the most rows,
     * and each comes before those that it leads to. */
    const sk_branch **branches;
    size_t branch_count, candidate_count;
    size_t depth; /* of the longest path */
    sk_arena arena;
} sk_tree;

/* Free the tree even if this fails. */
saker_status sk_tree_build(sk_tree *tree, const saker_model *model, const saker_schema *schema,
                           saker_error *error);
void sk_tree_free(sk_tree *tree);

/* How many tokens two paths start with alike. */
size_t sk_shared_tokens(saker_token_span left, saker_token_span right);

#endif
