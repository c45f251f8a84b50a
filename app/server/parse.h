/* Parsing JSON that a client sent: strictly, and within limits that bound its cost. */
#ifndef SERVER_PARSE_H
#define SERVER_PARSE_H

#include <json.h>

#include "server/text.h"

enum { PARSE_MAX_DEPTH = 128, PARSE_MAX_CONTAINERS = 100000, PARSE_MAX_VALUES = 2000000 };

/* Parses an object or a list, overwriting the bytes of `text`. Returns NULL after a fault, whose
 * message starts with `name`. Release the result with json_object_put. */
json_object *parse_json(server_text *text, const char *name, server_fault *fault);

#endif
