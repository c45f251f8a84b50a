#include "text/reply/value_text.h"

#include <string.h>

#include "text/reply/call_syntax.h"
#include "text/reply/json_scanner.h"
#include "text/schema/types.h"

void sk_append_escaped(sk_buffer *json, sk_bytes text) {
    static const char plain[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
    for (size_t i = 0; i < text.size; i++) {
        const char *special = text.data[i] ? strchr(plain, text.data[i]) : NULL;
        if (special)
            sk_buffer_append(json, (char[]){'\\', escaped[special - plain]}, 2);
        else if ((unsigned char)text.data[i] < ' ')
            sk_buffer_printf(json, "\\u%04x", (unsigned)text.data[i]);
        else
            sk_buffer_append(json, &text.data[i], 1);
    }
}

void sk_append_string(sk_buffer *json, sk_bytes text) {
    sk_buffer_append_text(json, "\"");
    sk_append_escaped(json, text);
    sk_buffer_append_text(json, "\"");
}

typedef struct respelling {
    const char *python, *json;
} respelling;

static const respelling outside_strings[] = {
    {"True", "true"}, {"False", "false"}, {"None", "null"}, {NULL, NULL}};
static const respelling inside_strings[] = {{"\\\\", "\\\\"}, {"\\\"", "\\\""}, {"\\'", "'"},
                                            {"\\x", "\\u00"}, {"\"", "\\\""},   {NULL, NULL}};

/* Appends the start of `rest`, and returns how many bytes that was. */
static size_t respell(sk_buffer *json, sk_bytes rest, const respelling *table) {
    for (; table->python; table++) {
        size_t size = strlen(table->python);
        if (size <= rest.size && memcmp(rest.data, table->python, size) == 0) {
            sk_buffer_append_text(json, table->json);
            return size;
        }
    }
    sk_buffer_append(json, rest.data, 1);
    return 1;
}

/* Leaves JSON as it is. */
static void append_python(sk_buffer *json, sk_bytes text) {
    char quote = 0;
    for (size_t done = 0; done < text.size;) {
        char byte = text.data[done];
        if (quote ? byte == quote : byte == '"' || byte == '\'') {
            quote = (char)(quote ? 0 : byte);
            sk_buffer_append_text(json, "\"");
            done++;
        } else {
            done += respell(json, (sk_bytes){text.data + done, text.size - done},
                            quote ? inside_strings : outside_strings);
        }
    }
}

static unsigned types_starting_with(char byte) {
    switch (byte) {
    case '"': return 0;
    case '{': return SK_TYPE_OBJECT;
    case '[': return SK_TYPE_ARRAY;
    case 't':
    case 'f': return SK_TYPE_BOOLEAN;
    case 'n': return SK_TYPE_NULL;
    default: return SK_TYPE_NUMBER;
    }
}

static bool is_json(sk_buffer *json) {
    sk_json_scanner scanner = {0};
    for (size_t i = 0; i < json->size; i++)
        sk_json_scan(&scanner, json->data[i]);
    bool is_whole = sk_json_scan(&scanner, ' ') && sk_json_is_whole(&scanner);
    json->failed |= scanner.closers.failed;
    sk_buffer_free(&scanner.closers);
    return is_whole;
}

static sk_bytes trimmed(sk_bytes text) {
    while (text.size && sk_is_blank(text.data[0]))
        text = (sk_bytes){text.data + 1, text.size - 1};
    while (text.size && sk_is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool sk_read_typed(sk_bytes text, unsigned types, bool may_be_python, sk_buffer *json) {
    sk_bytes core = trimmed(text);
    if (may_be_python)
        append_python(json, core);
    else
        sk_buffer_append(json, core.data, core.size);
    return json->size && types & types_starting_with(json->data[0]) && is_json(json);
}

void sk_remove_spacing(sk_buffer *json) {
    size_t kept = 0;
    bool in_string = false, is_escaped = false;
    for (size_t i = 0; i < json->size; i++) {
        char byte = json->data[i];
        if (in_string || !sk_is_blank(byte))
            json->data[kept++] = byte;
        in_string ^= byte == '"' && !is_escaped;
        is_escaped = byte == '\\' && !is_escaped;
    }
    sk_buffer_truncate(json, kept);
}
