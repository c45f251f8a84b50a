/* The response object and its output items, which both whole replies and events hold. */
#ifndef SERVER_RESPONSES_OUTPUT_H
#define SERVER_RESPONSES_OUTPUT_H

#include "server/responses/tools.h"

/* The state of the reply_writer. */
typedef struct responses_state {
    responses_tools tools;
    json_object *settings; /* the members that a response repeats from its request */
    size_t event_count;    /* that a stream has sent */
} responses_state;

typedef enum responses_kind {
    RESPONSES_REASONING,
    RESPONSES_MESSAGE,
    RESPONSES_FUNCTION_CALL,
    RESPONSES_CUSTOM_CALL,
} responses_kind;

/* A part of a reply, as this format sees it. */
typedef struct responses_item {
    responses_kind kind;
    const reply_part *part;
    responses_tool tool; /* of a call */
} responses_item;

responses_item responses_item_of(const responses_state *state, const reply_part *part);

/* Each of these writes one JSON value. */
void responses_write_id(const responses_item *item, server_text *out);
void responses_write_text(const responses_item *item, server_text *out);
void responses_write_part(const responses_item *item, server_text *out);
void responses_write_item(const responses_item *item, server_text *out);

/* Writes the response as it stands; as failed if there is a `fault`. */
void responses_write_response(const responses_state *state, const server_reply *reply,
                              const server_fault *fault, server_text *out);

/* The two halves of the reply_writer. */
void responses_write_whole(void *state, const server_reply *reply, server_text *out);
void responses_write_event(void *state, const server_reply *reply, const reply_event *event,
                           server_text *out);

#endif
