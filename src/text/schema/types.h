/* The types of JSON Schema, and which of them a schema allows. */
#ifndef SK_TEXT_SCHEMA_TYPES_H
#define SK_TEXT_SCHEMA_TYPES_H

#include "base/json.h"

enum {
    SK_TYPE_NULL = 1,
    SK_TYPE_BOOLEAN = 2,
    SK_TYPE_INTEGER = 4,
    SK_TYPE_FRACTION = 8, /* any other number */
    SK_TYPE_NUMBER = SK_TYPE_INTEGER | SK_TYPE_FRACTION,
    SK_TYPE_STRING = 16,
    SK_TYPE_ARRAY = 32,
    SK_TYPE_OBJECT = 64,
    SK_TYPE_ANY = 127,
};

unsigned sk_type_of_value(json_object *value);

/* Zero for anything that is not a type's name or a list of them. */
unsigned sk_types_named(json_object *value);

/* A quick look that errs towards more types. `schema` may be NULL, for any value. */
unsigned sk_schema_types(json_object *schema, json_object *root);

/* Borrows what the schema's $ref points to in `root`. NULL if that is not plain to see. */
json_object *sk_schema_follow(json_object *schema, json_object *root);

/* Zero for anything but a list. */
size_t sk_list_length(json_object *list);

#endif
