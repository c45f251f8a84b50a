#include "text/schema/types.h"

#include <json-c/json_pointer.h>
#include <math.h>

#include "base/number.h"
#include "text/chat/conversation.h"

/* Bounds the work for schemas that refer to themselves. */
enum { MAX_VISITS = 256 };

size_t sk_list_length(json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

unsigned sk_type_of_value(json_object *value) {
    switch (json_object_get_type(value)) {
    case json_type_null: return SK_TYPE_NULL;
    case json_type_boolean: return SK_TYPE_BOOLEAN;
    case json_type_string: return SK_TYPE_STRING;
    case json_type_array: return SK_TYPE_ARRAY;
    case json_type_object: return SK_TYPE_OBJECT;
    default: break;
    }
    double number = json_object_get_double(value);
    return number == floor(number) ? SK_TYPE_INTEGER : SK_TYPE_FRACTION;
}

static unsigned type_named(json_object *name) {
    static const struct {
        const char *name;
        unsigned type;
    } names[] = {{"null", SK_TYPE_NULL},       {"boolean", SK_TYPE_BOOLEAN},
                 {"integer", SK_TYPE_INTEGER}, {"number", SK_TYPE_NUMBER},
                 {"string", SK_TYPE_STRING},   {"array", SK_TYPE_ARRAY},
                 {"object", SK_TYPE_OBJECT}};
    for (size_t i = 0; i < SK_COUNT(names); i++)
        if (sk_json_is_text(name, names[i].name))
            return names[i].type;
    return 0;
}

unsigned sk_types_named(json_object *value) {
    unsigned types = type_named(value);
    for (size_t i = 0; i < sk_list_length(value); i++) {
        unsigned type = type_named(json_object_array_get_idx(value, i));
        if (!type)
            return 0;
        types |= type;
    }
    return types;
}

typedef struct walk {
    json_object *root;
    int visits;
} walk;

static unsigned of_schema(walk *self, json_object *schema);

static unsigned of_values(json_object *list) {
    unsigned types = sk_list_length(list) ? 0 : SK_TYPE_ANY;
    for (size_t i = 0; i < sk_list_length(list); i++)
        types |= sk_type_of_value(json_object_array_get_idx(list, i));
    return types;
}

static unsigned of_branches(walk *self, json_object *list) {
    unsigned types = sk_list_length(list) ? 0 : SK_TYPE_ANY;
    for (size_t i = 0; i < sk_list_length(list); i++)
        types |= of_schema(self, json_object_array_get_idx(list, i));
    return types;
}

static unsigned of_schema(walk *self, json_object *schema) {
    if (json_object_is_type(schema, json_type_boolean) && !json_object_get_boolean(schema))
        return 0;
    if (!json_object_is_type(schema, json_type_object) || ++self->visits > MAX_VISITS)
        return SK_TYPE_ANY;
    json_object *all = sk_json_get(schema, "allOf"), *constant;
    unsigned named = sk_types_named(sk_json_get(schema, "type"));
    unsigned types = named ? named : SK_TYPE_ANY;
    if (json_object_object_get_ex(schema, "const", &constant))
        types &= sk_type_of_value(constant);
    types &= of_values(sk_json_get(schema, "enum"));
    types &= of_branches(self, sk_json_get(schema, "anyOf"));
    types &= of_branches(self, sk_json_get(schema, "oneOf"));
    for (size_t i = 0; i < sk_list_length(all); i++)
        types &= of_schema(self, json_object_array_get_idx(all, i));
    return types & of_schema(self, sk_schema_follow(schema, self->root));
}

unsigned sk_schema_types(json_object *schema, json_object *root) {
    return of_schema(&(walk){.root = root}, schema);
}

json_object *sk_schema_follow(json_object *schema, json_object *root) {
    json_object *reference = sk_json_get(schema, "$ref"), *target = NULL;
    if (!json_object_is_type(reference, json_type_string))
        return NULL;
    const char *pointer = json_object_get_string(reference);
    return pointer[0] == '#' && json_pointer_get(root, pointer + 1, &target) == 0 ? target : NULL;
}
