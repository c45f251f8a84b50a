/* Gathers the bytes of a reply's parts into as few events as will do. */
#ifndef SK_TEXT_REPLY_EVENTS_H
#define SK_TEXT_REPLY_EVENTS_H

#include "saker/reply.h"

#include "base/buffer.h"

/* Set the first two fields, and zero the rest. Free `text`; once it has failed, nothing is sent. */
typedef struct sk_events {
    saker_reply_fn *send;
    void *user;
    size_t call;           /* the open call, or else the next */
    saker_reply_part part; /* of the text */
    sk_buffer text;        /* not sent yet */
} sk_events;

/* Returns the buffer to append text of this part to. */
sk_buffer *sk_events_text(sk_events *events, saker_reply_part part);

/* Sends the text so far, which must end with a whole character. */
void sk_events_flush(sk_events *events);

/* `how` is SAKER_REPLY_CALL_END or SAKER_REPLY_CALL_BROKEN. */
void sk_events_end_call(sk_events *events, saker_reply_part how);

#endif
