/* The filters on lists, dicts and whatever else can be iterated over. */
#include "text/template/builtin.h"

static sk_value generator(sk_list *items) {
    return sk_sequence_of(SK_GENERATOR, items);
}

static sk_list *pieces_of(sk_run *run, const sk_string *text, char separator) {
    sk_list *pieces = sk_list_new(run);
    sk_run_spend_bytes(run, text->size);
    for (size_t begin = 0, end = 0; end <= text->size; end++) {
        if (end == text->size || text->data[end] == separator) {
            sk_list_add(run, pieces, sk_text(sk_string_part(run, text, begin, end)));
            begin = end + 1;
        }
    }
    return pieces;
}

/* How a filter gets from an item to what it looks at. */
typedef struct selector {
    const sk_list *path; /* keys and indexes, from an attribute such as "calls.0.name" */
    sk_value if_undefined;
    bool fold_case;
} selector;

static selector selector_of(sk_run *run, sk_value attribute, bool fold_case) {
    sk_list *path =
        attribute.kind == SK_STRING ? pieces_of(run, attribute.string, '.') : sk_list_new(run);
    int64_t index;
    for (size_t i = 0; i < path->count; i++)
        if (sk_parse_integer(run, path->items[i].string, 10, &index) && index >= 0)
            path->items[i] = sk_integer(index);
    if (attribute.kind != SK_STRING && sk_is_given(attribute))
        sk_list_add(run, path, attribute);
    return (selector){path, .fold_case = fold_case};
}

static sk_value selected(sk_run *run, const selector *by, sk_value item) {
    sk_run_spend(run, 1 + by->path->count);
    for (size_t i = 0; i < by->path->count; i++) {
        item = sk_get_item(run, item, by->path->items[i]);
        if (item.kind == SK_UNDEFINED && sk_is_given(by->if_undefined))
            item = by->if_undefined;
    }
    if (by->fold_case && item.kind == SK_STRING)
        return sk_text(sk_change_case(run, item.string, SK_CASE_LOWER));
    return item;
}

static sk_list *select_all(sk_run *run, selector by, const sk_list *items) {
    sk_list *keys = sk_list_new(run);
    for (size_t i = 0; i < items->count; i++)
        sk_list_add(run, keys, selected(run, &by, sk_list_at(items, i)));
    return keys;
}

static sk_value length(sk_run *run, const sk_call *call) {
    return sk_integer(sk_value_length(run, call->self));
}

static sk_value to_list(sk_run *run, const sk_call *call) {
    if (call->self.kind == SK_LIST)
        return call->self;
    return sk_sequence_of(SK_LIST, sk_list_copy(run, sk_value_iterate(run, call->self), false));
}

static sk_value first(sk_run *run, const sk_call *call) {
    if (call->self.kind == SK_STRING)
        return sk_get_item(run, call->self, sk_integer(0));
    const sk_list *items = sk_value_iterate(run, call->self);
    if (!items->count)
        return sk_undefined(NULL);
    if (call->self.kind == SK_GENERATOR)
        *call->self.list = (sk_list){.items = items->items + 1, .count = items->count - 1};
    return sk_list_at(items, 0);
}

static sk_value last(sk_run *run, const sk_call *call) {
    if (call->self.kind == SK_STRING)
        return sk_get_item(run, call->self, sk_integer(-1));
    size_t count = sk_value_length(run, call->self);
    return count ? sk_list_at(sk_value_iterate(run, call->self), count - 1) : sk_undefined(NULL);
}

static sk_value reverse(sk_run *run, const sk_call *call) {
    if (call->self.kind == SK_STRING)
        return sk_get_slice(run, call->self, sk_none(), sk_none(), sk_integer(-1));
    sk_list *reversed = sk_list_copy(run, sk_value_iterate(run, call->self), true);
    return sk_sequence_of(call->self.kind == SK_GENERATOR ? SK_LIST : SK_GENERATOR, reversed);
}

static sk_value join(sk_run *run, const sk_call *call) {
    const sk_list *items = sk_value_iterate(run, call->self);
    selector by = selector_of(run, call->at[1], false);
    sk_writer out = {.run = run};
    for (size_t i = 0; i < items->count; i++) {
        if (i)
            sk_print_str(&out, call->at[0]);
        sk_print_str(&out, selected(run, &by, sk_list_at(items, i)));
    }
    return sk_text(sk_writer_finish(&out));
}

