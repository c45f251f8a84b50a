/* Attributes, subscripts and slices. */
#include "text/template/operators.h"

#include "base/number.h"
#include "base/utf8.h"
#include "text/template/builtin.h"
#include "text/template/interpreter.h"

/* What Python's getattr finds, or absent. */
static sk_value own_attribute(sk_run *run, sk_value object, const sk_string *name) {
    const sk_builtin *method = sk_find_method(object, name);
    if (method && !method->function)
        return (sk_value){SK_UNDEFINED, SK_FORBIDDEN, .string = name};
    if (method)
        return sk_bind_method(run, method, object);
    if (object.kind == SK_NAMESPACE)
        return sk_dict_get(run, object.dict, sk_text(name));
    if (object.kind == SK_LOOP)
        return sk_loop_attribute(object.loop, name);
    return (sk_value){0};
}

sk_value sk_get_attribute(sk_run *run, sk_value object, const sk_string *name) {
    sk_value_require_defined(run, object);
    sk_value found = own_attribute(run, object, name);
    if (found.kind == SK_ABSENT && object.kind == SK_DICT)
        found = sk_dict_get(run, object.dict, sk_text(name));
    return found.kind == SK_ABSENT ? sk_undefined(name) : found;
}

static sk_value item_at(sk_run *run, sk_value object, int64_t index) {
    int64_t length = (int64_t)sk_value_length(run, object);
    if (index < -length || index >= length)
        return sk_undefined(NULL);
    size_t position = (size_t)(index < 0 ? index + length : index);
    if (object.kind != SK_STRING)
        return sk_list_at(object.list, position);
    size_t begin = sk_string_offset(run, object.string, position);
    size_t end = begin + sk_utf8_width(object.string->data[begin]);
    return sk_text(sk_string_part(run, object.string, begin, end));
}

sk_value sk_get_item(sk_run *run, sk_value object, sk_value key) {
    sk_value_require_defined(run, object);
    if (sk_is_whole(key) && (object.kind == SK_STRING || sk_is_indexed(object)))
        return item_at(run, object, sk_value_integer(run, key));
    const sk_string *name = key.kind == SK_STRING ? key.string : NULL;
    sk_value found = {0};
    if (object.kind == SK_DICT)
        found = sk_dict_get(run, object.dict, key);
    if (found.kind == SK_ABSENT && name)
        found = own_attribute(run, object, name);
    return found.kind == SK_ABSENT ? sk_undefined(name) : found;
}

/* `count` positions, the first of them `start`. */
typedef struct span {
    int64_t start, step;
    size_t count;
} span;

static int64_t clamp_bound(int64_t bound, int64_t length, bool backward) {
    if (bound < 0)
        return SK_MAX(bound + length, -(int64_t)backward);
    return SK_MIN(bound, length - backward);
}

static span resolve(sk_run *run, int64_t length, sk_value start, sk_value stop, sk_value step) {
    int64_t stride = sk_value_integer_or(run, step, 1);
    if (!stride)
        sk_run_fail(run, "a slice's step cannot be zero");
    bool backward = stride < 0;
    stride = backward ? SK_MAX(stride, -length - 1) : SK_MIN(stride, length + 1);
    int64_t first = sk_value_integer_or(run, start, backward ? INT64_MAX : 0);
    int64_t end = sk_value_integer_or(run, stop, backward ? INT64_MIN : INT64_MAX);
    first = clamp_bound(first, length, backward);
    end = clamp_bound(end, length, backward);
    int64_t distance = backward ? first - end : end - first, pace = backward ? -stride : stride;
    return (span){first, stride, distance > 0 ? (size_t)SK_CEIL_DIV(distance, pace) : 0};
}

static sk_list *slice_list(sk_run *run, const sk_list *list, span slice) {
    sk_list *part = sk_list_new(run);
    if (slice.step == 1 && list->items) {
        *part = (sk_list){.items = list->items + slice.start, .count = slice.count};
        return part;
    }
    for (size_t i = 0; i < slice.count; i++)
        sk_list_add(run, part, sk_list_at(list, (size_t)(slice.start + (int64_t)i * slice.step)));
    return part;
}

static const sk_string *slice_string(sk_run *run, const sk_string *string, span slice) {
    if (slice.step == 1)
        return sk_string_part(run, string, sk_string_offset(run, string, (size_t)slice.start),
                              sk_string_offset(run, string, (size_t)slice.start + slice.count));
    const sk_list *characters = slice_list(run, sk_value_iterate(run, sk_text(string)), slice);
    sk_writer out = {.run = run};
    for (size_t i = 0; i < characters->count; i++)
        sk_print_str(&out, sk_list_at(characters, i));
    return sk_writer_finish(&out);
}

sk_value sk_get_slice(sk_run *run, sk_value object, sk_value start, sk_value stop, sk_value step) {
    if (object.kind != SK_STRING && !sk_is_indexed(object))
        sk_value_reject(run, object, "a string or list to slice");
    span slice = resolve(run, (int64_t)sk_value_length(run, object), start, stop, step);
    if (object.kind == SK_STRING)
        object.string = slice_string(run, object.string, slice);
    else
        object.list = slice_list(run, object.list, slice);
    return object;
}
