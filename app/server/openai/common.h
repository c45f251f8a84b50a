/* What OpenAI's two kinds of completion share: most fields, and the frame round their choices. */
#ifndef SERVER_OPENAI_COMMON_H
#define SERVER_OPENAI_COMMON_H

#include "server/reply.h"
#include "server/sampling.h"

/* How a completion is framed. A writer's state starts with one. */
typedef struct openai_frame {
    const char *id_prefix, *object;
    bool include_usage;
} openai_frame;

/* Reads the shared sampling fields, `n` and `stop`. */
server_sampling openai_read_sampling(http_exchange *exchange);

bool openai_read_include_usage(server_field body);

const char *openai_finish_reason(reply_finish finish); /* NULL while unfinished */

/* Write a whole reply but for the items of its choices. */
void openai_begin_whole(const openai_frame *frame, const server_reply *reply, server_text *out);
void openai_end_whole(const server_reply *reply, server_text *out);

/* The same for the chunk of `event`. */
void openai_begin_chunk(const openai_frame *frame, const server_reply *reply, server_text *out);
void openai_end_chunk(const openai_frame *frame, const server_reply *reply,
                      const reply_event *event, server_text *out);

/* Writes REPLY_END or REPLY_FAULT. */
void openai_end_stream(const openai_frame *frame, const server_reply *reply,
                       const reply_event *event, server_text *out);

#endif