static const sk_dict *dict_of(sk_run *run, sk_value value) {
    if (value.kind != SK_DICT)
        sk_value_reject(run, value, "a dict");
    return value.dict;
}

static sk_value dict_items(sk_run *run, const sk_call *call) {
    if (call->self.kind == SK_UNDEFINED)
        return generator(sk_list_new(run));
    return generator(sk_dict_pairs(run, dict_of(run, call->self)));
}

static sk_value dict_sort(sk_run *run, const sk_call *call) {
    const sk_list *pairs = sk_dict_pairs(run, dict_of(run, call->self));
    const sk_string *side = sk_is_given(call->at[1]) ? sk_value_string(run, call->at[1]) : NULL;
    bool by_value = side && sk_string_is(side, "value");
    if (side && !by_value && !sk_string_is(side, "key"))
        sk_run_fail(run, "'dictsort' sorts by key or by value");
    selector by = selector_of(run, sk_integer(by_value), !sk_value_truth(call->at[0]));
    return sk_sequence_of(SK_LIST, sk_list_sorted(run, pairs, select_all(run, by, pairs),
                                                  sk_value_truth(call->at[2])));
}

/* The attribute may be several, with commas between them. */
static sk_value sort(sk_run *run, const sk_call *call) {
    const sk_list *items = sk_value_iterate(run, call->self);
    sk_value attribute = call->at[2];
    const sk_list *attributes = attribute.kind == SK_STRING
                                    ? pieces_of(run, attribute.string, ',')
                                    : &(sk_list){.items = &attribute, .count = 1};
    sk_list *keys = sk_list_new(run);
    for (size_t i = 0; i < items->count; i++)
        sk_list_add(run, keys, sk_sequence_of(SK_LIST, sk_list_new(run)));
    for (size_t part = 0; part < attributes->count; part++) {
        selector by = selector_of(run, attributes->items[part], !sk_value_truth(call->at[1]));
        for (size_t i = 0; i < items->count; i++)
            sk_list_add(run, keys->items[i].list, selected(run, &by, sk_list_at(items, i)));
    }
    return sk_sequence_of(SK_LIST, sk_list_sorted(run, items, keys, sk_value_truth(call->at[0])));
}

static sk_value unique(sk_run *run, const sk_call *call) {
    const sk_list *items = sk_value_iterate(run, call->self);
    selector by = selector_of(run, call->at[1], !sk_value_truth(call->at[0]));
    sk_dict *seen = sk_dict_new(run);
    for (size_t i = 0; i < items->count; i++) {
        sk_value key = selected(run, &by, sk_list_at(items, i));
        if (sk_dict_get(run, seen, key).kind == SK_ABSENT)
            sk_dict_set(run, seen, key, sk_list_at(items, i));
    }
    return generator(&seen->values);
}

/* The mode is the comparison by which an item beats the best so far. */
static sk_value extreme(sk_run *run, const sk_call *call) {
    const sk_list *items = sk_value_iterate(run, call->self);
    const sk_list *keys =
        select_all(run, selector_of(run, call->at[1], !sk_value_truth(call->at[0])), items);
    size_t best = 0;
    for (size_t i = 1; i < keys->count; i++)
        if (sk_operate(run, (sk_operator)call->mode, keys->items[i], keys->items[best]).integer)
            best = i;
    return items->count ? sk_list_at(items, best) : sk_undefined(NULL);
}

static sk_value sum(sk_run *run, const sk_call *call) {
    const sk_list *items = sk_value_iterate(run, call->self);
    selector by = selector_of(run, call->at[0], false);
    sk_value total = call->at[1].kind == SK_ABSENT ? sk_integer(0) : call->at[1];
    for (size_t i = 0; i < items->count; i++)
        total = sk_operate(run, SK_OPERATOR_ADD, total, selected(run, &by, sk_list_at(items, i)));
    return total;
}

static sk_value batch(sk_run *run, const sk_call *call) {
    const sk_list *items = sk_value_iterate(run, call->self);
    int64_t size = sk_value_integer(run, call->at[0]);
    if (size < 1)
        sk_run_fail(run, "'batch' needs a size of at least 1");
    sk_list *batches = sk_list_new(run), *current = NULL;
    for (size_t i = 0; i < items->count; i++) {
        if (!current || current->count == (size_t)size) {
            current = sk_list_new(run);
            sk_list_add(run, batches, sk_sequence_of(SK_LIST, current));
        }
        sk_list_add(run, current, sk_list_at(items, i));
    }
    while (current && current->count < (size_t)size && sk_is_given(call->at[1]))
        sk_list_add(run, current, call->at[1]);
    return generator(batches);
}

