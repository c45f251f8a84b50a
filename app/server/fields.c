#include "server/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "server/text.h"

bool field_failed(server_field field) {
    return field.fault->status != 0;
}

void field_fail(server_field field, const char *format, ...) {
    if (field_failed(field))
        return;
    char complaint[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint, sizeof complaint, format, arguments);
    va_end(arguments);
    fault_set(field.fault, 400, NULL, "%s %s", *field.path ? field.path : "the body", complaint);
    memcpy(field.fault->field, field.path, sizeof field.path);
}

void field_refuse(server_field field) {
    if (field.json)
        field_fail(field, "is not supported");
}

bool field_is(server_field field, json_type type) {
    return json_object_is_type(field.json, type);
}

bool field_equals(server_field field, const char *string) {
    return field_is(field, json_type_string) &&
           (size_t)json_object_get_string_len(field.json) == strlen(string) &&
           strcmp(json_object_get_string(field.json), string) == 0;
}

/* Whether the field is there and has that type. */
static bool has_type(server_field field, json_type type, const char *description) {
    if (field.json && !field_is(field, type))
        field_fail(field, "must be %s", description);
    return field_is(field, type);
}

static void extend_path(server_field *field, const char *format, ...) SERVER_PRINTF(2);

static void extend_path(server_field *field, const char *format, ...) {
    size_t length = strlen(field->path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(field->path + length, sizeof field->path - length, format, arguments);
    va_end(arguments);
}

json_object *field_object(server_field field) {
    return has_type(field, json_type_object, "an object") ? field.json : NULL;
}

server_field field_get(server_field object, const char *key) {
    server_field member = object;
    member.json = field_object(object) ? json_object_object_get(object.json, key) : NULL;
    extend_path(&member, "%s%s", *object.path ? "." : "", key);
    return member;
}

server_field field_required(server_field object, const char *key) {
    server_field member = field_get(object, key);
    if (object.json && !member.json)
        field_fail(member, "is required");
    return member;
}

size_t field_count(server_field list, size_t most) {
    size_t count =
        has_type(list, json_type_array, "a list") ? json_object_array_length(list.json) : 0;
    if (count <= most)
        return count;
    field_fail(list, "must have at most %zu items, not %zu", most, count);
    return 0;
}

server_field field_item(server_field list, size_t index) {
    server_field item = list;
    bool listed = index < field_count(list, SIZE_MAX);
    item.json = listed ? json_object_array_get_idx(list.json, index) : NULL;
    extend_path(&item, "[%zu]", index);
    if (listed && !item.json)
        field_fail(item, "must not be null");
    return item;
}

bool field_bool(server_field field, bool fallback) {
    return has_type(field, json_type_boolean, "true or false") ? json_object_get_boolean(field.json)
                                                               : fallback;
}

int64_t field_integer(server_field field, int64_t least, int64_t most, int64_t fallback) {
    if (!field.json)
        return fallback;
    int64_t number = json_object_get_int64(field.json);
    double real = json_object_get_double(field.json);
    bool whole = field_is(field, json_type_int) ||
                 (field_is(field, json_type_double) && real == (double)number);
    if (whole && number >= least && number <= most)
        return number;
    if (most == INT64_MAX && least > INT64_MIN)
        field_fail(field, "must be a whole number of at least %" PRId64, least);
    else
        field_fail(field, "must be a whole number from %" PRId64 " to %" PRId64, least, most);
    return fallback;
}

double field_number(server_field field, double least, double most, double fallback) {
    if (!field.json)
        return fallback;
    bool numeric = field_is(field, json_type_int) || field_is(field, json_type_double);
    double number = numeric ? json_object_get_double(field.json) : NAN;
    if (isfinite(number) && number >= least && number <= most)
        return number;
    field_fail(field, "must be a number from %g to %g", least, most);
    return fallback;
}

const char *field_text(server_field field, size_t *length) {
    bool present = has_type(field, json_type_string, "a string");
    *length = present ? (size_t)json_object_get_string_len(field.json) : 0;
    return present ? json_object_get_string(field.json) : NULL;
}

const char *field_string(server_field field, const char *fallback) {
    size_t length;
    const char *string = field_text(field, &length);
    if (string && strlen(string) == length)
        return string;
    if (string)
        field_fail(field, "must not hold a NUL");
    return fallback;
}

int field_choice(server_field field, const char *const *names, int fallback) {
    if (!field.json)
        return fallback;
    for (int i = 0; names[i]; i++)
        if (field_equals(field, names[i]))
            return i;
    server_text list = {0};
    for (int i = 0; names[i]; i++)
        text_printf(&list, "%s\"%s\"", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    field_fail(field, "must be %.*s", TEXT_ARGUMENTS(list));
    text_free(&list);
    return fallback;
}
