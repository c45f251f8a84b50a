/* The methods of lists, tuples and dicts. */
#include "text/template/builtin.h"

/* Lists and dicts never change, so one is its own copy. */
static sk_value copy(sk_run *run, const sk_call *call) {
    (void)run;
    return call->self;
}

static sk_value count_of(sk_run *run, const sk_call *call) {
    size_t count = 0;
    for (size_t i = 0; i < call->self.list->count; i++)
        count += sk_value_equal(run, sk_list_at(call->self.list, i), call->at[0]);
    return sk_integer(count);
}

static sk_value index_of(sk_run *run, const sk_call *call) {
    for (size_t i = 0; i < call->self.list->count; i++)
        if (sk_value_equal(run, sk_list_at(call->self.list, i), call->at[0]))
            return sk_integer(i);
    sk_run_fail(run, "'index' found no such item");
}

const sk_builtin sk_list_methods[] = {
    {"copy", copy, "", 0},
    {"count", count_of, "value", 0},
    {"index", index_of, "value", 0},
    {.name = "append"},
    {.name = "clear"},
    {.name = "extend"},
    {.name = "insert"},
    {.name = "pop"},
    {.name = "remove"},
    {.name = "reverse"},
    {.name = "sort"},
    {0},
};

static sk_value get(sk_run *run, const sk_call *call) {
    sk_value found = sk_dict_get(run, call->self.dict, call->at[0]);
    if (found.kind != SK_ABSENT)
        return found;
    return call->at[1].kind == SK_ABSENT ? sk_none() : call->at[1];
}

/* The mode is the variant. */
static sk_value view(sk_run *run, const sk_call *call) {
    sk_dict *dict = call->self.dict;
    sk_list *list = call->mode == SK_KEYS     ? &dict->keys
                    : call->mode == SK_VALUES ? &dict->values
                                              : sk_dict_pairs(run, dict);
    return (sk_value){SK_VIEW, (sk_variant)call->mode, .list = list};
}

static sk_value from_keys(sk_run *run, const sk_call *call) {
    const sk_list *keys = sk_value_iterate(run, call->at[0]);
    sk_value value = call->at[1].kind == SK_ABSENT ? sk_none() : call->at[1];
    sk_dict *dict = sk_dict_new(run);
    for (size_t i = 0; i < keys->count; i++)
        sk_dict_set(run, dict, sk_list_at(keys, i), value);
    return sk_mapping_of(SK_DICT, dict);
}

const sk_builtin sk_dict_class_methods[] = {
    {"fromkeys", from_keys, "iterable value?", 0},
    {0},
};

const sk_builtin sk_dict_methods[] = {
    {"copy", copy, "", 0},
    {"get", get, "key default?", 0},
    {"items", view, "", SK_ITEMS},
    {"keys", view, "", SK_KEYS},
    {"values", view, "", SK_VALUES},
    {.name = "clear"},
    {.name = "pop"},
    {.name = "popitem"},
    {.name = "setdefault"},
    {.name = "update"},
    {0},
};
