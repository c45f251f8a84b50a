#include "server/text.h"

#include <json.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* Makes room for `length` more bytes and a NUL. */
static bool reserve(server_text *text, size_t length) {
    if (text->failed || length < text->capacity - text->length)
        return !text->failed;
    size_t capacity = (text->length + length) * 3 / 2 + 64;
    char *data = realloc(text->data, capacity);
    text->failed = !data;
    if (data) {
        text->data = data;
        text->capacity = capacity;
    }
    return data != NULL;
}

void text_append(server_text *text, const void *data, size_t length) {
    if (!length || !reserve(text, length))
        return;
    memcpy(text->data + text->length, data, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_vprintf(server_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length > 0 && reserve(text, (size_t)length))
        text->length += (size_t)vsnprintf(text->data + text->length, length + 1, format, again);
    va_end(again);
}

void text_printf(server_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_free(server_text *text) {
    free(text->data);
    *text = (server_text){0};
}

/* Some clients split a stream at every Unicode line break, so those are escaped too. */
static bool needs_escape(int32_t point) {
    return point < 0x20 || point == 0x85 || point == 0x2028 || point == 0x2029;
}

/* In what `is_json` already, quotes and backslashes stay as they are. */
static void write_escaped(server_text *text, const char *string, size_t length, bool is_json) {
    for (size_t at = 0; at < length;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)string + at,
                                                 (utf8proc_ssize_t)(length - at), &point);
        if (size <= 0)
            text_append(text, "\\ufffd", 6);
        else if (!is_json && (point == '"' || point == '\\' || point == '\n'))
            text_append(text, (char[]){'\\', (char)(point == '\n' ? 'n' : point)}, 2);
        else if (needs_escape(point))
            text_printf(text, "\\u%04x", (unsigned)point);
        else
            text_append(text, string + at, (size_t)size);
        at += size > 0 ? (size_t)size : 1;
    }
}

static void write_string(server_text *text, const char *string, size_t length, bool in_quotes) {
    text_append(text, "\"", !in_quotes);
    write_escaped(text, string, length, false);
    text_append(text, "\"", !in_quotes);
}

static void write_word(server_text *text, const char *word) {
    text_append(text, word, strlen(word));
}

void text_append_json(server_text *text, const char *json, size_t length) {
    write_escaped(text, json, length, true);
}

static void write_object(server_text *text, json_object *object) {
    size_t length;
    const char *json = json_object_to_json_string_length(
        object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    if (json)
        text_append_json(text, json, length);
    else
        text->failed = true;
}

/* Writes the argument of the directive that follows a '%'. Returns the directive's last letter. */
static const char *write_argument(server_text *text, const char *directive, bool in_quotes,
                                  va_list *arguments) {
    if (*directive == 's') {
        const char *string = va_arg(*arguments, const char *);
        if (string)
            write_string(text, string, strlen(string), in_quotes);
        else
            write_word(text, "null");
    } else if (*directive == '.') {
        int length = va_arg(*arguments, int);
        write_string(text, va_arg(*arguments, const char *), (size_t)length, in_quotes);
    } else if (*directive == 'g') {
        double number = va_arg(*arguments, double);
        text_printf(text, isfinite(number) ? "%.9g" : "null", number);
    } else if (*directive == 'i') {
        write_word(text, va_arg(*arguments, int) ? "true" : "false");
    } else if (*directive == 'p') {
        write_object(text, va_arg(*arguments, void *));
    } else if (*directive == 'z') {
        text_printf(text, "%zu", va_arg(*arguments, size_t));
    } else if (*directive == 'l') {
        text_printf(text, "%lld", va_arg(*arguments, long long));
    } else {
        text_printf(text, "%d", va_arg(*arguments, int));
    }
    return directive + strspn(directive, ".*zl");
}

static bool needs_comma(const server_text *text, char next) {
    return text->length && !strchr("{[:, \n", text->data[text->length - 1]) &&
           !strchr("}]:,", next);
}

void text_json(server_text *text, const char *pattern, ...) {
    text_append(text, ",", needs_comma(text, *pattern));
    va_list arguments;
    va_start(arguments, pattern);
    bool in_quotes = false;
    for (const char *at = pattern; *at; at++) {
        in_quotes ^= *at == '\'';
        if (*at == '%')
            at = write_argument(text, at + 1, in_quotes, &arguments);
        else
            text_append(text, *at == '\'' ? "\"" : at, 1);
    }
    va_end(arguments);
}
