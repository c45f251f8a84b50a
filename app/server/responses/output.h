/* The response object and its output items, which both whole replies and events hold. */
#ifndef SERVER_RESPONSES_OUTPUT_H
#define SERVER_RESPONSES_OUTPUT_H

#include "server/responses/tools.h"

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

typedef struct responses_item {
    responses_kind kind;
    responses_status status;
    size_t index;      /* in the output */
    size_t call;       /* of a call: its index in the reply */
    size_t start, end; /* of the others: their bytes of the reply's reasoning or content */
} responses_item;

/* One response in the making. */
typedef struct responses_output {
    responses_tools tools;
    json_object *settings; /* the members that a response repeats from its request */
    responses_item *items; /* [item_count], owned */
    size_t item_count;
    size_t event_count;
} responses_output;

/* Lives as long as the exchange. NULL after a fault. */
responses_output *responses_output_create(http_exchange *exchange);

/* Appends an item in progress, with no text yet. A call is the reply's `call`th, and its tool
 * decides which kind of call it is. Returns NULL, and marks `out` as failed, for lack of memory. */
responses_item *responses_add_item(responses_output *output, responses_kind kind,
                                   const server_reply *reply, size_t call, server_text *out);

/* Gives the item all the text that the reply has for it by now, and its last status. */
void responses_end_item(responses_item *item, const server_reply *reply, bool is_last,
                        server_text *out);

/* Each of these writes one JSON value. An item in progress is written empty. */
void responses_write_id(const responses_item *item, const server_reply *reply, server_text *out);
void responses_write_text(const responses_item *item, const server_reply *reply, server_text *out);
void responses_write_part(const responses_item *item, const server_reply *reply, server_text *out);
void responses_write_item(const responses_output *output, const responses_item *item,
                          const server_reply *reply, server_text *out);

responses_status responses_status_of(const server_reply *reply);

/* Writes the response as it stands; as failed if there is a `fault`. */
void responses_write_response(const responses_output *output, const server_reply *reply,
                              const server_fault *fault, server_text *out);

/* The two halves of the reply_writer, whose state is the output. */
void responses_write_whole(void *output, const server_reply *reply, server_text *out);
void responses_write_event(void *output, const server_reply *reply, const reply_event *event,
                           server_text *out);

#endif
