/* Which keywords there are, and what their values must look like. */
#include "decode/grammar/schema/compiler.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/affix.h"
#include "base/number.h"
#include "decode/grammar/schema/decimal.h"

/* A form of value: how to check it, and how to ask for it. */
typedef struct form {
    bool (*fits)(json_object *value);
    const char *description;
} form;

static bool is_boolean(json_object *value) {
    return json_object_is_type(value, json_type_boolean);
}

static bool is_string(json_object *value) {
    return json_object_is_type(value, json_type_string);
}

static bool is_array(json_object *value) {
    return json_object_is_type(value, json_type_array);
}

static bool is_object(json_object *value) {
    return json_object_is_type(value, json_type_object);
}

static bool is_schema(json_object *value) {
    return is_object(value) || is_boolean(value);
}

static bool is_filled_array(json_object *value) {
    return is_array(value) && json_object_array_length(value) > 0;
}

static bool is_schema_or_array(json_object *value) {
    return is_schema(value) || is_array(value);
}

/* json-c cuts whole numbers to 64 bits. That only tightens a lower bound. */
static bool is_number(json_object *value) {
    return json_object_is_type(value, json_type_int) || sk_is_exact_number(value);
}

static bool is_upper_bound(json_object *value) {
    return sk_is_exact_number(value) || (is_number(value) && json_object_get_int64(value) > 0);
}

static bool is_flag_or_number(json_object *value) {
    return is_boolean(value) || is_number(value);
}

static bool is_flag_or_upper_bound(json_object *value) {
    return is_boolean(value) || is_upper_bound(value);
}

static bool is_count(json_object *value) {
    double number = json_object_get_double(value);
    return is_number(value) && number >= 0 && number == floor(number);
}

static bool is_anything(json_object *value) {
    (void)value;
    return true;
}

/* json-c ends a key at a NUL, so a name must have none. */
static bool is_names(json_object *value) {
    for (size_t i = 0; is_array(value) && i < json_object_array_length(value); i++) {
        json_object *name = json_object_array_get_idx(value, i);
        if (!is_string(name) ||
            strlen(json_object_get_string(name)) != (size_t)json_object_get_string_len(name))
            return false;
    }
    return is_array(value);
}

static bool is_writable(json_object *value) {
    sk_buffer nowhere = {.failed = true};
    return sk_write_value(value, &nowhere);
}

static bool is_writable_array(json_object *value) {
    return is_array(value) && is_writable(value);
}

static bool is_types(json_object *value) {
    return sk_types_named(value) != 0;
}

static const form a_boolean = {is_boolean, "true or false"};
static const form a_string = {is_string, "a string"};
static const form a_number = {is_number, "a finite number"};
static const form a_flag_or_number = {is_flag_or_number, "a finite number"};
static const form a_maximum = {is_upper_bound, "a finite number above -2^63"};
static const form a_flag_or_maximum = {is_flag_or_upper_bound, "a finite number above -2^63"};
static const form anything = {is_anything, ""};
static const form a_count = {is_count, "a whole number that is not negative"};
static const form a_schema = {is_schema, "a schema"};
static const form a_schema_or_list = {is_schema_or_array, "a schema"};
static const form a_schema_list = {is_array, "a list of schemas"};
static const form some_schemas = {is_filled_array, "a list of one or more schemas"};
static const form a_schema_map = {is_object, "an object whose members are schemas"};
static const form a_name_list = {is_names, "a list of names without NUL"};
static const form a_value = {is_writable, "a value whose numbers are finite and within 64 bits"};
static const form a_value_list = {is_writable_array,
                                  "a list of values whose numbers are finite and within 64 bits"};
static const form a_type = {
    is_types, "null, boolean, integer, number, string, array or object, or a list of those names"};

static const struct {
    const char *name;
    const form *form;
    unsigned type; /* the only one that it says anything about */
} keywords[SK_KEYWORD_COUNT] = {
    [SK_REF] = {"$ref", &a_string, 0},
    [SK_ALL_OF] = {"allOf", &some_schemas, 0},
    [SK_ANY_OF] = {"anyOf", &some_schemas, 0},
    [SK_ONE_OF] = {"oneOf", &some_schemas, 0},
    [SK_NOT] = {"not", &a_schema, 0},
    [SK_TYPE] = {"type", &a_type, 0},
    [SK_ENUM] = {"enum", &a_value_list, 0},
    [SK_CONST] = {"const", &a_value, 0},
    [SK_MINIMUM] = {"minimum", &a_number, SK_TYPE_NUMBER},
    [SK_MAXIMUM] = {"maximum", &a_maximum, SK_TYPE_NUMBER},
    [SK_EXCLUSIVE_MINIMUM] = {"exclusiveMinimum", &a_flag_or_number, SK_TYPE_NUMBER},
    [SK_EXCLUSIVE_MAXIMUM] = {"exclusiveMaximum", &a_flag_or_maximum, SK_TYPE_NUMBER},
    [SK_MULTIPLE_OF] = {"multipleOf", &a_number, SK_TYPE_NUMBER},
    [SK_MIN_LENGTH] = {"minLength", &a_count, SK_TYPE_STRING},
    [SK_MAX_LENGTH] = {"maxLength", &a_count, SK_TYPE_STRING},
    [SK_PATTERN] = {"pattern", &a_string, SK_TYPE_STRING},
    [SK_FORMAT] = {"format", &a_string, SK_TYPE_STRING},
    [SK_PREFIX_ITEMS] = {"prefixItems", &a_schema_list, SK_TYPE_ARRAY},
    [SK_ITEMS] = {"items", &a_schema_or_list, SK_TYPE_ARRAY},
    [SK_ADDITIONAL_ITEMS] = {"additionalItems", &a_schema, SK_TYPE_ARRAY},
    [SK_MIN_ITEMS] = {"minItems", &a_count, SK_TYPE_ARRAY},
    [SK_MAX_ITEMS] = {"maxItems", &a_count, SK_TYPE_ARRAY},
    [SK_UNIQUE_ITEMS] = {"uniqueItems", &a_boolean, SK_TYPE_ARRAY},
    [SK_PROPERTIES] = {"properties", &a_schema_map, SK_TYPE_OBJECT},
    [SK_PATTERN_PROPERTIES] = {"patternProperties", &a_schema_map, SK_TYPE_OBJECT},
    [SK_ADDITIONAL_PROPERTIES] = {"additionalProperties", &a_schema, SK_TYPE_OBJECT},
    [SK_PROPERTY_NAMES] = {"propertyNames", &a_schema, SK_TYPE_OBJECT},
    [SK_REQUIRED] = {"required", &a_name_list, SK_TYPE_OBJECT},
    [SK_DISCRIMINATOR] = {"discriminator", &anything, SK_TYPE_OBJECT},
    [SK_MIN_PROPERTIES] = {"minProperties", &a_count, SK_TYPE_OBJECT},
    [SK_MAX_PROPERTIES] = {"maxProperties", &a_count, SK_TYPE_OBJECT},
};

