/* Builds one choice of a reply from its tokens, and tells of each addition as an event. */
#ifndef SERVER_COLLECTOR_H
#define SERVER_COLLECTOR_H

#include "server/reply.h"

/* Starts with the first five fields set, and must not move. */
typedef struct reply_collector {
    reply_choice *choice;
    size_t index;
    server_fault *fault;
    void (*on_event)(void *user, const reply_event *event);
    void *user;

    saker_reply_parser *parser;
    size_t tokens, reasoning_tokens;
    bool has_broken_call;
} reply_collector;

/* Without this call, all text is content. */
void collector_use_format(reply_collector *collector, const saker_reply_format *format);

/* The text that one more token has made certain. */
void collector_add_text(reply_collector *collector, const char *text, size_t length);

/* `top` holds the bytes of `top_count` saker_alternatives. */
void collector_add_logprob(reply_collector *collector, reply_candidate chosen, const char *top,
                           size_t top_count);

/* Tells of an event of this choice, unless there is a fault. */
void collector_emit(reply_collector *collector, reply_event event);

/* Adds what was held back. */
void collector_flush(reply_collector *collector);

/* `stop` is the string that ended the choice, if one did. */
void collector_finish(reply_collector *collector, saker_finish finish, const char *stop);

/* Frees the choice's contents too. */
void collector_free(reply_collector *collector);

#endif
