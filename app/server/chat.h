/* Chat in the terms of no wire format: each one translates its request into this. */
#ifndef SERVER_CHAT_H
#define SERVER_CHAT_H

#include "server/reply.h"
#include "server/sampling.h"

typedef enum chat_thinking {
    CHAT_THINKING_DEFAULT,
    CHAT_THINKING_ON,
    CHAT_THINKING_OFF,
} chat_thinking;

/* Everything is borrowed, and must live as long as the exchange: see http_parse. The body's
 * chat_template_kwargs and continue_final_message are honoured in every format. */
typedef struct chat_request {
    json_object *messages;      /* in OpenAI's form; a last one from the assistant is continued */
    const char *messages_field; /* what a fault in them is said to be in */

    json_object *tools;    /* in OpenAI's form, or NULL */
    json_object *callable; /* the one or more that may be called; NULL: all */
    saker_tool_choice tool_choice;
    const char *tool_name; /* of the one call that is required; or NULL */
    bool single_call;      /* at most one call in a reply */

    chat_thinking thinking;
    const char *reasoning_effort; /* for the templates that read it; or NULL */

    json_object *schema;      /* the content must match it; or NULL */
    bool json_object;         /* without a schema: the content must be a JSON object */
    const char *schema_field; /* what a fault in the schema is said to be in */

    server_sampling sampling;
    bool stream;
} chat_request;

/* Reads one of OpenAI's levels of reasoning effort, of which the lowest two turn thinking off. */
void chat_read_effort(server_field effort, chat_request *request);

/* Responds with the reply, or leaves a fault; does nothing if there is one already. A stream is
 * written after the handler has returned, so take `state` from http_allocate. */
void chat_respond(http_exchange *exchange, const chat_request *request, const reply_writer *writer,
                  void *state);

/* The tokens of the request's prompt, which may exceed the context. 0 after a fault. */
size_t chat_count_tokens(http_exchange *exchange, const chat_request *request);

#endif
