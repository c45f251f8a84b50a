/* Typed readers for the fields of a request. A null counts as absent, and an absent field yields
 * the fallback. So does a wrong one, after recording a 400 that names it:
 *
 *     int64_t n = field_integer(field_get(body, "n"), 1, 16, 1);
 *     const char *role = field_string(field_required(field_item(messages, 0), "role"), "");
 *     if (field_failed(body))
 *         return;
 */
#ifndef SERVER_FIELDS_H
#define SERVER_FIELDS_H

#include <json.h>

#include "server/fault.h"

/* A place in a request. Everything read from it is borrowed from the request. */
typedef struct server_field {
    json_object *json; /* NULL if absent */
    server_fault *fault;
    char path[FAULT_PATH_SIZE]; /* empty for the body itself */
} server_field;

/* A member of an object. The members of an absent object are absent, and none is required. */
server_field field_get(server_field object, const char *key);
server_field field_required(server_field object, const char *key);

/* The length of a list, of which an absent one has 0, and its items, which must not be null. */
size_t field_count(server_field list, size_t most);
server_field field_item(server_field list, size_t index);

bool field_bool(server_field field, bool fallback);
int64_t field_integer(server_field field, int64_t least, int64_t most, int64_t fallback);
double field_number(server_field field, double least, double most, double fallback);

/* A string without NULs, such as a name. */
const char *field_string(server_field field, const char *fallback);

/* Any string. NULL, with a length of 0, if it is absent. */
const char *field_text(server_field field, size_t *length);

/* The index of the string among `names`, which end with NULL. */
int field_choice(server_field field, const char *const *names, int fallback);

/* Checks that the field is an object. NULL if it is absent. */
json_object *field_object(server_field field);

/* Asks without complaint. */
bool field_is(server_field field, json_type type);
bool field_equals(server_field field, const char *string);

/* Records a 400 whose message is the field's path and then `format`: "must be ...". */
void field_fail(server_field field, const char *format, ...) SERVER_PRINTF(2);

/* Records a 400 if the field is present: it would change the result, and cannot be honoured. */
void field_refuse(server_field field);

/* Whether the request has a fault, in this field or any other. */
bool field_failed(server_field field);

#endif
