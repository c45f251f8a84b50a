#include "engine/decide/field.h"

#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "text/chat/conversation.h"
#include "text/reply/value_text.h"
#include "text/schema/types.h"

/* References and alternatives can multiply, so both their depth and their number are bounded. */
enum { MAX_NESTING = 16, MAX_PARTS = 2 * SAKER_MAX_CHOICES };

typedef struct choice {
    const char *name, *description, *value;
} choice;

typedef struct reader {
    saker_schema *schema;
    json_object *root;
    saker_error *error;
    json_object *description;
    bool is_boolean;
    size_t parts;
    choice *choices; /* [count] */
    size_t count, capacity;
} reader;

/* Ignores the case of ASCII letters, whatever the locale. */
static bool is_word(const char *text, const char *word) {
    for (; *word; text++, word++)
        if (*text != *word && (*text < 'A' || *text > 'Z' || *text - 'A' + 'a' != *word))
            return false;
    return !*text;
}

static bool is_listed(const char *text, const char *const *words) {
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

saker_status sk_check_keywords(json_object *object, const char *const *known, saker_error *error) {
    static const char *const annotations[] = {"title",    "description", "default",
                                              "examples", "$comment",    "deprecated",
                                              "readOnly", "writeOnly",   NULL};
    json_object_object_foreach(object, key, member) {
        if (member && !is_listed(key, known) && !is_listed(key, annotations) &&
            !sk_starts_with(key, "x-"))
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                           "\"%.60s\" has no meaning in a decision, whose fields have a \"type\", "
                           "a \"description\" and \"choices\"",
                           key);
    }
    return SAKER_OK;
}

saker_status sk_keep_string(sk_arena *arena, json_object *string, const char *what,
                            const char **kept, saker_error *error) {
    *kept = "";
    if (!string)
        return SAKER_OK;
    if (!json_object_is_type(string, json_type_string))
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s must be a string", what);
    sk_bytes text = sk_json_bytes(string);
    if (memchr(text.data, 0, text.size))
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s holds a NUL", what);
    *kept = sk_arena_copy(arena, text.data, text.size);
    return *kept ? SAKER_OK : sk_fail_memory(error);
}

/* Keeps the name of a field or a choice, as it is and as a JSON string. */
static saker_status keep_name(reader *self, sk_bytes text, const char *what, const char **name,
                              const char **quoted) {
    if (!text.size || memchr(text.data, 0, text.size))
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "%s %s", what,
                       text.size ? "holds a NUL" : "is empty");
    if (text.size > SAKER_MAX_NAME_BYTES)
        return sk_fail(self->error, SAKER_ERROR_LIMIT, "%s is limited to %d bytes", what,
                       SAKER_MAX_NAME_BYTES);
    sk_buffer json = {0};
    sk_append_string(&json, text);
    *name = sk_arena_copy(&self->schema->arena, text.data, text.size);
    *quoted = json.failed ? NULL : sk_arena_copy(&self->schema->arena, json.data, json.size);
    sk_buffer_free(&json);
    return *name && *quoted ? SAKER_OK : sk_fail_memory(self->error);
}

static saker_status add_choice(reader *self, sk_bytes text, bool is_string,
                               json_object *description) {
    if (self->schema->choice_count + self->count == SAKER_MAX_CHOICES)
        return sk_fail(self->error, SAKER_ERROR_LIMIT, "a schema is limited to %d choices in all",
                       SAKER_MAX_CHOICES);
    choice added;
    SK_TRY(keep_name(self, text, "a choice", &added.name, &added.value));
    SK_TRY(sk_keep_string(&self->schema->arena, description, "a choice's description",
                          &added.description, self->error));
    if (!is_string)
        added.value = added.name;
    if (!SK_RESERVE(self->choices, self->capacity, self->count + 1))
        return sk_fail_memory(self->error);
    self->choices[self->count++] = added;
    return SAKER_OK;
}

