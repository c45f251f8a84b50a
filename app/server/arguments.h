/* The arguments of a tool call, which a limit of tokens may have cut short. Clients send such a
 * call back as it was, and refusing it would end their session. */
#ifndef SERVER_ARGUMENTS_H
#define SERVER_ARGUMENTS_H

#include <json.h>

#include "server/text.h"

/* NULL unless the text is a whole JSON object. Release the result with json_object_put. A lack of
 * memory marks `out`, where the arguments were to be written, as failed. */
json_object *arguments_parse(const char *text, size_t length, server_text *out);

/* Writes the object as it is, line breaks included, or an empty one in place of any other text. */
void arguments_write(const char *text, size_t length, server_text *out);

#endif
