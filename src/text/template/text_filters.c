/* The filters on text, numbers and single values. */
#include "text/template/builtin.h"

#include <math.h>

/* `text` as the result of a filter that leaves markup as markup. */
static sk_value like_subject(const sk_call *call, const sk_string *text) {
    sk_value result = sk_text(text);
    result.variant = call->self.variant == SK_MARKUP ? SK_MARKUP : SK_ORDINARY;
    return result;
}

static sk_value or_default(sk_run *run, const sk_call *call) {
    bool lacking = call->self.kind == SK_UNDEFINED ||
                   (sk_value_truth(call->at[1]) && !sk_value_truth(call->self));
    if (!lacking)
        return call->self;
    return call->at[0].kind == SK_ABSENT ? sk_text(sk_string_of(run, "")) : call->at[0];
}

static sk_value to_string(sk_run *run, const sk_call *call) {
    return like_subject(call, sk_value_str(run, call->self));
}

static sk_value safe(sk_run *run, const sk_call *call) {
    return (sk_value){SK_STRING, SK_MARKUP, .string = sk_value_str(run, call->self)};
}

/* The mode says whether to escape markup too. */
static sk_value escape(sk_run *run, const sk_call *call) {
    return sk_value_escape(run, call->mode ? sk_text(sk_value_str(run, call->self)) : call->self);
}

static sk_value change_case(sk_run *run, const sk_call *call) {
    return like_subject(
        call, sk_change_case(run, sk_value_str(run, call->self), (sk_letter_case)call->mode));
}

static sk_value trim(sk_run *run, const sk_call *call) {
    return like_subject(call,
                        sk_strip(run, sk_value_str(run, call->self), call->at[0], SK_SIDE_BOTH));
}

static sk_value replace(sk_run *run, const sk_call *call) {
    return sk_text(sk_replace(run, sk_value_str(run, call->self), sk_value_str(run, call->at[0]),
                              sk_value_str(run, call->at[1]),
                              sk_value_integer_or(run, call->at[2], -1)));
}

static sk_value center(sk_run *run, const sk_call *call) {
    return like_subject(call,
                        sk_pad(run, sk_value_str(run, call->self),
                               sk_value_integer_or(run, call->at[0], 80), NULL, SK_SIDE_BOTH));
}

static sk_value format(sk_run *run, const sk_call *call) {
    sk_list positional = call->all->positional;
    sk_dict *keywords = call->all->keywords;
    if (keywords && positional.count)
        sk_run_fail(run, "'format' takes positional or keyword arguments, not both");
    return sk_text(sk_format_percent(run, sk_value_str(run, call->self),
                                     keywords ? sk_mapping_of(SK_DICT, keywords)
                                              : sk_sequence_of(SK_TUPLE, &positional)));
}

/* An indent is given as itself or as a number of spaces. */
static const sk_string *indent_of(sk_run *run, sk_value width) {
    if (width.kind == SK_STRING)
        return width.string;
    return sk_pad(run, sk_string_of(run, ""), sk_value_integer_or(run, width, 4), NULL,
                  SK_SIDE_LEFT);
}

static sk_value indent(sk_run *run, const sk_call *call) {
    const sk_string *margin = indent_of(run, call->at[0]), *new_line = sk_string_of(run, "\n");
    const sk_string *text = sk_string_join(run, sk_value_string(run, call->self), new_line);
    const sk_list *lines = sk_split_lines(run, text, false);
    sk_writer out = {.run = run};
    for (size_t i = 0; i < lines->count; i++) {
        const sk_string *line = lines->items[i].string;
        if (i)
            sk_writer_add(&out, new_line);
        if (i ? line->size || sk_value_truth(call->at[2]) : sk_value_truth(call->at[1]))
            sk_writer_add(&out, margin);
        sk_writer_add(&out, line);
    }
    return like_subject(call, sk_writer_finish(&out));
}

static sk_value truncate_text(sk_run *run, const sk_call *call) {
    const sk_string *text = sk_value_string(run, call->self);
    const sk_string *ending =
        sk_is_given(call->at[2]) ? sk_value_string(run, call->at[2]) : sk_string_of(run, "...");
    int64_t length = sk_value_integer_or(run, call->at[0], 255);
    int64_t leeway = sk_value_integer_or(run, call->at[3], 5);
    if (length < (int64_t)ending->length || leeway < 0)
        sk_run_fail(run, "'truncate' needs room for its ending, and a leeway of at least 0");
    if ((int64_t)text->length - length <= leeway)
        return call->self;
    size_t end = sk_string_offset(run, text, (size_t)length - ending->length);
    size_t space = sk_string_find_last(run, text, sk_string_of(run, " "), 0, end);
    if (!sk_value_truth(call->at[1]) && space != SK_NOT_FOUND)
        end = space;
    return sk_text(sk_string_join(run, sk_string_part(run, text, 0, end), ending));
}

static sk_value word_count(sk_run *run, const sk_call *call) {
    return sk_integer(sk_count_words(run, sk_value_str(run, call->self)));
}

