/* The response object and its output items, which both whole replies and events hold. */
#ifndef SERVER_RESPONSES_OUTPUT_H
#define SERVER_RESPONSES_OUTPUT_H

#include "server/responses/tools.h"

/* The state of the reply_writer. */
typedef struct responses_state {
    responses_tools tools;
    json_object *settings;          /* the members that a response repeats from its request */
    size_t item_count, event_count; /* that a stream has begun, and sent */
} responses_state;

typedef enum responses_kind {
    RESPONSES_REASONING,
    RESPONSES_MESSAGE,
    RESPONSES_FUNCTION_CALL,
    RESPONSES_CUSTOM_CALL,
} responses_kind;

typedef enum responses_status {
    RESPONSES_IN_PROGRESS,
    RESPONSES_COMPLETED,
    RESPONSES_INCOMPLETE,
    RESPONSES_FAILED, /* of a response only */
} responses_status;

/* A view of one part of a reply, valid until the reply grows. */
typedef struct responses_item {
    responses_kind kind;
    responses_status status;
    size_t index;
    const char *reply_id;
    server_text text;    /* borrowed; empty while the item is in progress */
    const char *call_id; /* NULL unless it is a call */
    responses_tool tool; /* of a call */
} responses_item;

responses_status responses_status_of(const server_reply *reply);

/* The items so far are the reasoning and the content, if there is any, and then the calls. */
size_t responses_count_items(const server_reply *reply);
responses_item responses_get_item(const responses_state *state, const server_reply *reply,
                                  size_t index);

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
