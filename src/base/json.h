/* Reading JSON with json-c, with errors that name the field. A null counts as absent. */
#ifndef SK_BASE_JSON_H
#define SK_BASE_JSON_H

#include <json-c/json.h>

#include "base/buffer.h"

#define SK_JSON_MAX_DEPTH 256

/* Parses one JSON object, after an optional BOM. `name` starts the error message.
 * Release `*object` with json_object_put. */
saker_status sk_json_parse(sk_bytes text, const char *name, json_object **object,
                           saker_error *error);

/* Borrows a member. NULL if it is absent, or if `object` is NULL or no object. */
json_object *sk_json_get(const json_object *object, const char *key);

/* Each leaves `*value` alone if the member is absent, and fails on a wrong type or range. */
saker_status sk_json_int(const json_object *object, const char *key, int64_t least, int64_t most,
                         int64_t *value, saker_error *error);
saker_status sk_json_number(const json_object *object, const char *key, double *value,
                            saker_error *error); /* finite */
saker_status sk_json_bool(const json_object *object, const char *key, bool *value,
                          saker_error *error);
saker_status sk_json_string(const json_object *object, const char *key, const char **value,
                            saker_error *error); /* borrowed */

/* Sets a member, taking over `value`, which is NULL if it could not be allocated. */
saker_status sk_json_put(json_object *object, const char *key, json_object *value,
                         saker_error *error);

#endif