static sk_value to_json(sk_run *run, const sk_call *call) {
    sk_json_style style = {sk_value_truth(call->at[0]), sk_value_truth(call->at[3]),
                           .indent = sk_is_given(call->at[1]) ? indent_of(run, call->at[1]) : NULL};
    if (sk_is_given(call->at[2])) {
        const sk_list *separators = sk_value_iterate(run, call->at[2]);
        if (separators->count != 2)
            sk_run_fail(run, "'tojson' needs two separators");
        style.comma = sk_value_string(run, sk_list_at(separators, 0));
        style.colon = sk_value_string(run, sk_list_at(separators, 1));
    } else {
        style.comma = sk_string_of(run, style.indent ? "," : ", ");
        style.colon = sk_string_of(run, ": ");
    }
    sk_writer out = {.run = run};
    sk_print_json(&out, call->self, &style);
    return sk_text(sk_writer_finish(&out));
}

static bool read_real(sk_run *run, sk_value value, double *number) {
    sk_value_require_defined(run, value);
    if (sk_is_number(value))
        *number = sk_value_real(run, value);
    return sk_is_number(value) ||
           (value.kind == SK_STRING && sk_parse_float(run, value.string, number));
}

static sk_value to_float(sk_run *run, const sk_call *call) {
    double number;
    if (read_real(run, call->self, &number))
        return sk_float(number);
    return call->at[0].kind == SK_ABSENT ? sk_float(0) : call->at[0];
}

static sk_value to_integer(sk_run *run, const sk_call *call) {
    int64_t whole, base = sk_value_integer_or(run, call->at[1], 10);
    double number;
    if (call->self.kind == SK_INTEGER)
        return call->self;
    if (call->self.kind == SK_STRING && (base == 0 || (base >= 2 && base <= 36)) &&
        sk_parse_integer(run, call->self.string, (int)base, &whole))
        return sk_integer(whole);
    if (read_real(run, call->self, &number) && isfinite(number))
        return sk_integer(sk_truncate(run, number));
    return call->at[0].kind == SK_ABSENT ? sk_integer(0) : call->at[0];
}

static sk_value absolute(sk_run *run, const sk_call *call) {
    double number = sk_value_real(run, call->self);
    return sk_operate(run, SK_OPERATOR_MULTIPLY, call->self, sk_integer(signbit(number) ? -1 : 1));
}

/* By the number's exact value, with ties to even, as printing it does. */
static double round_to_nearest(sk_run *run, double number, int digits) {
    if (digits < 0)
        return nearbyint(number / pow(10, -digits)) * pow(10, -digits);
    sk_writer text = {.run = run};
    sk_print_float_as(&text, number, 'f', digits);
    sk_parse_float(run, sk_writer_finish(&text), &number);
    return number;
}

static sk_value round_number(sk_run *run, const sk_call *call) {
    double number = sk_value_real(run, call->self);
    int digits = (int)fmax(-100, fmin(100, (double)sk_value_integer_or(run, call->at[0], 0)));
    const sk_string *method =
        sk_is_given(call->at[1]) ? sk_value_string(run, call->at[1]) : sk_string_of(run, "common");
    if (sk_string_is(method, "ceil") || sk_string_is(method, "floor")) {
        double scale = pow(10, digits);
        return sk_float((method->data[0] == 'c' ? ceil : floor)(number * scale) / scale + 0.0);
    }
    if (!sk_string_is(method, "common"))
        sk_run_fail(run, "'round' has the methods common, ceil and floor");
    if (call->self.kind == SK_FLOAT)
        return sk_float(round_to_nearest(run, number, digits));
    return sk_integer(digits < 0 ? sk_truncate(run, round_to_nearest(run, number, digits))
                                 : sk_value_integer(run, call->self));
}

const sk_builtin sk_text_filters[] = {
    {"abs", absolute, "", 0},
    {"capitalize", change_case, "", SK_CASE_CAPITALIZED},
    {"center", center, "width?", 0},
    {"d", or_default, "default_value? boolean?", 0},
    {"default", or_default, "default_value? boolean?", 0},
    {"e", escape, "", false},
    {"escape", escape, "", false},
    {"float", to_float, "default?", 0},
    {"forceescape", escape, "", true},
    {"format", format, SK_VARIADIC, 0},
    {"indent", indent, "width? first? blank?", 0},
    {"int", to_integer, "default? base?", 0},
    {"lower", change_case, "", SK_CASE_LOWER},
    {"replace", replace, "old new count?", 0},
    {"round", round_number, "precision? method?", 0},
    {"safe", safe, "", 0},
    {"string", to_string, "", 0},
    {"title", change_case, "", SK_CASE_JINJA_TITLE},
    {"tojson", to_json, "ensure_ascii? indent? separators? sort_keys?", 0},
    {"trim", trim, "chars?", 0},
    {"truncate", truncate_text, "length? killwords? end? leeway?", 0},
    {"upper", change_case, "", SK_CASE_UPPER},
    {"wordcount", word_count, "", 0},
    {0},
};