static saker_status add_value(reader *self, json_object *value, json_object *description) {
    if (json_object_is_type(value, json_type_string))
        return add_choice(self, sk_json_bytes(value), true, description);
    const char *json = json_object_to_json_string(value);
    if (!json)
        return sk_fail_memory(self->error);
    sk_bytes text = {json, strlen(json)};
    sk_buffer checked = {0};
    bool is_scalar =
        sk_read_typed(text, SK_TYPE_NUMBER | SK_TYPE_BOOLEAN | SK_TYPE_NULL, false, &checked);
    saker_status status = sk_buffer_status(&checked, self->error);
    sk_buffer_free(&checked);
    SK_TRY(status);
    if (!is_scalar)
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "a choice must be a string, a number, true, false or null, not %.60s", json);
    return add_choice(self, text, false, description);
}

static saker_status read_choices(reader *self, json_object *choices) {
    if (json_object_is_type(choices, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(choices); i++)
            SK_TRY(add_value(self, json_object_array_get_idx(choices, i), NULL));
    } else if (json_object_is_type(choices, json_type_object)) {
        json_object_object_foreach(choices, name, description) {
            SK_TRY(add_choice(self, (sk_bytes){name, strlen(name)}, true, description));
        }
    } else {
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "the choices must be a list, or an object from choice to description");
    }
    return SAKER_OK;
}

/* JSON Schema's other types only describe the values that `enum` or `const` list. */
static saker_status check_type(reader *self, json_object *type, bool has_values) {
    static const char *const json_types[] = {"string", "integer", "number", NULL};
    const char *name = json_object_is_type(type, json_type_string) ? sk_json_bytes(type).data : "";
    if (!type || is_word(name, "enum") || is_word(name, "choice") || is_word(name, "selection") ||
        is_word(name, "boolean") || strcmp(name, "null") == 0)
        return SAKER_OK;
    if (has_values && (is_listed(name, json_types) || json_object_is_type(type, json_type_array)))
        return SAKER_OK;
    return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED,
                   "unknown type %.60s: a field is a boolean, or an enum with \"choices\"",
                   json_object_to_json_string(type));
}

/* The keywords that say where the choices are. A part has at most one. */
static const char *const keywords[] = {"type",  "choices", "enum",  "const", "$ref",
                                       "oneOf", "anyOf",   "allOf", NULL};

static saker_status find_source(reader *self, json_object *part, const char **source) {
    *source = NULL;
    for (const char *const *keyword = keywords + 1; *keyword; keyword++) {
        bool is_const = strcmp(*keyword, "const") == 0;
        if (is_const ? !json_object_object_get_ex(part, *keyword, NULL)
                     : !sk_json_get(part, *keyword))
            continue;
        if (*source)
            return sk_fail(self->error, SAKER_ERROR_FORMAT, "\"%s\" rules out \"%s\"", *source,
                           *keyword);
        *source = *keyword;
    }
    return SAKER_OK;
}

static saker_status read_part(reader *self, json_object *part, int depth, bool is_alternative);

static saker_status read_reference(reader *self, json_object *reference, int depth,
                                   bool is_alternative) {
    const char *path =
        json_object_is_type(reference, json_type_string) ? json_object_get_string(reference) : "";
    json_object *target;
    if (path[0] != '#' || json_pointer_get(self->root, path + 1, &target) != 0)
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "\"$ref\" must point into this schema, and \"%.60s\" does not", path);
    return read_part(self, target, depth + 1, is_alternative);
}

static saker_status read_list(reader *self, json_object *list, const char *keyword, int depth,
                              bool is_alternative) {
    SK_TRY(sk_json_expect(list, keyword, json_type_array, self->error));
    size_t count = json_object_array_length(list);
    if (count > 1 && strcmp(keyword, "allOf") == 0)
        return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED, "\"allOf\" is limited to one schema");
    for (size_t i = 0; i < count; i++)
        SK_TRY(read_part(self, json_object_array_get_idx(list, i), depth + 1,
                         is_alternative || count > 1));
    return SAKER_OK;
}

static saker_status read_bare_type(reader *self, json_object *type, bool is_boolean) {
    if (sk_json_is_text(type, "null"))
        return add_value(self, NULL, NULL);
    if (!is_boolean)
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "an enum needs \"choices\"");
    SK_TRY(add_choice(self, (sk_bytes){"true", 4}, false, NULL));
    return add_choice(self, (sk_bytes){"false", 5}, false, NULL);
}