/* A filter or test that the argument `index` names, with the arguments that follow it. */
typedef struct delegate {
    const sk_builtin *builtin;
    sk_arguments arguments;
} delegate;

static delegate delegate_at(sk_run *run, const sk_arguments *given, size_t index, bool is_test) {
    const sk_string *name = sk_value_string(run, sk_list_at(&given->positional, index));
    const sk_builtin *builtin = is_test ? sk_find_test(name) : sk_find_filter(name);
    if (!builtin)
        sk_reject_builtin(run, is_test ? "test" : "filter", name);
    sk_list rest = {.items = given->positional.items + index + 1,
                    .count = given->positional.count - index - 1};
    return (delegate){builtin, {rest, given->keywords}};
}

static sk_value map_attribute(sk_run *run, const sk_call *call) {
    selector by = selector_of(run, call->at[0], false);
    by.if_undefined = call->at[1];
    return generator(select_all(run, by, sk_value_iterate(run, call->self)));
}

static sk_value map(sk_run *run, const sk_call *call) {
    static const sk_builtin by_attribute = {"map", map_attribute, "attribute default?", 0};
    sk_list *results = sk_list_new(run);
    if (!sk_value_truth(call->self))
        return generator(results);
    if (!call->all->positional.count)
        return sk_builtin_call(run, &by_attribute, call->self, call->all);
    delegate filter = delegate_at(run, call->all, 0, false);
    const sk_list *items = sk_value_iterate(run, call->self);
    for (size_t i = 0; i < items->count; i++)
        sk_list_add(run, results,
                    sk_builtin_call(run, filter.builtin, sk_list_at(items, i), &filter.arguments));
    return generator(results);
}

enum { REJECTING = 1, BY_ATTRIBUTE = 2 };

static sk_value choose(sk_run *run, const sk_call *call) {
    sk_list *chosen = sk_list_new(run);
    if (!sk_value_truth(call->self))
        return generator(chosen);
    const sk_list *given = &call->all->positional, *items = sk_value_iterate(run, call->self);
    size_t test_index = call->mode & BY_ATTRIBUTE ? 1 : 0;
    if (given->count < test_index)
        sk_run_fail(run, "'selectattr' and 'rejectattr' need an attribute");
    selector by = selector_of(run, test_index ? sk_list_at(given, 0) : sk_none(), false);
    delegate test = {0};
    if (given->count > test_index && items->count)
        test = delegate_at(run, call->all, test_index, true);
    for (size_t i = 0; i < items->count; i++) {
        sk_value verdict = selected(run, &by, sk_list_at(items, i));
        if (test.builtin)
            verdict = sk_builtin_call(run, test.builtin, verdict, &test.arguments);
        if (sk_value_truth(verdict) != (call->mode & REJECTING))
            sk_list_add(run, chosen, sk_list_at(items, i));
    }
    return generator(chosen);
}

const sk_builtin sk_sequence_filters[] = {
    {"batch", batch, "linecount fill_with?", 0},
    {"count", length, "", 0},
    {"dictsort", dict_sort, "case_sensitive? by? reverse?", 0},
    {"first", first, "", 0},
    {"items", dict_items, "", 0},
    {"join", join, "d? attribute?", 0},
    {"last", last, "", 0},
    {"length", length, "", 0},
    {"list", to_list, "", 0},
    {"map", map, SK_VARIADIC, 0},
    {"max", extreme, "case_sensitive? attribute?", SK_OPERATOR_GREATER},
    {"min", extreme, "case_sensitive? attribute?", SK_OPERATOR_LESS},
    {"reject", choose, SK_VARIADIC, REJECTING},
    {"rejectattr", choose, SK_VARIADIC, REJECTING | BY_ATTRIBUTE},
    {"reverse", reverse, "", 0},
    {"select", choose, SK_VARIADIC, 0},
    {"selectattr", choose, SK_VARIADIC, BY_ATTRIBUTE},
    {"sort", sort, "reverse? case_sensitive? attribute?", 0},
    {"sum", sum, "attribute? start?", 0},
    {"unique", unique, "case_sensitive? attribute?", 0},
    {0},
};
