#include "text/reply/parameters.h"

#include <string.h>

#include "base/number.h"
#include "text/chat/conversation.h"
#include "text/schema/types.h"

enum { MAX_PARAMETERS = 4096, MAX_REFERENCES = 16, MAX_BRANCHES = 256 };

typedef struct reader {
    json_object *root;
    sk_parameters *parameters;
    size_t settled; /* the first so many are declared at the top, and so hold in every branch */
    int branches;
} reader;

sk_parameter *sk_parameters_find(const sk_parameters *parameters, const char *name) {
    for (size_t i = 0; i < parameters->count; i++)
        if (!parameters->items[i].name || strcmp(parameters->items[i].name, name) == 0)
            return &parameters->items[i];
    return NULL;
}

static saker_status add(reader *self, const char *name, json_object *schema, saker_error *error) {
    sk_parameters *list = self->parameters;
    if (name && list->count == MAX_PARAMETERS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a tool is limited to %d parameters",
                       MAX_PARAMETERS);
    if (!SK_RESERVE(list->items, list->capacity, list->count + 1))
        return sk_fail_memory(error);
    list->items[list->count++] = (sk_parameter){
        .name = name, .schema = schema, .types = sk_schema_types(schema, self->root)};
    return SAKER_OK;
}

static const char *find_intricacy(json_object *schema) {
    /* clang-format off */
    static const char *const keywords[] = {
        "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "enum", "const",
        "minProperties", "maxProperties", "patternProperties", "propertyNames",
        "dependencies", "dependentRequired", "dependentSchemas"};
    /* clang-format on */
    for (size_t i = 0; i < SK_COUNT(keywords); i++)
        if (sk_json_get(schema, keywords[i]))
            return keywords[i];
    return NULL;
}

/* The schema that declares the properties: pydantic leaves only a $ref at the top of a model that
 * contains itself. */
static json_object *find_declaration(json_object *root) {
    json_object *schema = root;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        json_object *target = sk_schema_follow(schema, root);
        if (!target || sk_json_get(schema, "properties") || sk_json_get(schema, "required"))
            break;
        schema = target;
    }
    return schema;
}

/* Of a name that several branches declare, only the types are kept. */
static saker_status read_properties(reader *self, json_object *properties, saker_error *error) {
    if (!json_object_is_type(properties, json_type_object))
        return SAKER_OK;
    json_object_object_foreach(properties, name, schema) {
        sk_parameter *known = self->branches ? sk_parameters_find(self->parameters, name) : NULL;
        if (!known) {
            SK_TRY(add(self, name, schema, error));
        } else if (known >= self->parameters->items + self->settled) {
            known->types |= sk_schema_types(schema, self->root);
            known->schema = NULL;
        }
    }
    return SAKER_OK;
}

static saker_status read_branches(reader *self, json_object *schema, saker_error *error);

static saker_status read_branch(reader *self, json_object *branch, saker_error *error) {
    if (!branch || self->branches == MAX_BRANCHES)
        return SAKER_OK;
    self->branches++;
    SK_TRY(read_properties(self, sk_json_get(branch, "properties"), error));
    return read_branches(self, branch, error);
}

static saker_status read_branches(reader *self, json_object *schema, saker_error *error) {
    static const char *const keywords[] = {"allOf", "anyOf", "oneOf"};
    for (size_t k = 0; k < SK_COUNT(keywords); k++) {
        json_object *list = sk_json_get(schema, keywords[k]);
        for (size_t i = 0; i < sk_list_length(list); i++)
            SK_TRY(read_branch(self, json_object_array_get_idx(list, i), error));
    }
    return read_branch(self, sk_schema_follow(schema, self->root), error);
}

/* `others` is the schema of those that are not declared. */
static saker_status read_required(reader *self, json_object *names, json_object *others,
                                  saker_error *error) {
    for (size_t i = 0; i < sk_list_length(names); i++) {
        json_object *item = json_object_array_get_idx(names, i);
        if (!json_object_is_type(item, json_type_string))
            return sk_fail(error, SAKER_ERROR_FORMAT, "\"required\" must be a list of strings");
        const char *name = json_object_get_string(item);
        if (!sk_parameters_find(self->parameters, name))
            SK_TRY(add(self, name, others, error));
        sk_parameters_find(self->parameters, name)->required = true;
    }
    return SAKER_OK;
}

saker_status sk_parameters_read(json_object *schema, sk_parameters *parameters,
                                saker_error *error) {
    if (!(sk_schema_types(schema, schema) & SK_TYPE_OBJECT))
        return sk_fail(error, SAKER_ERROR_FORMAT, "the arguments must be an object");
    json_object *top = find_declaration(schema);
    json_object *properties = sk_json_get(top, "properties");
    json_object *required = sk_json_get(top, "required");
    if (properties)
        SK_TRY(sk_json_expect(properties, "properties", json_type_object, error));
    if (required)
        SK_TRY(sk_json_expect(required, "required", json_type_array, error));
    parameters->intricacy = find_intricacy(top);
    reader self = {.root = schema, .parameters = parameters};
    SK_TRY(read_properties(&self, properties, error));
    self.settled = parameters->count;
    SK_TRY(read_branches(&self, top, error));
    bool has_patterns = sk_json_get(top, "patternProperties");
    json_object *others = has_patterns ? NULL : sk_json_get(top, "additionalProperties");
    SK_TRY(read_required(&self, required, others, error));
    bool has_others = others ? sk_schema_types(others, schema) != 0 : has_patterns || !properties;
    return has_others ? add(&self, NULL, others, error) : SAKER_OK;
}
