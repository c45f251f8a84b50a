/* What the wire formats' tools have in common. */
#ifndef SERVER_TOOLS_H
#define SERVER_TOOLS_H

#include "server/chat.h"

/* Writes a function as a chat_request has it, with the `description` and `strict` of `tool`. */
void tools_write_function(server_field tool, const char *name, server_field parameters,
                          server_text *out);

/* The name that the model sees for a reference to a tool; NULL for a kind that it is not shown. */
typedef const char *tools_namer(http_exchange *exchange, server_field reference);

/* Reads OpenAI's `tool_choice` and `parallel_tool_calls` into a request that has its tools. */
void tools_read_choice(http_exchange *exchange, tools_namer *name_of, chat_request *request);

#endif
