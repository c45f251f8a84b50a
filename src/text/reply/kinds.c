#include "text/reply/kinds.h"

#include <json-c/json_pointer.h>
#include <string.h>

#include "base/number.h"

/* Bounds the work for schemas that refer to themselves. */
enum { MAX_VISITS = 256 };

static const struct {
    const char *name;
    unsigned kinds, needs; /* those that the type allows, and those that call for the type */
} types[] = {
    {"string", SK_KIND_STRING, SK_KIND_STRING},
    {"null", SK_KIND_NULL, SK_KIND_NULL},
    {"boolean", SK_KIND_TRUE | SK_KIND_FALSE, SK_KIND_TRUE | SK_KIND_FALSE},
    {"integer", SK_KIND_INTEGER, SK_KIND_INTEGER},
    {"number", SK_KIND_INTEGER | SK_KIND_FRACTION, SK_KIND_FRACTION},
    {"array", SK_KIND_ARRAY, SK_KIND_ARRAY},
    {"object", SK_KIND_OBJECT, SK_KIND_OBJECT},
};

typedef struct walk {
    json_object *root;
    int visits;
} walk;

typedef unsigned kinds_fn(walk *w, json_object *item);

static unsigned of_type(walk *w, json_object *name) {
    (void)w;
    for (size_t i = 0; name && i < SK_COUNT(types); i++)
        if (json_object_is_type(name, json_type_string) &&
            strcmp(json_object_get_string(name), types[i].name) == 0)
            return types[i].kinds;
    return SK_KIND_ANY;
}

static unsigned of_value(walk *w, json_object *value) {
    (void)w;
    switch (json_object_get_type(value)) {
    case json_type_null: return SK_KIND_NULL;
    case json_type_boolean: return json_object_get_boolean(value) ? SK_KIND_TRUE : SK_KIND_FALSE;
    case json_type_int: return SK_KIND_INTEGER;
    case json_type_double: return SK_KIND_INTEGER | SK_KIND_FRACTION;
    case json_type_array: return SK_KIND_ARRAY;
    case json_type_object: return SK_KIND_OBJECT;
    default: return SK_KIND_STRING;
    }
}

static size_t length_of(json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static unsigned of_any(walk *w, json_object *list, kinds_fn *of_item) {
    unsigned kinds = length_of(list) ? 0 : SK_KIND_ANY;
    for (size_t i = 0; i < length_of(list); i++)
        kinds |= of_item(w, json_object_array_get_idx(list, i));
    return kinds;
}

static unsigned of_schema(walk *w, json_object *schema) {
    if (json_object_is_type(schema, json_type_boolean) && !json_object_get_boolean(schema))
        return 0;
    if (!json_object_is_type(schema, json_type_object) || ++w->visits > MAX_VISITS)
        return SK_KIND_ANY;
    json_object *type = sk_json_get(schema, "type"), *all = sk_json_get(schema, "allOf"), *constant;
    unsigned kinds = length_of(type) ? of_any(w, type, of_type) : of_type(w, type);
    if (json_object_object_get_ex(schema, "const", &constant))
        kinds &= of_value(w, constant);
    kinds &= of_any(w, sk_json_get(schema, "enum"), of_value);
    kinds &= of_any(w, sk_json_get(schema, "anyOf"), of_schema);
    kinds &= of_any(w, sk_json_get(schema, "oneOf"), of_schema);
    for (size_t i = 0; i < length_of(all); i++)
        kinds &= of_schema(w, json_object_array_get_idx(all, i));
    return kinds & of_schema(w, sk_schema_follow(schema, w->root));
}

unsigned sk_schema_kinds(json_object *schema, json_object *root) {
    return of_schema(&(walk){.root = root}, schema);
}

json_object *sk_kinds_as_types(unsigned kinds) {
    json_object *list = json_object_new_array();
    for (size_t i = 0; list && i < SK_COUNT(types); i++) {
        if (!(kinds & types[i].needs))
            continue;
        json_object *name = json_object_new_string(types[i].name);
        if (!name || json_object_array_add(list, name) != 0) {
            json_object_put(name);
            json_object_put(list);
            return NULL;
        }
    }
    return list;
}

json_object *sk_schema_follow(json_object *schema, json_object *root) {
    json_object *reference = sk_json_get(schema, "$ref"), *target = NULL;
    if (!json_object_is_type(reference, json_type_string))
        return NULL;
    const char *pointer = json_object_get_string(reference);
    return pointer[0] == '#' && json_pointer_get(root, pointer + 1, &target) == 0 ? target : NULL;
}
