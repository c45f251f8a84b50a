/* The prefix tree, against a search of all its leaves. */
#include "support.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "state/prefix_tree.h"

enum { LISTS = 2000, LONGEST = 150 };

static saker_token lists[LISTS][LONGEST];

static size_t common_length(const sk_leaf *leaf, sk_prefix list) {
    size_t length = 0;
    while (leaf->adapter == list.adapter && length < SK_MIN(list.length, leaf->length) &&
           leaf->tokens[length] == list.tokens[length])
        length++;
    return length;
}

static size_t longest_prefix(const sk_prefix_tree *tree, sk_prefix list, const sk_leaf *except) {
    size_t longest = 0;
    for (size_t i = 0; i < tree->count; i++)
        if (&tree->leaves[i] != except)
            longest = SK_MAX(longest, common_length(&tree->leaves[i], list));
    return longest;
}

static void check_own_lengths(const sk_prefix_tree *tree) {
    for (size_t i = 0; i < tree->count; i++) {
        const sk_leaf *leaf = &tree->leaves[i];
        size_t shared =
            longest_prefix(tree, (sk_prefix){leaf->tokens, leaf->length, leaf->adapter}, leaf);
        assert_true(shared < leaf->length);
        assert_int_equal(sk_prefix_own_length(tree, leaf), leaf->length - shared);
    }
}

static void finds_the_longest_prefix_through_any_changes(void **state) {
    (void)state;
    sk_prefix_tree tree = {0};
    uint64_t random = 0;
    for (size_t i = 0; i < LISTS; i++) {
        saker_token *list = lists[i];
        for (size_t j = 0; j < LONGEST; j++)
            list[j] = (random = sk_mix(random)) % 60 ? 1 : (saker_token)(random >> 32 & 2);
        size_t count = (random >> 8) % LONGEST;
        sk_prefix key = {list, count, (random >> 40) % 3};
        size_t longest = longest_prefix(&tree, key, NULL);
        sk_match match = sk_prefix_find(&tree, key);
        assert_int_equal(match.length, longest);
        assert_int_equal(match.leaf ? common_length(match.leaf, key) : 0, longest);

        size_t leaves = tree.count;
        void *needless = sk_prefix_add(&tree, key, list);
        assert_int_equal(needless == list, longest == count);
        assert_int_equal(tree.count, leaves + !needless);
        assert_int_equal(sk_prefix_find(&tree, key).length, count);
        if (tree.count > 20)
            sk_prefix_remove(&tree, sk_prefix_victim(&tree));
        sk_leaf *victim = sk_prefix_victim(&tree);
        if (victim)
            victim->length -= sk_prefix_own_length(&tree, victim) / 2;
        check_own_lengths(&tree);
    }
    free(tree.leaves);
}

/* How many lists of 5 tokens, of which the tree has room for 4, one of LONGEST outlives. */
static size_t lifetime(size_t reused_length) {
    static const saker_token long_list[LONGEST] = {-1};
    sk_prefix_tree tree = {0};
    sk_prefix_add(&tree, (sk_prefix){long_list, LONGEST, 0}, &tree);
    size_t count = 0;
    for (; count < LISTS && sk_prefix_find(&tree, (sk_prefix){long_list, LONGEST, 0}).length;
         count++) {
        lists[count][0] = (saker_token)count;
        sk_prefix_add(&tree, (sk_prefix){lists[count], 5, 0}, &tree);
        sk_prefix_touch(&tree, sk_prefix_find(&tree, (sk_prefix){long_list, reused_length, 0}));
        if (tree.count > 5)
            sk_prefix_remove(&tree, sk_prefix_victim(&tree));
    }
    free(tree.leaves);
    return count;
}

static void a_long_list_outlives_short_ones_but_not_for_ever(void **state) {
    (void)state;
    assert_in_range(lifetime(0), 140, 160);
    assert_in_range(lifetime(10), 140, 160);
    assert_int_equal(lifetime(LONGEST - 10), LISTS);
}

static void a_spared_leaf_goes_last(void **state) {
    (void)state;
    const saker_token tokens[] = {1, 2, 3};
    sk_prefix_tree tree = {0};
    sk_prefix_add(&tree, (sk_prefix){tokens, 1, 0}, &tree);
    sk_prefix_add(&tree, (sk_prefix){tokens + 1, 2, 0}, &tree);
    for (size_t i = 0; i < 3; i++) {
        assert_ptr_equal(sk_prefix_victim(&tree), &tree.leaves[i % 2]);
        tree.leaves[i % 2].spared = true;
    }
    free(tree.leaves);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_longest_prefix_through_any_changes),
        cmocka_unit_test(a_long_list_outlives_short_ones_but_not_for_ever),
        cmocka_unit_test(a_spared_leaf_goes_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
