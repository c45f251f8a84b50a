/* Reading one field of a schema, in our own form or as a property of a JSON Schema. */
#ifndef SK_ENGINE_DECIDE_FIELD_H
#define SK_ENGINE_DECIDE_FIELD_H

#include "base/json.h"
#include "engine/decide/schema.h"

/* Adds a field to a schema that has room for it. `root` is where references start. */
saker_status sk_field_read(saker_schema *schema, json_object *root, const char *name,
                           json_object *definition, saker_error *error);

/* Fails on a member that is neither a mere annotation nor `known`, a list that ends with NULL. */
saker_status sk_check_keywords(json_object *object, const char *const *known, saker_error *error);

/* Copies a string into the arena. NULL gives "". */
saker_status sk_keep_string(sk_arena *arena, json_object *string, const char *what,
                            const char **kept, saker_error *error);

#endif
