/* A tree of token lists, which handles only integers. It is stored as its leaves in order, each
 * with the depth at which it branches off the one before. No leaf is a prefix of another. */
#ifndef SK_STATE_PREFIX_TREE_H
#define SK_STATE_PREFIX_TREE_H

#include "saker/common.h"

/* Lists of different adapters have nothing in common, whatever their tokens. */
typedef struct sk_prefix {
    const saker_token *tokens; /* [length] */
    size_t length;
    uint64_t adapter; /* its identity, or 0 */
} sk_prefix;

typedef struct sk_leaf {
    uint64_t adapter;
    const saker_token *tokens; /* [length], borrowed */
    size_t length;
    size_t branch; /* tokens in common with the leaf before */
    uint64_t last_use;
    void *value;
    bool spared; /* may be set: it is the victim only if all leaves are spared */
} sk_leaf;

/* Starts as {0}. Adding or removing a leaf moves the others. */
typedef struct sk_prefix_tree {
    sk_leaf *leaves; /* [count] */
    size_t count, capacity;
    uint64_t clock; /* how many lists were added */
} sk_prefix_tree;

typedef struct sk_match {
    sk_leaf *leaf; /* NULL if no leaf starts as the list does */
    size_t length;
} sk_match;

size_t sk_common_prefix(const saker_token *a, size_t a_count, const saker_token *b, size_t b_count);

/* A leaf that has the longest prefix in common with the list. */
sk_match sk_prefix_find(const sk_prefix_tree *tree, sk_prefix list);

/* Notes that a match was put to use. Borrowing a leaf's opening alone does not keep it young. */
void sk_prefix_touch(const sk_prefix_tree *tree, sk_match match);

/* Makes sure that the next list to be added needs no memory. False if there is none. */
bool sk_prefix_reserve(sk_prefix_tree *tree);

/* Adds a list. Returns the value that the tree has no use for, if any: that of the leaf which the
 * list extends, or `value` itself if a leaf covers the list, the list is empty or memory ran out.
 */
void *sk_prefix_add(sk_prefix_tree *tree, sk_prefix list, void *value);

void sk_prefix_remove(sk_prefix_tree *tree, sk_leaf *leaf);

/* How many of a leaf's last tokens no other leaf has. Its length may be lowered by fewer. */
size_t sk_prefix_own_length(const sk_prefix_tree *tree, const sk_leaf *leaf);

/* The leaf that is least worth keeping, or NULL: the one with the greatest age for each token that
 * would be lost with it. So a long list outlives many short ones, but not for ever. */
sk_leaf *sk_prefix_victim(const sk_prefix_tree *tree);

#endif
