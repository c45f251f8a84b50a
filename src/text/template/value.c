#include "text/template/value.h"

#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

const char *sk_value_type(sk_value value) {
    static const char *const names[] = {
        [SK_ABSENT] = "nothing",  [SK_UNDEFINED] = "Undefined", [SK_NONE] = "NoneType",
        [SK_BOOLEAN] = "bool",    [SK_INTEGER] = "int",         [SK_FLOAT] = "float",
        [SK_STRING] = "str",      [SK_LIST] = "list",           [SK_TUPLE] = "tuple",
        [SK_RANGE] = "range",     [SK_VIEW] = "dict view",      [SK_GENERATOR] = "generator",
        [SK_DICT] = "dict",       [SK_NAMESPACE] = "Namespace", [SK_LOOP] = "LoopContext",
        [SK_METHOD] = "function", [SK_MACRO] = "Macro",
    };
    return names[value.kind];
}

bool sk_value_truth(sk_value value) {
    switch (value.kind) {
    case SK_ABSENT:
    case SK_UNDEFINED:
    case SK_NONE: return false;
    case SK_BOOLEAN:
    case SK_INTEGER: return value.integer != 0;
    case SK_FLOAT: return value.real != 0;
    case SK_STRING: return value.string->size != 0;
    case SK_LIST:
    case SK_TUPLE:
    case SK_RANGE:
    case SK_VIEW: return value.list->count != 0;
    case SK_DICT: return value.dict->keys.count != 0;
    default: return true;
    }
}

static bool both_plain_integers(sk_value left, sk_value right) {
    return sk_is_whole(left) && sk_is_whole(right) && left.variant == right.variant;
}

/* The index of the first items that differ, or the length of the shorter list. */
static size_t common_prefix(sk_run *run, const sk_list *left, const sk_list *right) {
    size_t index = 0, count = SK_MIN(left->count, right->count);
    sk_run_enter(run);
    while (index < count && sk_value_equal(run, sk_list_at(left, index), sk_list_at(right, index)))
        index++;
    sk_run_leave(run);
    return index;
}

static bool dicts_equal(sk_run *run, const sk_dict *left, const sk_dict *right) {
    bool equal = left->keys.count == right->keys.count;
    sk_run_enter(run);
    for (size_t i = 0; equal && i < left->keys.count; i++)
        equal = sk_value_equal(run, left->values.items[i],
                               sk_dict_get(run, right, left->keys.items[i]));
    sk_run_leave(run);
    return equal;
}

bool sk_value_equal(sk_run *run, sk_value left, sk_value right) {
    sk_run_spend(run, 1);
    if (both_plain_integers(left, right))
        return left.integer == right.integer;
    if (sk_is_number(left) && sk_is_number(right))
        return sk_value_real(run, left) == sk_value_real(run, right);
    if (left.kind != right.kind)
        return false;
    switch (left.kind) {
    case SK_UNDEFINED:
    case SK_NONE: return true;
    case SK_STRING: return sk_string_equal(run, left.string, right.string);
    case SK_LIST:
    case SK_TUPLE:
    case SK_RANGE:
    case SK_VIEW:
        return left.list->count == right.list->count &&
               common_prefix(run, left.list, right.list) == left.list->count;
    case SK_DICT: return left.dict == right.dict || dicts_equal(run, left.dict, right.dict);
    default: return left.list == right.list; /* the same object, whichever pointer it is */
    }
}

bool sk_value_less(sk_run *run, sk_value left, sk_value right) {
    sk_run_spend(run, 1);
    if (both_plain_integers(left, right))
        return left.integer < right.integer;
    if (sk_is_number(left) && sk_is_number(right))
        return sk_value_real(run, left) < sk_value_real(run, right);
    if (left.kind == SK_STRING && right.kind == SK_STRING) {
        size_t size = SK_MIN(left.string->size, right.string->size);
        sk_run_spend_bytes(run, size);
        int order = memcmp(left.string->data, right.string->data, size);
        return order ? order < 0 : left.string->size < right.string->size;
    }
    if (left.kind == right.kind && (left.kind == SK_LIST || left.kind == SK_TUPLE)) {
        size_t index = common_prefix(run, left.list, right.list);
        if (index == left.list->count || index == right.list->count)
            return left.list->count < right.list->count;
        sk_run_enter(run);
        bool less = sk_value_less(run, sk_list_at(left.list, index), sk_list_at(right.list, index));
        sk_run_leave(run);
        return less;
    }
    sk_value_require_defined(run, left);
    sk_value_require_defined(run, right);
    sk_run_fail(run, "cannot compare %s with %s", sk_value_type(left), sk_value_type(right));
}

