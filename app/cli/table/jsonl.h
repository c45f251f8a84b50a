/* One line of JSON Lines. */
#ifndef CLI_TABLE_JSONL_H
#define CLI_TABLE_JSONL_H

#include "cli/table/reader.h"
#include "server/fault.h"

/* Parses a line of UTF-8 so strictly that it can be written out again as it is. If it is no object,
 * `*object` is NULL and `fault` says why. Release the object with json_object_put. */
saker_status cli_parse_json_line(cli_cell line, json_object **object, server_fault *fault,
                                 saker_error *error);

/* Borrows the member of that name, else the first with a name like it. Says whether there is one.
 */
bool cli_find_member(json_object *object, const char *name, json_object **member);

/* A value as a cell, which it lends: a string up to its first NUL, nothing for null, else JSON. */
saker_status cli_json_cell(json_object *value, cli_cell *cell, saker_error *error);

#endif
