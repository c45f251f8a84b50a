/* The functions that every template can call. */
#include "text/template/builtin.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/utf8.h"

static sk_value range(sk_run *run, const sk_call *call) {
    bool has_start = call->at[1].kind != SK_ABSENT;
    int64_t start = has_start ? sk_value_integer(run, call->at[0]) : 0;
    int64_t stop = sk_value_integer(run, call->at[has_start]);
    int64_t step = sk_value_integer_or(run, call->at[2], 1);
    if (!step)
        sk_run_fail(run, "a range's step cannot be zero");
    uint64_t distance = (uint64_t)stop - (uint64_t)start, count = 0;
    if (step > 0 && start < stop)
        count = (distance - 1) / (uint64_t)step + 1;
    else if (step < 0 && start > stop)
        count = (-distance - 1) / -(uint64_t)step + 1;
    if (count > SK_TEMPLATE_MAX_RANGE)
        sk_run_stop(run, SAKER_ERROR_LIMIT, "a range is limited to %d numbers",
                    SK_TEMPLATE_MAX_RANGE);
    sk_list *list = sk_list_new(run);
    *list = (sk_list){.count = count, .start = start, .step = step};
    return sk_sequence_of(SK_RANGE, list);
}

void sk_namespace_set(sk_run *run, sk_dict *attributes, sk_value name, sk_value value) {
    if (name.kind == SK_STRING && name.string->size && name.string->data[0] == '_')
        sk_run_fail(run, "a namespace cannot hold '%.*s', which starts with an underscore",
                    SK_SHOWN(*name.string));
    sk_dict_set(run, attributes, name, value);
}

/* dict() and namespace(); the mode is the kind. */
static sk_value make_mapping(sk_run *run, const sk_call *call) {
    void (*set)(sk_run *, sk_dict *, sk_value, sk_value) =
        call->mode == SK_NAMESPACE ? sk_namespace_set : sk_dict_set;
    const sk_arguments *given = call->all;
    if (given->positional.count > 1)
        sk_run_fail(run, "a dict or namespace takes at most one positional argument");
    sk_dict *made = sk_dict_new(run);
    if (given->positional.count) {
        sk_value source = sk_list_at(&given->positional, 0);
        sk_value_require_defined(run, source);
        const sk_list *pairs = source.kind == SK_DICT ? sk_dict_pairs(run, source.dict)
                                                      : sk_value_iterate(run, source);
        for (size_t i = 0; i < pairs->count; i++) {
            const sk_list *pair = sk_value_iterate(run, sk_list_at(pairs, i));
            if (pair->count != 2)
                sk_run_fail(run, "a dict is made of pairs, not of %zu values", pair->count);
            set(run, made, sk_list_at(pair, 0), sk_list_at(pair, 1));
        }
    }
    for (size_t i = 0; given->keywords && i < given->keywords->keys.count; i++)
        set(run, made, given->keywords->keys.items[i], given->keywords->values.items[i]);
    return sk_mapping_of((sk_kind)call->mode, made);
}

static sk_value raise_exception(sk_run *run, const sk_call *call) {
    const sk_string *message = sk_value_str(run, call->at[0]);
    sk_run_stop(run, SAKER_ERROR_ARGUMENT, "the template refuses the conversation: %.*s",
                (int)message->size, message->data);
}

/* Python fills in the microseconds itself, and its local time has no zone. The result ends with two
 * spaces, which tell an empty time from one that did not fit, and then a NUL. */
static const sk_string *format_for_strftime(sk_run *run, const sk_string *format,
                                            long nanoseconds) {
    char microseconds[24];
    snprintf(microseconds, sizeof microseconds, "%06ld", nanoseconds / 1000);
    sk_writer out = {.run = run};
    for (size_t begin = 0, end; begin < format->size; begin = end) {
        end = begin + (format->data[begin] == '%' && begin + 1 < format->size ? 2 : 1);
        int conversion = end - begin == 2 ? format->data[begin + 1] : 0;
        if (conversion == 'f')
            sk_writer_add_text(&out, microseconds);
        else if (conversion != 'z' && conversion != 'Z')
            sk_writer_add_part(&out, format, begin, end);
    }
    sk_writer_add_bytes(&out, (sk_bytes){"  ", 3}, false);
    return sk_writer_finish(&out);
}

/* In English, as Python writes it unless its program asks for a locale. */
static sk_value strftime_now(sk_run *run, const sk_call *call) {
    enum { WIDEST_EXPANSION = 16 };
    const sk_string *given = sk_value_string(run, call->at[0]);
    struct timespec instant;
    struct tm now;
    if (clock_gettime(CLOCK_REALTIME, &instant) != 0 || !localtime_r(&instant.tv_sec, &now))
        sk_run_fail(run, "the local time is unknown");
    const sk_string *format = format_for_strftime(run, given, instant.tv_nsec);
    char *text = sk_run_alloc(run, format->size, WIDEST_EXPANSION);
    locale_t english = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!english)
        sk_run_stop(run, SAKER_ERROR_MEMORY, "out of memory");
    size_t size = strftime_l(text, format->size * WIDEST_EXPANSION, format->data, &now, english);
    freelocale(english);
    if (size < 2 || sk_utf8_valid_prefix(text, size) < size ||
        memcmp(text + size - 2, "  ", 2) != 0)
        sk_run_fail(run, "'%.*s' is not a usable time format", SK_SHOWN(*given));
    bool literal = memchr(given->literal, true, given->size);
    return sk_text(sk_string_new(run, (sk_bytes){text, size - 2}, literal));
}

/* Its `self` is the pair of the separator and whether it was called before. */
static sk_value next_separator(sk_run *run, const sk_call *call) {
    sk_value *state = call->self.list->items;
    bool called_before = sk_value_truth(state[1]);
    state[1] = sk_boolean(true);
    return called_before ? state[0] : sk_text(sk_string_of(run, ""));
}

static sk_value joiner(sk_run *run, const sk_call *call) {
    static const sk_builtin next = {"joiner", next_separator, "", 0};
    sk_value separator =
        call->at[0].kind == SK_ABSENT ? sk_text(sk_string_of(run, ", ")) : call->at[0];
    return sk_bind_method(run, &next, sk_list_pair(run, separator, sk_boolean(false)));
}

const sk_builtin sk_global_functions[] = {
    {"dict", make_mapping, SK_VARIADIC, SK_DICT},
    {"joiner", joiner, "sep?", 0},
    {"namespace", make_mapping, SK_VARIADIC, SK_NAMESPACE},
    {"raise_exception", raise_exception, "message", 0},
    {"range", range, "start stop? step?", 0},
    {"strftime_now", strftime_now, "format", 0},
    {0},
};
