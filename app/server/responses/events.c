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
    server_text *out;
} event_stream;

static void begin_event(const event_stream *stream, const char *type) {
    http_event_begin(stream->out, type);
    text_json(stream->out, "{'type':%s,'sequence_number':%zu", type, stream->state->event_count++);
}

static void end_event(const event_stream *stream) {
    text_json(stream->out, "}");
    http_event_end(stream->out);
}

static void send_response(const event_stream *stream, const char *type, const server_fault *fault) {
    begin_event(stream, type);
    text_json(stream->out, "'response':");
    responses_write_response(stream->state, stream->reply, fault, stream->out);
    end_event(stream);
}

static void send_item(const event_stream *stream, const char *type, const responses_item *item) {
    begin_event(stream, type);
    text_json(stream->out, "'output_index':%zu,'item':", item->index);
    responses_write_item(item, stream->out);
    end_event(stream);
}

/* Begins an event about something within an item. */
static void begin_inner_event(const event_stream *stream, const char *type,
                              const responses_item *item) {
    begin_event(stream, type);
    text_json(stream->out, "'output_index':%zu,'item_id':", item->index);
    responses_write_id(item, stream->out);
    if (TEXT_EVENTS[item->kind].has_part)
        text_json(stream->out, "'content_index':0");
}

static void send_part(const event_stream *stream, const char *type, const responses_item *item) {
    if (!TEXT_EVENTS[item->kind].has_part)
        return;
    begin_inner_event(stream, type, item);
    text_json(stream->out, "'part':");
    responses_write_part(item, stream->out);
    end_event(stream);
}

/* Sends the text of `piece`, or without one all of the item's. */
static void send_text(const event_stream *stream, const char *type, const char *key,
                      const responses_item *item, const reply_event *piece) {
    begin_inner_event(stream, type, item);
    if (item->kind == RESPONSES_MESSAGE)
        text_json(stream->out, "'logprobs':[]");
    if (item->kind == RESPONSES_FUNCTION_CALL && !piece)
        text_json(stream->out, "'name':%s", item->tool.name);
    text_json(stream->out, "%s:", key);
    if (piece)
        text_json(stream->out, "%.*s", (int)piece->length, piece->text);
    else
        responses_write_text(item, stream->out);
    end_event(stream);
}

static responses_item latest_item(const event_stream *stream) {
    return responses_get_item(stream->state, stream->reply, stream->state->item_count - 1);
}

static void close_item(const event_stream *stream) {
    if (stream->state->item_count == 0)
        return;
    responses_item item = latest_item(stream);
    /* Its input is a string within the arguments, so it is known only now. */
    if (item.kind == RESPONSES_CUSTOM_CALL)
        send_text(stream, TEXT_EVENTS[item.kind].delta, "delta", &item, NULL);
    send_text(stream, TEXT_EVENTS[item.kind].done, TEXT_EVENTS[item.kind].key, &item, NULL);
    send_part(stream, "response.content_part.done", &item);
    send_item(stream, "response.output_item.done", &item);
}

/* Sends a piece of the reply's last item, which may be the first that is heard of that item. */
static void grow_item(const event_stream *stream, const reply_event *piece) {
    bool is_new = stream->state->item_count < responses_count_items(stream->reply);
    if (is_new) {
        close_item(stream);
        stream->state->item_count++;
    }
    responses_item item = latest_item(stream);
    if (is_new) {
        send_item(stream, "response.output_item.added", &item);
        send_part(stream, "response.content_part.added", &item);
    }
    if (piece->kind != REPLY_CALL && item.kind != RESPONSES_CUSTOM_CALL)
        send_text(stream, TEXT_EVENTS[item.kind].delta, "delta", &item, piece);
}

void responses_write_event(void *state, const server_reply *reply, const reply_event *event,
                           server_text *out) {
    const event_stream stream = {state, reply, out};
    bool cut_short = responses_status_of(reply) == RESPONSES_INCOMPLETE;
    switch (event->kind) {
    case REPLY_BEGIN:
        send_response(&stream, "response.created", NULL);
        send_response(&stream, "response.in_progress", NULL);
        break;
    case REPLY_REASONING:
    case REPLY_CONTENT:
    case REPLY_CALL:
    case REPLY_ARGUMENTS: grow_item(&stream, event); break;
    case REPLY_LOGPROB: break;
    case REPLY_FINISH: close_item(&stream); break;
    case REPLY_END:
        send_response(&stream, cut_short ? "response.incomplete" : "response.completed", NULL);
        break;
    case REPLY_FAULT: send_response(&stream, "response.failed", event->fault); break;
    }
}
