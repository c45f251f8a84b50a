/* A oneOf is an anyOf if no value satisfies two of its branches. That is shown by their types, by
 * their listed values, or by a required member of which the same holds. */
#include "decode/grammar/schema/compiler.h"

enum { MAX_PROOF_DEPTH = 6 };

typedef struct proof {
    int depth; /* of members and forks that may still be entered */
    /* The oneOf's own schema, whose discriminator all its branches write. NULL inside a member. */
    const sk_schema *owner;
} proof;

static bool are_exclusive(sk_compiler *compiler, const sk_parts *one, const sk_parts *other,
                          proof state);

/* Errs towards yes. */
static bool may_be_equal(json_object *one, json_object *other) {
    unsigned type = sk_type_of_value(one);
    if (type != sk_type_of_value(other))
        return false;
    if (type & SK_TYPE_NUMBER)
        return json_object_get_double(one) == json_object_get_double(other);
    return type == SK_TYPE_ARRAY || type == SK_TYPE_OBJECT || json_object_equal(one, other);
}

static bool may_be_listed(sk_compiler *compiler, const sk_parts *parts, json_object *value) {
    sk_values values;
    for (size_t cursor = 0; sk_next_values(parts, &cursor, &values) &&
                            sk_builder_spend(compiler->builder, values.count / 4);) {
        size_t i = 0;
        while (i < values.count && !may_be_equal(value, sk_value_at(values, i)))
            i++;
        if (i == values.count)
            return false;
    }
    return true;
}

/* The types of those values that `one` lists and `other` may list too. */
static unsigned shared_listed_types(sk_compiler *compiler, const sk_parts *one,
                                    const sk_parts *other) {
    sk_values values;
    if (!sk_next_values(one, &(size_t){0}, &values))
        return SK_TYPE_ANY;
    unsigned types = 0;
    for (size_t i = 0;
         i < values.count && sk_builder_spend(compiler->builder, 1 + other->count / 8); i++)
        if (may_be_listed(compiler, other, sk_value_at(values, i)))
            types |= sk_type_of_value(sk_value_at(values, i));
    return types;
}

/* Looks among the members that `one` requires. */
static bool differ_in_a_member(sk_compiler *compiler, const sk_parts *one, const sk_parts *other,
                               proof state) {
    SK_EACH_PART(part, one) {
        const char *name;
        for (size_t i = 0; (name = sk_required_name(part->schema, i, part->schema == state.owner));
             i++) {
            sk_parts in_one = sk_parts_of_member(compiler, one, name);
            sk_parts in_other = sk_parts_of_member(compiler, other, name);
            if (are_exclusive(compiler, &in_one, &in_other, (proof){.depth = state.depth}))
                return true;
        }
    }
    return false;
}

static bool branches_are_exclusive(sk_compiler *compiler, const sk_parts *forked, sk_fork fork,
                                   const sk_parts *other, proof state) {
    for (size_t i = 0; i < fork.branch_count; i++) {
        sk_parts branch = sk_take_branch(compiler, forked, fork, i);
        if (!are_exclusive(compiler, &branch, other, state))
            return false;
    }
    return true;
}

/* After a failure the answer no longer matters, and yes ends the search soonest. */
static bool are_exclusive(sk_compiler *compiler, const sk_parts *one, const sk_parts *other,
                          proof state) {
    unsigned shared = sk_types_of(one) & sk_types_of(other) &
                      shared_listed_types(compiler, one, other) &
                      shared_listed_types(compiler, other, one);
    if (!shared || !sk_builder_spend(compiler->builder, 4))
        return true;
    if (state.depth-- == 0)
        return false;
    if (shared == SK_TYPE_OBJECT && (differ_in_a_member(compiler, one, other, state) ||
                                     differ_in_a_member(compiler, other, one, state)))
        return true;
    sk_fork fork;
    if (sk_find_fork(one, &fork))
        return branches_are_exclusive(compiler, one, fork, other, state);
    return sk_find_fork(other, &fork) && branches_are_exclusive(compiler, other, fork, one, state);
}

/* Shallow proofs come first, so that a discriminator is found before a recursive member is. */
static bool prove_exclusive(sk_compiler *compiler, const sk_schema *owner, const sk_parts *one,
                            const sk_parts *other) {
    for (int depth = 1; depth <= MAX_PROOF_DEPTH; depth++)
        if (are_exclusive(compiler, one, other, (proof){depth, owner}))
            return true;
    return false;
}

void sk_check_exclusive(sk_compiler *compiler, const sk_parts *parts, sk_fork fork) {
    const sk_schema *owner = parts->items[fork.part].schema;
    sk_parts *branches = sk_compiler_alloc(compiler, fork.branch_count, sizeof *branches);
    for (size_t i = 0; branches && i < fork.branch_count; i++) {
        branches[i] = sk_take_branch(compiler, parts, fork, i);
        for (size_t j = 0; j < i && !sk_builder_failed(compiler->builder); j++)
            if (!prove_exclusive(compiler, owner, branches + j, branches + i))
                sk_refuse(compiler, owner, "oneOf", SAKER_ERROR_UNSUPPORTED,
                          "cannot be enforced, as a value might satisfy both branch %zu and branch "
                          "%zu: use anyOf, or tell them apart by type or by a required const",
                          j, i);
    }
}
