/* A response as a stream. One item is open at a time: it is announced, grows, and is then sent
 * again whole, which is the only form that some clients read. */
#include "server/responses/output.h"

/* For each kind of item: the events that bring its text, and the text's key in the second. */
static const struct {
    const char *delta, *done, *key;
    bool has_part;
} TEXT_EVENTS[] = {
    [RESPONSES_REASONING] = {"response.reasoning_text.delta", "response.reasoning_text.done",
                             "text", true},
    [RESPONSES_MESSAGE] = {"response.output_text.delta", "response.output_text.done", "text", true},
    [RESPONSES_FUNCTION_CALL] = {"response.function_call_arguments.delta",
                                 "response.function_call_arguments.done", "arguments", false},
    [RESPONSES_CUSTOM_CALL] = {"response.custom_tool_call_input.delta",
                               "response.custom_tool_call_input.done", "input", false},
};

typedef struct event_stream {
    responses_state *state;
    const server_reply *reply;
    responses_item item; /* the last, if there is one */
    server_text *out;
} event_stream;

static void begin_event(const event_stream *stream, const char *type) {
    http_typed_event_begin(stream->out, type);
    text_json(stream->out, "'sequence_number':%zu", stream->state->event_count++);
}

static void send_response(const event_stream *stream, const char *type, const server_fault *fault) {
    begin_event(stream, type);
    text_json(stream->out, "'response':");
    responses_write_response(stream->state, stream->reply, fault, stream->out);
    http_typed_event_end(stream->out);
}

static void begin_item_event(const event_stream *stream, const char *type) {
    begin_event(stream, type);
    text_json(stream->out, "'output_index':%zu", stream->reply->choices->part_count - 1);
}

static void send_item(const event_stream *stream, const char *type) {
    begin_item_event(stream, type);
    text_json(stream->out, "'item':");
    responses_write_item(&stream->item, stream->out);
    http_typed_event_end(stream->out);
}

/* Begins an event about something within the item. */
static void begin_inner_event(const event_stream *stream, const char *type) {
    begin_item_event(stream, type);
    text_json(stream->out, "'item_id':");
    responses_write_id(&stream->item, stream->out);
    if (TEXT_EVENTS[stream->item.kind].has_part)
        text_json(stream->out, "'content_index':0");
}

static void send_part(const event_stream *stream, const char *type) {
    if (!TEXT_EVENTS[stream->item.kind].has_part)
        return;
    begin_inner_event(stream, type);
    text_json(stream->out, "'part':");
    responses_write_part(&stream->item, stream->out);
    http_typed_event_end(stream->out);
}

/* Sends the text of `piece`, or without one all of the item's. */
static void send_text(const event_stream *stream, const char *type, const char *key,
                      const reply_event *piece) {
    const responses_item *item = &stream->item;
    begin_inner_event(stream, type);
    if (item->kind == RESPONSES_MESSAGE)
        text_json(stream->out, "'logprobs':[]");
    if (item->kind == RESPONSES_FUNCTION_CALL && !piece)
        text_json(stream->out, "'name':%s", item->tool.name);
    text_json(stream->out, "%s:", key);
    if (piece)
        text_json(stream->out, "%.*s", (int)piece->length, piece->text);
    else
        responses_write_text(item, stream->out);
    http_typed_event_end(stream->out);
}

static void send_delta(const event_stream *stream, const reply_event *piece) {
    send_text(stream, TEXT_EVENTS[stream->item.kind].delta, "delta", piece);
}

static void close_item(const event_stream *stream) {
    responses_kind kind = stream->item.kind;
    /* Its input is a string within the arguments, so it is known only now. */
    if (kind == RESPONSES_CUSTOM_CALL)
        send_delta(stream, NULL);
    send_text(stream, TEXT_EVENTS[kind].done, TEXT_EVENTS[kind].key, NULL);
    send_part(stream, "response.content_part.done");
    send_item(stream, "response.output_item.done");
}

void responses_write_event(void *state, const server_reply *reply, const reply_event *event,
                           server_text *out) {
    event_stream stream = {.state = state, .reply = reply, .out = out};
    if (event->part)
        stream.item = responses_item_of(state, event->part);
    bool cut_short = reply->choices->finish == REPLY_LENGTH;
    switch (event->kind) {
    case REPLY_BEGIN:
        send_response(&stream, "response.created", NULL);
        send_response(&stream, "response.in_progress", NULL);
        break;
    case REPLY_PART_BEGIN:
        send_item(&stream, "response.output_item.added");
        send_part(&stream, "response.content_part.added");
        break;
    case REPLY_PART_TEXT:
        if (stream.item.kind != RESPONSES_CUSTOM_CALL)
            send_delta(&stream, event);
        break;
    case REPLY_PART_END: close_item(&stream); break;
    case REPLY_HEARTBEAT: /* the format has none, so an event that adds nothing stands in */
        if (event->part && event->part->state == REPLY_GROWING)
            send_delta(&stream, event);
        else
            send_response(&stream, "response.in_progress", NULL);
        break;
    case REPLY_FINISH: break;
    case REPLY_END:
        send_response(&stream, cut_short ? "response.incomplete" : "response.completed", NULL);
        break;
    case REPLY_FAULT: send_response(&stream, "response.failed", event->fault); break;
    }
}