bool sk_value_contains(sk_run *run, sk_value container, sk_value item) {
    if (container.kind == SK_STRING)
        return sk_string_find(run, container.string, sk_value_string(run, item), 0,
                              container.string->size) != SK_NOT_FOUND;
    if (container.kind == SK_DICT) {
        if (item.kind == SK_LIST || item.kind == SK_DICT)
            sk_value_reject(run, item, "a key");
        return sk_dict_get(run, container.dict, item).kind != SK_ABSENT;
    }
    const sk_list *items = sk_value_iterate(run, container);
    for (size_t i = 0; i < items->count; i++)
        if (sk_value_equal(run, sk_list_at(items, i), item))
            return true;
    return false;
}

size_t sk_value_length(sk_run *run, sk_value value) {
    if (value.kind == SK_STRING)
        return value.string->length;
    if (value.kind == SK_GENERATOR || !sk_value_is_iterable(value))
        sk_value_reject(run, value, "something with a length");
    return sk_value_iterate(run, value)->count;
}

bool sk_value_is_iterable(sk_value value) {
    return value.kind == SK_UNDEFINED || (value.kind >= SK_STRING && value.kind <= SK_DICT);
}

static sk_list *characters(sk_run *run, const sk_string *string) {
    sk_list *list = sk_list_new(run);
    for (size_t begin = 0, end; begin < string->size; begin = end) {
        end = begin + sk_utf8_width(string->data[begin]);
        sk_list_add(run, list, sk_text(sk_string_part(run, string, begin, end)));
    }
    return list;
}

sk_list *sk_value_iterate(sk_run *run, sk_value value) {
    if (!sk_value_is_iterable(value))
        sk_value_reject(run, value, "something to iterate over");
    switch (value.kind) {
    case SK_UNDEFINED: return sk_list_new(run);
    case SK_STRING: return characters(run, value.string);
    case SK_DICT: return &value.dict->keys;
    case SK_GENERATOR: {
        sk_list *rest = sk_list_new(run);
        *rest = *value.list;
        value.list->count = 0;
        return rest;
    }
    default: return value.list;
    }
}

void sk_value_reject(sk_run *run, sk_value value, const char *expected) {
    sk_value_require_defined(run, value);
    sk_run_fail(run, "expected %s, not %s", expected, sk_value_type(value));
}

void sk_value_require_defined(sk_run *run, sk_value value) {
    if (value.kind != SK_UNDEFINED)
        return;
    if (!value.string)
        sk_run_fail(run, "a value is undefined");
    if (value.variant == SK_FORBIDDEN)
        sk_run_fail(run, "'%.*s' is not allowed: a template cannot change a list or dict",
                    SK_SHOWN(*value.string));
    sk_run_fail(run, "'%.*s' is undefined", SK_SHOWN(*value.string));
}

int64_t sk_value_integer(sk_run *run, sk_value value) {
    if (!sk_is_whole(value))
        sk_value_reject(run, value, "an integer");
    if (value.variant == SK_UNSIGNED)
        sk_run_stop(run, SAKER_ERROR_LIMIT, "integers are limited to 64 bits");
    return value.integer;
}

int64_t sk_value_integer_or(sk_run *run, sk_value value, int64_t if_not_given) {
    return sk_is_given(value) ? sk_value_integer(run, value) : if_not_given;
}

double sk_value_real(sk_run *run, sk_value value) {
    if (!sk_is_number(value))
        sk_value_reject(run, value, "a number");
    if (value.variant == SK_UNSIGNED)
        return (double)(uint64_t)value.integer;
    return value.kind == SK_FLOAT ? value.real : (double)value.integer;
}

const sk_string *sk_value_string(sk_run *run, sk_value value) {
    if (value.kind != SK_STRING)
        sk_value_reject(run, value, "a string");
    return value.string;
}
