#include "state/prefix_tree.h"

#include <string.h>

#include "base/buffer.h"
#include "base/number.h"

enum { STRIDE = 64 }; /* tokens that one memcmp compares */

size_t sk_common_prefix(const saker_token *a, size_t a_count, const saker_token *b,
                        size_t b_count) {
    size_t most = SK_MIN(a_count, b_count), length = 0;
    while (most - length >= STRIDE && memcmp(a + length, b + length, STRIDE * sizeof *a) == 0)
        length += STRIDE;
    while (length < most && a[length] == b[length])
        length++;
    return length;
}

/* Where a list belongs among the leaves, and what it has in common with the two beside it. */
typedef struct place {
    size_t index, before, after;
} place;

static bool comes_before(const sk_leaf *leaf, sk_prefix list, size_t common) {
    if (leaf->adapter != list.adapter)
        return leaf->adapter < list.adapter;
    return common < list.length &&
           (common == leaf->length || leaf->tokens[common] < list.tokens[common]);
}

static place locate(const sk_prefix_tree *tree, sk_prefix list) {
    place found = {0};
    for (size_t end = tree->count; found.index < end;) {
        size_t middle = found.index + (end - found.index) / 2;
        const sk_leaf *leaf = &tree->leaves[middle];
        size_t common = leaf->adapter == list.adapter
                            ? sk_common_prefix(leaf->tokens, leaf->length, list.tokens, list.length)
                            : 0;
        if (comes_before(leaf, list, common)) {
            found.index = middle + 1;
            found.before = common;
        } else {
            end = middle;
            found.after = common;
        }
    }
    return found;
}

static sk_match best_neighbour(const sk_prefix_tree *tree, place at) {
    if (at.before > at.after)
        return (sk_match){&tree->leaves[at.index - 1], at.before};
    return (sk_match){at.after ? &tree->leaves[at.index] : NULL, at.after};
}

sk_match sk_prefix_find(const sk_prefix_tree *tree, sk_prefix list) {
    return best_neighbour(tree, locate(tree, list));
}

void sk_prefix_touch(const sk_prefix_tree *tree, sk_match match) {
    if (!match.leaf)
        return;
    size_t unused = match.leaf->length - match.length;
    if (unused <= sk_prefix_own_length(tree, match.leaf) / 2)
        match.leaf->last_use = tree->clock;
}

bool sk_prefix_reserve(sk_prefix_tree *tree) {
    return SK_RESERVE(tree->leaves, tree->capacity, tree->count + 1);
}

void *sk_prefix_add(sk_prefix_tree *tree, sk_prefix list, void *value) {
    tree->clock++;
    place at = locate(tree, list);
    sk_match match = best_neighbour(tree, at);
    if (match.length == list.length) {
        sk_prefix_touch(tree, match);
        return value;
    }
    sk_leaf added = {list.adapter, list.tokens, list.length,
                     at.before,    tree->clock, .value = value};
    if (match.leaf && match.length == match.leaf->length) {
        void *replaced = match.leaf->value;
        added.branch = match.leaf->branch;
        *match.leaf = added;
        return replaced;
    }
    if (!sk_prefix_reserve(tree))
        return value;
    sk_leaf *leaf = &tree->leaves[at.index];
    if (at.index < tree->count)
        leaf->branch = at.after;
    memmove(leaf + 1, leaf, (tree->count++ - at.index) * sizeof *leaf);
    *leaf = added;
    return NULL;
}

void sk_prefix_remove(sk_prefix_tree *tree, sk_leaf *leaf) {
    size_t following = --tree->count - (size_t)(leaf - tree->leaves);
    if (following)
        leaf[1].branch = SK_MIN(leaf[0].branch, leaf[1].branch);
    memmove(leaf, leaf + 1, following * sizeof *leaf);
}

size_t sk_prefix_own_length(const sk_prefix_tree *tree, const sk_leaf *leaf) {
    size_t after = leaf + 1 < tree->leaves + tree->count ? leaf[1].branch : 0;
    return leaf->length - SK_MAX(leaf->branch, after);
}

static bool is_worth_less(const sk_prefix_tree *tree, const sk_leaf *a, const sk_leaf *b) {
    if (a->spared != b->spared)
        return b->spared;
    uint64_t a_age = tree->clock - a->last_use + 1, b_age = tree->clock - b->last_use + 1;
    return a_age * sk_prefix_own_length(tree, b) > b_age * sk_prefix_own_length(tree, a);
}

sk_leaf *sk_prefix_victim(const sk_prefix_tree *tree) {
    sk_leaf *victim = NULL;
    for (size_t i = 0; i < tree->count; i++)
        if (!victim || is_worth_less(tree, &tree->leaves[i], victim))
            victim = &tree->leaves[i];
    return victim;
}
