#include "server/parse.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { ESCAPE_SIZE = sizeof "\\ud800" - 1 };

/* A first pass over the text. It refuses what json-c would let through even in strict mode, and
 * counts the values, each of which takes up to a kilobyte once parsed. */
typedef struct scanner {
    char *text;
    size_t length, at;
    size_t kept; /* the text is rewritten in place, and only shrinks */
    size_t containers, values;
    const char *problem;
} scanner;

static void keep(scanner *s, size_t size) {
    memmove(s->text + s->kept, s->text + s->at, size);
    s->kept += size;
    s->at += size;
}

/* The code unit of a \u escape at `offset`, or -1. */
static long escape_at(const scanner *s, size_t offset) {
    if (offset + ESCAPE_SIZE > s->length || strncmp(s->text + offset, "\\u", 2) != 0)
        return -1;
    char digits[5] = "";
    memcpy(digits, s->text + offset + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* json-c 0.16 spoils some surrogate pairs, so it gets them as UTF-8. Half a pair, which is what
 * JavaScript sends of a string that was cut within a character, becomes U+FFFD. */
static void scan_escape(scanner *s) {
    long first = escape_at(s, s->at), second = escape_at(s, s->at + ESCAPE_SIZE);
    if (first < 0xd800 || first > 0xdfff) {
        keep(s, s->at + 1 < s->length ? 2 : 1);
        return;
    }
    bool paired = first < 0xdc00 && second >= 0xdc00 && second <= 0xdfff;
    long point = paired ? 0x10000 + (first - 0xd800) * 0x400 + (second - 0xdc00) : 0xfffd;
    s->kept += (size_t)utf8proc_encode_char((int32_t)point, (uint8_t *)s->text + s->kept);
    s->at += paired ? 2 * ESCAPE_SIZE : ESCAPE_SIZE;
}

static void scan_string(scanner *s) {
    bool has_nul = false;
    for (keep(s, 1); !s->problem && s->at < s->length && s->text[s->at] != '"';) {
        int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)s->text + s->at,
                                                 (utf8proc_ssize_t)(s->length - s->at), &point);
        if (size <= 0) {
            s->problem = "invalid UTF-8";
        } else if (point < 0x20) {
            s->problem = "a control character that is not escaped";
        } else if (point == '\\') {
            has_nul |= escape_at(s, s->at) == 0;
            scan_escape(s);
        } else {
            keep(s, (size_t)size);
        }
    }
    if (s->problem || s->at == s->length)
        return;
    keep(s, 1);
    if (has_nul && s->text[s->at + strspn(s->text + s->at, " \t\r\n")] == ':')
        s->problem = "a NUL in a key";
}

static void scan(scanner *s) {
    while (!s->problem && s->at < s->length) {
        char next = s->text[s->at];
        s->containers += next == '{' || next == '[';
        s->values += next == ',';
        if (next == '"')
            scan_string(s);
        else if (next && strchr("{}[]:, \t\r\n0123456789+-.Etruefalsn", next))
            keep(s, 1);
        else
            s->problem = "an unexpected character";
    }
}

static json_object *parse_scanned(const scanner *s, const char *name, server_fault *fault) {
    json_tokener *tokener = json_tokener_new_ex(PARSE_MAX_DEPTH + 1);
    if (!tokener) {
        fault_set_memory(fault);
        return NULL;
    }
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *json = json_tokener_parse_ex(tokener, s->text, (int)s->kept);
    enum json_tokener_error result = json_tokener_get_error(tokener);
    if (result == json_tokener_error_depth)
        fault_set(fault, 400, NULL, "%s nests deeper than %d levels", name, PARSE_MAX_DEPTH);
    else if (!json)
        fault_set(fault, 400, "invalid_json", "%s is not valid JSON: %s near byte %zu", name,
                  result == json_tokener_continue ? "it is cut off"
                                                  : json_tokener_error_desc(result),
                  json_tokener_get_parse_end(tokener));
    json_tokener_free(tokener);
    return json;
}

json_object *parse_json(server_text *text, const char *name, server_fault *fault) {
    scanner s = {.text = text->data, .length = text->length};
    if (s.length >= 3 && memcmp(s.text, "\xef\xbb\xbf", 3) == 0)
        s.at = 3;
    scan(&s);
    if (text->failed)
        fault_set_memory(fault);
    else if (s.problem)
        fault_set(fault, 400, "invalid_json", "%s is not valid JSON: %s at byte %zu", name,
                  s.problem, s.at);
    else if (!s.containers)
        fault_set(fault, 400, "invalid_json", "%s must be a JSON object", name);
    else if (s.containers > PARSE_MAX_CONTAINERS || s.values >= PARSE_MAX_VALUES)
        fault_set(fault, 400, NULL, "%s holds more than %d objects and lists, or %d values", name,
                  PARSE_MAX_CONTAINERS, PARSE_MAX_VALUES);
    return fault->status ? NULL : parse_scanned(&s, name, fault);
}
