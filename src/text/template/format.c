/* Padding, the % operator on strings, and str.format. */
#include "text/template/builtin.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"

enum { MAX_WIDTH = 100000000 };

/* `fill` is NULL for spaces. `left` copies of it come before the text. */
static const sk_string *pad_by(sk_run *run, const sk_string *text, const sk_string *fill,
                               int64_t left, int64_t right) {
    fill = fill ? fill : sk_string_of(run, " ");
    sk_writer out = {.run = run};
    sk_writer_add_repeated(&out, fill, left);
    sk_writer_add(&out, text);
    sk_writer_add_repeated(&out, fill, right);
    return sk_writer_finish(&out);
}

static int64_t shortfall(const sk_string *text, int64_t width) {
    return width > (int64_t)text->length ? width - (int64_t)text->length : 0;
}

const sk_string *sk_pad(sk_run *run, const sk_string *text, int64_t width, const sk_string *fill,
                        int sides) {
    int64_t missing = shortfall(text, width), left = sides == SK_SIDE_LEFT ? missing : 0;
    if (sides == SK_SIDE_BOTH)
        left = missing / 2 + (missing & width & 1);
    return pad_by(run, text, fill, left, missing - left);
}

static const sk_string *pad_with_zeros(sk_run *run, const sk_string *text, int64_t width) {
    size_t sign = text->size && (text->data[0] == '-' || text->data[0] == '+');
    const sk_string *digits = pad_by(run, sk_string_part(run, text, sign, text->size),
                                     sk_string_of(run, "0"), shortfall(text, width), 0);
    return sk_string_join(run, sk_string_part(run, text, 0, sign), digits);
}

/* How one value is to be written. */
typedef struct field {
    const sk_string *fill; /* or NULL */
    char align;            /* <, >, ^ or 0 */
    bool plus, zeros;
    int64_t width;
    int precision; /* or -1 */
    char type;
} field;

static void print_whole(sk_writer *out, int64_t number, char type) {
    char text[32];
    const char *format = type == 'x'   ? "%s%" PRIx64
                         : type == 'X' ? "%s%" PRIX64
                         : type == 'o' ? "%s%" PRIo64
                                       : "%s%" PRIu64;
    snprintf(text, sizeof text, format, number < 0 ? "-" : "",
             number < 0 ? -(uint64_t)number : (uint64_t)number);
    sk_writer_add_text(out, text);
}

static const sk_string *convert(sk_run *run, sk_value value, const field *spec) {
    sk_writer out = {.run = run};
    if (spec->plus && spec->type != 's' && !(sk_value_real(run, value) < 0))
        sk_writer_add_text(&out, "+");
    if (spec->type == 's') {
        const sk_string *text = sk_value_str(run, value);
        size_t length = SK_MIN(text->length, (size_t)spec->precision);
        return sk_string_part(run, text, 0, sk_string_offset(run, text, length));
    }
    if (spec->type && strchr("dixXo", spec->type))
        print_whole(&out, sk_value_integer(run, value), spec->type);
    else if (spec->type && strchr("eEfFgG", spec->type))
        sk_print_float_as(&out, sk_value_real(run, value), spec->type,
                          spec->precision < 0 ? 6 : spec->precision);
    else
        sk_run_stop(run, SAKER_ERROR_UNSUPPORTED, "a format has an unknown conversion");
    return sk_writer_finish(&out);
}

static void print_field(sk_writer *out, sk_value value, const field *spec) {
    const sk_string *text = convert(out->run, value, spec);
    int64_t missing = shortfall(text, spec->width);
    int64_t left = spec->align == '<' ? 0 : spec->align == '^' ? missing / 2 : missing;
    if (spec->zeros && !spec->align && spec->type != 's')
        text = pad_with_zeros(out->run, text, spec->width);
    else if (missing)
        text = pad_by(out->run, text, spec->fill, left, missing - left);
    sk_writer_add(out, text);
}

/* A place in a format. */
typedef struct cursor {
    sk_run *run;
    const sk_string *text;
    size_t offset;
} cursor;

static char peek(const cursor *at) {
    return (char)(at->offset < at->text->size ? at->text->data[at->offset] : '\0');
}

/* Returns the character taken, or 0. */
static char take(cursor *at, const char *choices) {
    char next = peek(at);
    if (!next || !strchr(choices, next))
        return 0;
    at->offset++;
    return next;
}

static const sk_string *take_until(cursor *at, const char *stops) {
    size_t begin = at->offset;
    while (at->offset < at->text->size && !(peek(at) && strchr(stops, peek(at))))
        at->offset++;
    sk_run_spend(at->run, 1 + at->offset - begin);
    return sk_string_part(at->run, at->text, begin, at->offset);
}

static int take_count(cursor *at) {
    int count = 0;
    for (char digit; (digit = take(at, "0123456789"));) {
        sk_run_spend(at->run, 1);
        count = SK_MIN(count * 10 + digit - '0', MAX_WIDTH);
    }
    return count;
}

static void take_width_and_type(cursor *at, field *spec) {
    spec->width = take_count(at);
    spec->precision = take(at, ".") ? take_count(at) : -1;
    spec->type = take(at, "srdixXoeEfFgG");
}

static sk_value repr_of(sk_run *run, sk_value value) {
    sk_writer out = {.run = run};
    sk_print_repr(&out, value);
    return sk_text(sk_writer_finish(&out));
}

static sk_value pick(sk_run *run, const sk_list *values, size_t index) {
    if (index >= values->count)
        sk_run_fail(run, "a format has more fields than values");
    return sk_list_at(values, index);
}

