/* The model knows only functions. So a tool in a namespace gets one joined name, and a custom tool,
 * whose input is free text, becomes a function with the one argument "input". */
#ifndef SERVER_RESPONSES_TOOLS_H
#define SERVER_RESPONSES_TOOLS_H

#include "server/chat.h"

/* Its strings live as long as the exchange. */
typedef struct responses_tool {
    const char *function; /* the name that the model sees */
    const char *name;
    const char *namespace_name; /* or NULL */
    bool is_custom;
} responses_tool;

typedef struct responses_tools {
    responses_tool *tools; /* [count] */
    size_t count;
    json_object *offered; /* the request's list, without the tools that only OpenAI can run */
} responses_tools;

/* Reads `tools`, `tool_choice` and `parallel_tool_calls` into the request. */
responses_tools responses_read_tools(http_exchange *exchange, chat_request *request);

/* The name that the model sees for an object with `name`, and maybe `namespace`. */
const char *responses_function_name(http_exchange *exchange, server_field named);

/* The tool that the model called. One that the request lacks counts as a plain function. */
responses_tool responses_find_tool(const responses_tools *tools, const char *function);

#endif