/* Each list has its words between spaces. */
static const char annotations[] =
    " $schema $id id $anchor $dynamicAnchor $comment $defs definitions $vocabulary title"
    " description default examples example deprecated readOnly writeOnly contentEncoding"
    " contentMediaType contentSchema nullable externalDocs xml enumNames"
    " enumDescriptions markdownDescription errorMessage propertyOrdering enumTitles"
    " enumItemLabels markdownEnumDescriptions deprecationMessage patternErrorMessage"
    " defaultSnippets doNotSuggest $recursiveAnchor ";
static const char unenforceable[] =
    " if then else contains minContains maxContains dependentRequired dependentSchemas dependencies"
    " unevaluatedItems unevaluatedProperties $dynamicRef $recursiveRef ";

static bool is_listed(const char *list, const char *word) {
    char spaced[32];
    return !strchr(word, ' ') &&
           (size_t)snprintf(spaced, sizeof spaced, " %s ", word) < sizeof spaced &&
           strstr(list, spaced);
}

const char *sk_keyword_name(sk_keyword keyword) {
    return keywords[keyword].name;
}

uint64_t sk_keywords_for(unsigned type) {
    uint64_t bits = 0;
    for (int keyword = 0; keyword < SK_KEYWORD_COUNT; keyword++)
        if (keywords[keyword].type & type)
            bits |= SK_KEYWORD_BIT(keyword);
    return bits;
}

const char *sk_required_name(const sk_schema *schema, size_t index, bool with_discriminator) {
    json_object *required = schema->values[SK_REQUIRED];
    size_t count = required ? json_object_array_length(required) : 0;
    if (index < count)
        return json_object_get_string(json_object_array_get_idx(required, index));
    json_object *name = sk_json_get(schema->values[SK_DISCRIMINATOR], "propertyName");
    return with_discriminator && index == count && is_string(name) ? json_object_get_string(name)
                                                                   : NULL;
}

static void read_keyword(sk_compiler *compiler, sk_schema *schema, const char *name,
                         json_object *value) {
    int keyword = 0;
    while (keyword < SK_KEYWORD_COUNT && strcmp(name, keywords[keyword].name) != 0)
        keyword++;
    if (keyword == SK_KEYWORD_COUNT) {
        if (!is_listed(annotations, name) && !sk_starts_with(name, "x-"))
            sk_refuse(compiler, schema, name, SAKER_ERROR_UNSUPPORTED, "%s",
                      is_listed(unenforceable, name) ? "this keyword cannot be enforced"
                                                     : "unknown keyword");
    } else if (keywords[keyword].form->fits(value)) {
        schema->keywords |= SK_KEYWORD_BIT(keyword);
        schema->values[keyword] = value;
    } else if (value) { /* a null counts as absent */
        sk_refuse(compiler, schema, name, SAKER_ERROR_FORMAT, "must be %s",
                  keywords[keyword].form->description);
    }
}

/* Only a `not` that rules out whole types can be enforced. */
static unsigned types_ruled_out(sk_compiler *compiler, const sk_schema *schema) {
    json_object *negated = schema->values[SK_NOT];
    if (!is_object(negated))
        return json_object_get_boolean(negated) ? SK_TYPE_ANY : 0;
    if (json_object_object_length(negated) == 0)
        return SK_TYPE_ANY;
    unsigned types = sk_types_named(sk_json_get(negated, "type"));
    if (json_object_object_length(negated) == 1 && types &&
        (types & SK_TYPE_NUMBER) != SK_TYPE_INTEGER)
        return types;
    sk_refuse(compiler, schema, "not", SAKER_ERROR_UNSUPPORTED,
              "cannot be enforced, unless it only rules out types other than integer");
    return 0;
}

void sk_read_keywords(sk_compiler *compiler, json_object *json, sk_schema *schema) {
    schema->types = SK_TYPE_ANY;
    if (is_object(json)) {
        json_object_object_foreach(json, name, value) {
            read_keyword(compiler, schema, name, value);
        }
    } else if (!is_boolean(json)) {
        sk_refuse(compiler, schema, NULL, SAKER_ERROR_FORMAT,
                  "a schema must be an object, true or false");
    } else if (!json_object_get_boolean(json)) {
        schema->types = 0;
        schema->keywords = SK_KEYWORD_BIT(SK_TYPE);
    }
    if (schema->values[SK_TYPE])
        schema->types = sk_types_named(schema->values[SK_TYPE]);
    schema->types &= ~types_ruled_out(compiler, schema);
}