static sk_value pick_named(sk_run *run, const sk_dict *values, const sk_string *name) {
    sk_value found = values ? sk_dict_get(run, values, sk_text(name)) : (sk_value){0};
    if (found.kind == SK_ABSENT)
        sk_run_fail(run, "a format lacks the value '%.*s'", SK_SHOWN(*name));
    return found;
}

static void print_percent_field(sk_writer *out, cursor *at, sk_value value) {
    field spec = {0};
    for (char flag; (flag = take(at, "-+0")); sk_run_spend(at->run, 1)) {
        spec.align = (char)(flag == '-' ? '<' : spec.align);
        spec.plus |= flag == '+';
        spec.zeros |= flag == '0';
    }
    take_width_and_type(at, &spec);
    if (spec.type == 'r') {
        value = repr_of(at->run, value);
        spec.type = 's';
    } else if ((spec.type == 'd' || spec.type == 'i') && value.kind == SK_FLOAT) {
        value = sk_integer(sk_truncate(at->run, value.real));
    }
    print_field(out, value, &spec);
}

const sk_string *sk_format_percent(sk_run *run, const sk_string *format, sk_value values) {
    sk_list single = {.items = &values, .count = 1};
    const sk_list *list = values.kind == SK_TUPLE ? values.list : &single;
    const sk_dict *named = values.kind == SK_DICT ? values.dict : NULL;
    sk_writer out = {.run = run};
    size_t used = 0;
    for (cursor at = {run, format, 0};;) {
        sk_writer_add(&out, take_until(&at, "%"));
        if (!take(&at, "%"))
            break;
        if (take(&at, "%")) {
            sk_writer_add_part(&out, format, at.offset - 1, at.offset);
        } else if (take(&at, "(")) {
            sk_value value = pick_named(run, named, take_until(&at, ")"));
            take(&at, ")");
            print_percent_field(&out, &at, value);
        } else {
            print_percent_field(&out, &at, pick(run, list, used++));
        }
    }
    if (used < list->count && !named)
        sk_run_fail(run, "a format has more values than fields");
    return sk_writer_finish(&out);
}

/* After the colon of a field in braces. */
static void take_brace_options(cursor *at, field *spec) {
    cursor after_fill = *at;
    if (peek(at) && peek(at) != '}')
        sk_string_next(at->text, &after_fill.offset);
    size_t fill_end = after_fill.offset;
    if ((spec->align = take(&after_fill, "<>^"))) {
        spec->fill = sk_string_part(at->run, at->text, at->offset, fill_end);
        *at = after_fill;
    } else {
        spec->align = take(at, "<>^");
    }
    spec->plus = take(at, "+");
    spec->zeros = take(at, "0");
    take_width_and_type(at, spec);
}

static sk_value take_brace_value(cursor *at, const sk_arguments *given, size_t *used) {
    const sk_string *name = take_until(at, ".[!:}");
    int64_t index;
    sk_value value;
    if (!name->size)
        value = pick(at->run, &given->positional, (*used)++);
    else if (sk_parse_integer(at->run, name, 10, &index))
        value = pick(at->run, &given->positional, (size_t)index);
    else
        value = pick_named(at->run, given->keywords, name);
    while (take(at, "."))
        value = sk_get_attribute(at->run, value, take_until(at, ".[!:}"));
    if (take(at, "!"))
        value =
            take(at, "rs") == 'r' ? repr_of(at->run, value) : sk_text(sk_value_str(at->run, value));
    return value;
}

static void print_brace_field(sk_writer *out, cursor *at, sk_value value) {
    field spec = {.precision = -1};
    if (take(at, ":"))
        take_brace_options(at, &spec);
    bool plain_float = !spec.type && value.kind == SK_FLOAT;
    if (!take(at, "}") || (plain_float && (spec.precision >= 0 || spec.plus || spec.zeros)))
        sk_run_stop(at->run, SAKER_ERROR_UNSUPPORTED, "the format '%.*s' is not supported",
                    SK_SHOWN(*at->text));
    if (!spec.type)
        spec.type = value.kind == SK_INTEGER ? 'd' : 's';
    if (!spec.align && !sk_is_number(value))
        spec.align = '<';
    print_field(out, value, &spec);
}

static sk_value format_braces(sk_run *run, const sk_call *call) {
    sk_writer out = {.run = run};
    size_t used = 0;
    for (cursor at = {run, call->self.string, 0};;) {
        sk_writer_add(&out, take_until(&at, "{}"));
        char brace[] = {take(&at, "{}"), '\0'};
        if (!*brace)
            return sk_text(sk_writer_finish(&out));
        if (take(&at, brace))
            sk_writer_add_part(&out, at.text, at.offset - 1, at.offset);
        else if (*brace == '{')
            print_brace_field(&out, &at, take_brace_value(&at, call->all, &used));
        else
            sk_run_fail(run, "a format has a single '}'");
    }
}

static sk_value justify(sk_run *run, const sk_call *call) {
    const sk_string *fill = sk_is_given(call->at[1]) ? sk_value_string(run, call->at[1]) : NULL;
    if (fill && fill->length != 1)
        sk_run_fail(run, "a fill must be one character");
    return sk_text(
        sk_pad(run, call->self.string, sk_value_integer(run, call->at[0]), fill, call->mode));
}

static sk_value zero_fill(sk_run *run, const sk_call *call) {
    return sk_text(pad_with_zeros(run, call->self.string, sk_value_integer(run, call->at[0])));
}

const sk_builtin sk_format_methods[] = {
    {"center", justify, "width fillchar?", SK_SIDE_BOTH},
    {"format", format_braces, SK_VARIADIC, 0},
    {"ljust", justify, "width fillchar?", SK_SIDE_RIGHT},
    {"rjust", justify, "width fillchar?", SK_SIDE_LEFT},
    {"zfill", zero_fill, "width", 0},
    {0},
};
