/* Values as Python's str, repr and json.dumps write them. An escape sequence is literal if the
 * character that it stands for was. */
#include "text/template/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

enum { ESCAPE_SIZE = 16 };

/* Writes the escape sequence of a character, or returns false if it stands for itself. */
typedef bool escape_fn(int32_t character, int mode, char escape[ESCAPE_SIZE]);

static void print_escaped(sk_writer *out, const sk_string *string, escape_fn *escape_of, int mode) {
    size_t copied = 0;
    sk_run_spend(out->run, string->size / 2);
    for (size_t begin = 0, end = 0; begin < string->size; begin = end) {
        char escape[ESCAPE_SIZE];
        if (escape_of(sk_string_next(string, &end), mode, escape)) {
            sk_writer_add_part(out, string, copied, begin);
            sk_writer_add_bytes(out, (sk_bytes){escape, strlen(escape)}, string->literal[begin]);
            copied = end;
        }
    }
    sk_writer_add_part(out, string, copied, string->size);
}

/* The escapes of a backslash and one letter, for `characters` and the matching `letters`. */
static bool short_escape(int32_t character, const char *characters, const char *letters,
                         char escape[ESCAPE_SIZE]) {
    for (size_t i = 0; characters[i]; i++) {
        if (characters[i] == character) {
            memcpy(escape, (char[]){'\\', letters[i], '\0'}, 3);
            return true;
        }
    }
    return false;
}

static bool repr_escape(int32_t character, int quote, char escape[ESCAPE_SIZE]) {
    if (short_escape(character, quote == '\'' ? "\n\r\t\\'" : "\n\r\t\\", "nrt\\'", escape))
        return true;
    utf8proc_category_t category = utf8proc_category(character);
    if (character == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS))
        return false;
    const char *format = character < 0x100     ? "\\x%02x"
                         : character < 0x10000 ? "\\u%04x"
                                               : "\\U%08x";
    snprintf(escape, ESCAPE_SIZE, format, character);
    return true;
}

static bool json_escape(int32_t character, int ascii_only, char escape[ESCAPE_SIZE]) {
    if (short_escape(character, "\"\\\n\r\t\b\f", "\"\\nrtbf", escape))
        return true;
    if (character >= ' ' && (!ascii_only || character < 0x7f))
        return false;
    if (character < 0x10000)
        snprintf(escape, ESCAPE_SIZE, "\\u%04x", character);
    else
        snprintf(escape, ESCAPE_SIZE, "\\u%04x\\u%04x", 0xd7c0 + (character >> 10 & 0x7ff),
                 0xdc00 + (character & 0x3ff));
    return true;
}

static bool html_escape(int32_t character, int unused, char escape[ESCAPE_SIZE]) {
    (void)unused;
    static const char *const entities[] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['\''] = "&#39;", ['"'] = "&#34;"};
    if (character > '>' || !entities[character])
        return false;
    snprintf(escape, ESCAPE_SIZE, "%s", entities[character]);
    return true;
}

sk_value sk_value_escape(sk_run *run, sk_value value) {
    if (value.variant == SK_MARKUP)
        return value;
    sk_writer out = {.run = run};
    print_escaped(&out, sk_value_str(run, value), html_escape, 0);
    return (sk_value){SK_STRING, SK_MARKUP, .string = sk_writer_finish(&out)};
}

static void print_integer(sk_writer *out, sk_value value) {
    char text[24];
    if (value.variant == SK_UNSIGNED)
        snprintf(text, sizeof text, "%" PRIu64, (uint64_t)value.integer);
    else
        snprintf(text, sizeof text, "%" PRId64, value.integer);
    sk_writer_add_text(out, text);
}

static void repr_string(sk_writer *out, sk_value value) {
    const sk_string *string = value.string;
    bool use_double =
        memchr(string->data, '\'', string->size) && !memchr(string->data, '"', string->size);
    const char *quote = use_double ? "\"" : "'";
    sk_writer_add_text(out, value.variant == SK_MARKUP ? "Markup(" : "");
    sk_writer_add_text(out, quote);
    print_escaped(out, string, repr_escape, *quote);
    sk_writer_add_text(out, quote);
    sk_writer_add_text(out, value.variant == SK_MARKUP ? ")" : "");
}

/* Prints `items`, each followed by its entry in `values` unless that is NULL. */
static void repr_items(sk_writer *out, const char *open, const sk_list *items,
                       const sk_list *values, const char *close) {
    sk_run_enter(out->run);
    sk_writer_add_text(out, open);
    for (size_t i = 0; i < items->count; i++) {
        sk_writer_add_text(out, i ? ", " : "");
        sk_print_repr(out, sk_list_at(items, i));
        if (values) {
            sk_writer_add_text(out, ": ");
            sk_print_repr(out, sk_list_at(values, i));
        }
    }
    sk_writer_add_text(out, close);
    sk_run_leave(out->run);
}

