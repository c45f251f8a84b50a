/* Growable text, and writing JSON into it. */
#ifndef SERVER_TEXT_H
#define SERVER_TEXT_H

#include <stdarg.h>

#include "server/fault.h"

/* Starts as {0}. A failed allocation sets `failed` and turns later writes into nothing. */
typedef struct server_text {
    char *data; /* [length], then a NUL; NULL before the first write */
    size_t length, capacity;
    bool failed;
} server_text;

void text_append(server_text *text, const void *data, size_t length);
void text_printf(server_text *text, const char *format, ...) SERVER_PRINTF(2);
void text_vprintf(server_text *text, const char *format, va_list arguments);
void text_free(server_text *text);

/* Writes a piece of JSON from a pattern, in which ' stands for ". A comma is put first if the
 * piece follows a value and does not start by closing something, so loops need none:
 *
 *     text_json(out, "{'model':%s,'ids':[", name);
 *     for (size_t i = 0; i < count; i++)
 *         text_json(out, "%d", ids[i]);
 *     text_json(out, "]}");
 *
 *     %s    a string, or null for NULL; bytes that are not UTF-8 become U+FFFD
 *     %.*s  a string of that many bytes, which may include NULs; NULL is the empty string
 *     %d, %zu, %lld  whole numbers
 *     %g    a number, or null if it is not finite
 *     %i    true or false
 *     %p    a json_object, cast to void *; NULL is null
 *
 * Between quotes a string is written without quotes of its own: "{'id':'msg_%s'}". */
void text_json(server_text *text, const char *pattern, ...) SERVER_PRINTF(2);

/* Adds JSON that is written already, and has no line break outside its strings. */
void text_append_json(server_text *text, const char *json, size_t length);

/* The two arguments that %.*s takes for a server_text. */
#define TEXT_ARGUMENTS(text) (int)(text).length, (text).data

#endif
