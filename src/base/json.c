#include "base/json.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"

enum { PAIR_SIZE = sizeof "\\ud800\\udc00" - 1 };

/* The code unit of a \u escape at `text`, which has room for one; else -1. */
static int32_t read_escape(const char *text) {
    char digits[5] = {text[2], text[3], text[4], text[5]};
    bool valid = text[0] == '\\' && text[1] == 'u' && strspn(digits, "0123456789abcdefABCDEF") == 4;
    return valid ? (int32_t)strtol(digits, NULL, 16) : -1;
}

/* Finds the next escaped surrogate pair from `start`. Returns the text's size if there is none. */
static size_t find_pair(sk_bytes text, size_t start, int32_t *code_point) {
    for (size_t i = start; i + PAIR_SIZE <= text.size; i++) {
        if (text.data[i] != '\\')
            continue;
        int32_t high = read_escape(text.data + i), low = read_escape(text.data + i + PAIR_SIZE / 2);
        if ((high & ~0x3ff) == 0xd800 && (low & ~0x3ff) == 0xdc00) {
            *code_point = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
            return i;
        }
        i++;
    }
    return text.size;
}

/* json-c 0.16 turns some escaped surrogate pairs into U+FFFD, so each is fed to it as UTF-8.
 * Returns the offset at which it stopped. */
static size_t feed(json_tokener *tokener, sk_bytes text, json_object **object) {
    for (size_t start = 0;;) {
        int32_t code_point = 0;
        size_t end = find_pair(text, start, &code_point);
        *object = json_tokener_parse_ex(tokener, text.data + start, (int)(end - start));
        if (end == text.size || json_tokener_get_error(tokener) != json_tokener_continue)
            return start + json_tokener_get_parse_end(tokener);
        uint8_t bytes[4];
        utf8proc_encode_char(code_point, bytes);
        *object = json_tokener_parse_ex(tokener, (const char *)bytes, sizeof bytes);
        if (json_tokener_get_error(tokener) != json_tokener_continue)
            return end;
        start = end + PAIR_SIZE;
    }
}

/* Someone who typed several lines wants to hear which. */
static saker_status fail_syntax(sk_bytes text, size_t offset, const char *reason,
                                saker_error *error) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text.data[i] == '\n';
    if (line == 1)
        return sk_fail(error, SAKER_ERROR_FORMAT, "not valid JSON at byte %zu (%s)", offset,
                       reason);
    return sk_fail(error, SAKER_ERROR_FORMAT, "not valid JSON at byte %zu, on line %zu (%s)",
                   offset, line, reason);
}

static saker_status parse(json_tokener *tokener, sk_bytes text, json_object **object,
                          saker_error *error) {
    if (text.size >= INT_MAX)
        return sk_fail(error, SAKER_ERROR_LIMIT, "JSON is limited to 2 GiB");
    SK_TRY(sk_utf8_check(text.data, text.size, error));
    size_t end = text.size ? feed(tokener, text, object) : 0;
    enum json_tokener_error result = json_tokener_get_error(tokener);
    if (!text.size || result == json_tokener_continue)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the JSON is cut off at byte %zu", text.size);
    if (result == json_tokener_error_depth)
        return sk_fail(error, SAKER_ERROR_LIMIT, "JSON is limited to %d levels of nesting",
                       SK_JSON_MAX_DEPTH);
    if (result != json_tokener_success)
        return fail_syntax(text, end, json_tokener_error_desc(result), error);
    if (!json_object_is_type(*object, json_type_object))
        return sk_fail(error, SAKER_ERROR_FORMAT, "expected a JSON object");
    if (end < text.size)
        return sk_fail(error, SAKER_ERROR_FORMAT, "text follows the JSON at byte %zu", end);
    return SAKER_OK;
}

saker_status sk_json_parse(sk_bytes text, const char *name, json_object **object,
                           saker_error *error) {
    *object = NULL;
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (sk_bytes){text.data + 3, text.size - 3};
    json_tokener *tokener = json_tokener_new_ex(SK_JSON_MAX_DEPTH);
    if (!tokener)
        return sk_fail_memory(error);
    saker_status status = parse(tokener, text, object, error);
    json_tokener_free(tokener);
    if (status != SAKER_OK) {
        json_object_put(*object);
        *object = NULL;
    }
    sk_error_context(status, error, "%s", name);
    return status;
}

json_object *sk_json_get(const json_object *object, const char *key) {
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return member;
}

static saker_status wrong_member(const char *key, json_object *member, const char *expected,
                                 saker_error *error) {
    return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" must be %s, not %.60s", key, expected,
                   json_object_to_json_string(member));
}

saker_status sk_json_int(const json_object *object, const char *key, int64_t least, int64_t most,
                         int64_t *value, saker_error *error) {
    json_object *member = sk_json_get(object, key);
    if (!member)
        return SAKER_OK;
    int64_t number = json_object_get_int64(member);
    bool whole = json_object_is_type(member, json_type_int) ||
                 (json_object_is_type(member, json_type_double) &&
                  json_object_get_double(member) == (double)number);
    if (!whole || number < least || number > most)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"%s\" must be a whole number from %" PRId64 " to %" PRId64 ", not %.60s",
                       key, least, most, json_object_to_json_string(member));
    *value = number;
    return SAKER_OK;
}

saker_status sk_json_number(const json_object *object, const char *key, double *value,
                            saker_error *error) {
    json_object *member = sk_json_get(object, key);
    if (!member)
        return SAKER_OK;
    bool numeric =
        json_object_is_type(member, json_type_int) || json_object_is_type(member, json_type_double);
    if (!numeric || !isfinite(json_object_get_double(member)))
        return wrong_member(key, member, "a number", error);
    *value = json_object_get_double(member);
    return SAKER_OK;
}

saker_status sk_json_bool(const json_object *object, const char *key, bool *value,
                          saker_error *error) {
    json_object *member = sk_json_get(object, key);
    if (!member)
        return SAKER_OK;
    if (!json_object_is_type(member, json_type_boolean))
        return wrong_member(key, member, "true or false", error);
    *value = json_object_get_boolean(member);
    return SAKER_OK;
}

saker_status sk_json_string(const json_object *object, const char *key, const char **value,
                            saker_error *error) {
    json_object *member = sk_json_get(object, key);
    if (!member)
        return SAKER_OK;
    if (!json_object_is_type(member, json_type_string))
        return wrong_member(key, member, "a string", error);
    *value = json_object_get_string(member);
    return SAKER_OK;
}

saker_status sk_json_put(json_object *object, const char *key, json_object *value,
                         saker_error *error) {
    if (value && json_object_object_add(object, key, value) == 0)
        return SAKER_OK;
    json_object_put(value);
    return sk_fail_memory(error);
}
