/* Which kinds of value a JSON Schema allows: what types an argument that is written as text. */
#ifndef SK_TEXT_REPLY_KINDS_H
#define SK_TEXT_REPLY_KINDS_H

#include "base/json.h"

enum {
    SK_KIND_STRING = 1,
    SK_KIND_NULL = 2,
    SK_KIND_TRUE = 4,
    SK_KIND_FALSE = 8,
    SK_KIND_INTEGER = 16,
    SK_KIND_FRACTION = 32,
    SK_KIND_ARRAY = 64,
    SK_KIND_OBJECT = 128,
    SK_KIND_ANY = 255,
};

/* Errs towards more kinds. `schema` may be NULL, for any value. */
unsigned sk_schema_kinds(json_object *schema, json_object *root);

/* The list for a schema's "type" that allows these kinds, or NULL without memory. */
json_object *sk_kinds_as_types(unsigned kinds);

/* Borrows what the schema's $ref points to in `root`. NULL if there is no such thing. */
json_object *sk_schema_follow(json_object *schema, json_object *root);

#endif