void sk_print_repr(sk_writer *out, sk_value value) {
    static const char *const views[] = {
        [SK_KEYS] = "dict_keys([", [SK_VALUES] = "dict_values([", [SK_ITEMS] = "dict_items(["};
    switch (value.kind) {
    case SK_UNDEFINED: sk_writer_add_text(out, "Undefined"); break;
    case SK_NONE: sk_writer_add_text(out, "None"); break;
    case SK_BOOLEAN: sk_writer_add_text(out, value.integer ? "True" : "False"); break;
    case SK_INTEGER: print_integer(out, value); break;
    case SK_FLOAT: sk_print_float(out, value.real); break;
    case SK_STRING: repr_string(out, value); break;
    case SK_LIST: repr_items(out, "[", value.list, NULL, "]"); break;
    case SK_TUPLE:
        repr_items(out, "(", value.list, NULL, value.list->count == 1 ? ",)" : ")");
        break;
    case SK_VIEW: repr_items(out, views[value.variant], value.list, NULL, "])"); break;
    case SK_DICT: repr_items(out, "{", &value.dict->keys, &value.dict->values, "}"); break;
    case SK_NAMESPACE:
        repr_items(out, "<Namespace {", &value.dict->keys, &value.dict->values, "}>");
        break;
    default:
        /* Python would write little but an address. */
        sk_run_stop(out->run, SAKER_ERROR_UNSUPPORTED, "cannot print a %s", sk_value_type(value));
    }
}

void sk_print_str(sk_writer *out, sk_value value) {
    if (value.kind == SK_STRING)
        sk_writer_add(out, value.string);
    else if (value.kind != SK_UNDEFINED && value.kind != SK_ABSENT)
        sk_print_repr(out, value);
}

const sk_string *sk_value_str(sk_run *run, sk_value value) {
    if (value.kind == SK_STRING)
        return value.string;
    sk_writer out = {.run = run};
    sk_print_str(&out, value);
    return sk_writer_finish(&out);
}

static void json_scalar(sk_writer *out, sk_value value, const sk_json_style *style) {
    switch (value.kind) {
    case SK_NONE: sk_writer_add_text(out, "null"); break;
    case SK_BOOLEAN: sk_writer_add_text(out, value.integer ? "true" : "false"); break;
    case SK_INTEGER: print_integer(out, value); break;
    case SK_FLOAT:
        if (isfinite(value.real))
            sk_print_float(out, value.real);
        else
            sk_writer_add_text(out, isnan(value.real) ? "NaN"
                                    : value.real < 0  ? "-Infinity"
                                                      : "Infinity");
        break;
    case SK_STRING:
        sk_writer_add_text(out, "\"");
        print_escaped(out, value.string, json_escape, style->ascii_only);
        sk_writer_add_text(out, "\"");
        break;
    default: sk_value_reject(out->run, value, "something that JSON can hold");
    }
}

static void json_new_line(sk_writer *out, const sk_json_style *style, int level) {
    if (style->indent) {
        sk_writer_add_text(out, "\n");
        sk_writer_add_repeated(out, style->indent, level);
    }
}

static void json_key(sk_writer *out, sk_value key, const sk_json_style *style) {
    const char *quote = key.kind == SK_STRING ? "" : "\"";
    sk_writer_add_text(out, quote);
    json_scalar(out, key, style);
    sk_writer_add_text(out, quote);
    sk_writer_add(out, style->colon);
}

static void json_value(sk_writer *out, sk_value value, const sk_json_style *style, int level) {
    bool is_dict = value.kind == SK_DICT;
    if (!is_dict && value.kind != SK_LIST && value.kind != SK_TUPLE) {
        json_scalar(out, value, style);
        return;
    }
    const sk_list *keys = is_dict ? &value.dict->keys : NULL;
    const sk_list *items = is_dict ? &value.dict->values : value.list;
    if (is_dict && style->sort_keys) {
        items = sk_list_sorted(out->run, items, keys, false);
        keys = sk_list_sorted(out->run, keys, keys, false);
    }
    sk_run_enter(out->run);
    sk_writer_add_text(out, is_dict ? "{" : "[");
    for (size_t i = 0; i < items->count; i++) {
        if (i)
            sk_writer_add(out, style->comma);
        json_new_line(out, style, level + 1);
        if (is_dict)
            json_key(out, sk_list_at(keys, i), style);
        json_value(out, sk_list_at(items, i), style, level + 1);
    }
    if (items->count)
        json_new_line(out, style, level);
    sk_writer_add_text(out, is_dict ? "}" : "]");
    sk_run_leave(out->run);
}

void sk_print_json(sk_writer *out, sk_value value, const sk_json_style *style) {
    json_value(out, value, style, 0);
}
