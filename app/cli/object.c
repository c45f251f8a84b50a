#include "cli/object.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "cli/output.h"

enum { NAME_WIDTH = 24 };

void cli_object_free(cli_object *object) {
    json_object_put(object->json);
    *object = (cli_object){0};
}

/* Takes `value` over. NULL is JSON's null. */
static void add_or_null(cli_object *object, const char *key, json_object *value) {
    if (!object->json)
        object->json = json_object_new_object();
    if (!object->json || json_object_object_add(object->json, key, value) != 0) {
        json_object_put(value);
        object->failed = true;
    }
}

/* Takes `value` over. NULL is a failed allocation. */
static void add(cli_object *object, const char *key, json_object *value) {
    object->failed |= !value;
    add_or_null(object, key, value);
}

static void append(cli_object *object, const char *key, json_object *value) {
    json_object *list = json_object_object_get(object->json, key);
    if (!list || !value || json_object_array_add(list, value) != 0) {
        json_object_put(value);
        object->failed = true;
    }
}

void cli_add_text(cli_object *object, const char *key, const char *text) {
    cli_add_bytes(object, key, text, strlen(text));
}

void cli_add_bytes(cli_object *object, const char *key, const char *text, size_t length) {
    add(object, key,
        length <= INT_MAX ? json_object_new_string_len(length ? text : "", (int)length) : NULL);
}

void cli_add_count(cli_object *object, const char *key, uint64_t count) {
    add(object, key, json_object_new_uint64(count));
}

void cli_add_integer(cli_object *object, const char *key, int64_t integer) {
    add(object, key, json_object_new_int64(integer));
}

void cli_add_number(cli_object *object, const char *key, double number) {
    if (isfinite(number))
        add(object, key, json_object_new_double(number));
    else
        add_or_null(object, key, NULL);
}

void cli_add_bool(cli_object *object, const char *key, bool value) {
    add(object, key, json_object_new_boolean(value));
}

void cli_add_list(cli_object *object, const char *key) {
    add(object, key, json_object_new_array());
}

void cli_add_tokens(cli_object *object, const char *key, const saker_token *tokens, size_t count) {
    cli_add_list(object, key);
    for (size_t i = 0; i < count && !object->failed; i++)
        append(object, key, json_object_new_int(tokens[i]));
}

void cli_add_object(cli_object *object, const char *key, cli_object *child) {
    object->failed |= child->failed;
    add(object, key, child->json);
    *child = (cli_object){0};
}

void cli_append_object(cli_object *object, const char *key, cli_object *child) {
    object->failed |= child->failed;
    append(object, key, child->json);
    *child = (cli_object){0};
}

saker_status cli_object_text(cli_object *object, const char **text, size_t *length,
                             saker_error *error) {
    int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    *text = object->failed ? NULL : json_object_to_json_string_length(object->json, style, length);
    return *text ? SAKER_OK : cli_fail_memory(error);
}

static void print_value(const char *key, json_object *value) {
    if (json_object_is_type(value, json_type_string))
        cli_write(json_object_get_string(value), (size_t)json_object_get_string_len(value));
    else if (json_object_is_type(value, json_type_boolean))
        fputs(json_object_get_boolean(value) ? "yes" : "no", stdout);
    else if (json_object_is_type(value, json_type_double))
        printf("%.6g", json_object_get_double(value));
    else if (strstr(key, "bytes"))
        fputs(cli_format_size(json_object_get_uint64(value)).text, stdout);
    else
        printf("%llu", (unsigned long long)json_object_get_uint64(value));
}

/* Inner objects are flattened; nulls and lists are left out. */
static void print_table(json_object *object) {
    json_object_object_foreach(object, key, value) {
        if (json_object_is_type(value, json_type_object)) {
            print_table(value);
        } else if (value && !json_object_is_type(value, json_type_array)) {
            printf("%-*s", NAME_WIDTH, key);
            print_value(key, value);
            putchar('\n');
        }
    }
}

saker_status cli_print_object(cli_object *object, bool as_json, saker_error *error) {
    const char *text;
    size_t length;
    saker_status status = cli_object_text(object, &text, &length, error);
    if (status == SAKER_OK && as_json) {
        cli_write(text, length);
        putchar('\n');
    } else if (status == SAKER_OK) {
        print_table(object->json);
    }
    cli_object_free(object);
    return status;
}
