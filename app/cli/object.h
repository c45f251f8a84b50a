/* Building JSON objects, and printing them as a command's result. */
#ifndef CLI_OBJECT_H
#define CLI_OBJECT_H

#include <json.h>

#include "cli/failure.h"

/* Starts as {0}. A failed allocation sets `failed`, so that a run of additions needs one check. */
typedef struct cli_object {
    json_object *json;
    bool failed;
} cli_object;

void cli_object_free(cli_object *object);

void cli_add_text(cli_object *object, const char *key, const char *text);
void cli_add_bytes(cli_object *object, const char *key, const char *text, size_t length);
void cli_add_count(cli_object *object, const char *key, uint64_t count);
void cli_add_integer(cli_object *object, const char *key, int64_t integer);
void cli_add_number(cli_object *object, const char *key, double number); /* null if not finite */
void cli_add_bool(cli_object *object, const char *key, bool value);
void cli_add_tokens(cli_object *object, const char *key, const saker_token *tokens, size_t count);
void cli_add_list(cli_object *object, const char *key);

/* These two take `child` over. The second adds it to the end of the list under `key`. */
void cli_add_object(cli_object *object, const char *key, cli_object *child);
void cli_append_object(cli_object *object, const char *key, cli_object *child);

/* Lends the object as one line of JSON, until it is changed or freed. */
saker_status cli_object_text(cli_object *object, const char **text, size_t *length,
                             saker_error *error);

/* Prints the object as one line of JSON, or else as a table of names and values, and frees it. */
saker_status cli_print_object(cli_object *object, bool as_json, saker_error *error);

#endif