static saker_status read_part(reader *self, json_object *part, int depth, bool is_alternative) {
    if (depth > MAX_NESTING || ++self->parts > MAX_PARTS)
        return sk_fail(self->error, SAKER_ERROR_LIMIT,
                       "references and alternatives are limited to %d levels and %d parts",
                       MAX_NESTING, MAX_PARTS);
    if (!json_object_is_type(part, json_type_object))
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "must be an object such as {\"type\": \"boolean\"} or {\"choices\": [...]}");
    json_object *type = sk_json_get(part, "type"), *description = sk_json_get(part, "description");
    const char *source;
    SK_TRY(find_source(self, part, &source));
    SK_TRY(check_type(self, type, source && strcmp(source, "choices") != 0));
    SK_TRY(sk_check_keywords(part, keywords, self->error));
    bool is_boolean = type && is_word(json_object_get_string(type), "boolean");
    if (!is_alternative) {
        self->is_boolean |= is_boolean;
        self->description = self->description ? self->description : description;
    }
    if (!source)
        return read_bare_type(self, type, is_boolean);
    json_object *member = sk_json_get(part, source);
    if (strcmp(source, "const") == 0)
        return add_value(self, member, is_alternative ? description : NULL);
    if (strcmp(source, "$ref") == 0)
        return read_reference(self, member, depth, is_alternative);
    if (sk_ends_with(source, "Of"))
        return read_list(self, member, source, depth, is_alternative);
    return read_choices(self, member);
}

static int compare_choices(const void *left, const void *right) {
    return strcmp(((const choice *)left)->name, ((const choice *)right)->name);
}

/* A boolean may list its two choices, to describe them. */
static saker_status order_boolean(reader *self) {
    choice *choices = self->choices;
    qsort(choices, self->count, sizeof *choices, compare_choices);
    if (self->count != 2 || strcmp(choices[0].name, "false") != 0 ||
        strcmp(choices[1].name, "true") != 0)
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "a boolean has no choices but true and false");
    const char *if_false = choices[0].description;
    choices[0] = (choice){"true", choices[1].description, "true"};
    choices[1] = (choice){"false", if_false, "false"};
    return SAKER_OK;
}

static saker_status keep_choices(const reader *self, sk_field *field) {
    size_t count = self->count;
    const char **names = sk_arena_alloc(&self->schema->arena, 3 * count, sizeof *names);
    if (!names)
        return sk_fail_memory(self->error);
    const char **descriptions = names + count, **values = descriptions + count;
    for (size_t i = 0; i < count; i++) {
        names[i] = self->choices[i].name;
        descriptions[i] = self->choices[i].description;
        values[i] = self->choices[i].value;
    }
    field->shown.type = self->is_boolean ? SAKER_FIELD_BOOLEAN : SAKER_FIELD_ENUM;
    field->shown.choice_count = count;
    field->shown.choices = names;
    field->shown.choice_descriptions = descriptions;
    field->values = values;
    return SAKER_OK;
}

/* Sorts the reader's choices. */
static saker_status check_distinct(reader *self) {
    qsort(self->choices, self->count, sizeof *self->choices, compare_choices);
    for (size_t i = 1; i < self->count; i++)
        if (compare_choices(&self->choices[i - 1], &self->choices[i]) == 0)
            return sk_fail(self->error, SAKER_ERROR_FORMAT, "duplicate choice \"%.60s\"",
                           self->choices[i].name);
    return SAKER_OK;
}

static saker_status read_field(reader *self, const char *name, json_object *definition,
                               sk_field *field) {
    SK_TRY(keep_name(self, (sk_bytes){name, strlen(name)}, "a field's name", &field->shown.name,
                     &field->key));
    SK_TRY(read_part(self, definition, 0, false));
    SK_TRY(sk_keep_string(&self->schema->arena, self->description, "\"description\"",
                          &field->shown.description, self->error));
    if (!self->count)
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "the choices are empty");
    if (self->is_boolean)
        SK_TRY(order_boolean(self));
    SK_TRY(keep_choices(self, field));
    return check_distinct(self);
}

saker_status sk_field_read(saker_schema *schema, json_object *root, const char *name,
                           json_object *definition, saker_error *error) {
    reader self = {.schema = schema, .root = root, .error = error};
    sk_field *field = &schema->fields[schema->field_count++];
    field->first_choice = schema->choice_count;
    saker_status status = read_field(&self, name, definition, field);
    schema->choice_count += self.count;
    free(self.choices);
    return sk_error_context(status, error, "field \"%.60s\"", name);
}
