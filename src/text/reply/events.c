#include "text/reply/events.h"

static void send(const sk_events *events, saker_reply_part part, const char *text, size_t length) {
    saker_reply_event event = {sizeof event, part, events->call, text, length};
    if (!events->text.failed)
        events->send(events->user, &event);
}

void sk_events_flush(sk_events *events) {
    if (events->text.size)
        send(events, events->part, events->text.data, events->text.size);
    sk_buffer_truncate(&events->text, 0);
}

sk_buffer *sk_events_text(sk_events *events, saker_reply_part part) {
    if (part != events->part)
        sk_events_flush(events);
    events->part = part;
    return &events->text;
}

void sk_events_end_call(sk_events *events, saker_reply_part how) {
    sk_events_flush(events);
    send(events, how, "", 0);
    events->call++;
}
