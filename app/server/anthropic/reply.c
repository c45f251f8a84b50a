/* Writing a message, whole or as events. */
#include "server/anthropic/internal.h"

#include "server/arguments.h"

typedef struct message_state {
    size_t max_tokens;
} message_state;

static const char *stop_reason(const message_state *state, const server_reply *reply) {
    size_t made = reply->usage.completion_tokens;
    bool filled_context =
        made < state->max_tokens && reply->usage.prompt_tokens + made >= reply->served->max_context;
    switch (reply->choices->finish) {
    case REPLY_UNFINISHED: return NULL;
    case REPLY_STOP: return "stop_sequence";
    case REPLY_CALLS: return "tool_use";
    case REPLY_LENGTH: return filled_context ? "model_context_window_exceeded" : "max_tokens";
    default: return "end_turn";
    }
}

static void write_stop(const message_state *state, const server_reply *reply, server_text *out) {
    text_json(out, "'stop_reason':%s,'stop_sequence':%s", stop_reason(state, reply),
              reply->choices->finish == REPLY_STOP ? reply->choices->stop : NULL);
}

/* Here the input tokens are those that the cache did not have. */
static void write_usage(const reply_usage *usage, server_text *out) {
    text_json(out,
              "'usage':{'input_tokens':%zu,'cache_creation_input_tokens':0,"
              "'cache_read_input_tokens':%zu,'output_tokens':%zu,"
              "'output_tokens_details':{'thinking_tokens':%zu}}",
              usage->prompt_tokens - usage->cached_tokens, usage->cached_tokens,
              usage->completion_tokens, usage->reasoning_tokens);
}

/* Clients drop thinking that has no signature. It is never checked, so the part's id will do. The
 * input of a call that has only begun, or was cut short, is empty. */
static void write_block(const reply_part *part, server_text *out) {
    switch (part->kind) {
    case REPLY_REASONING:
        text_json(out, "{'type':'thinking','thinking':%.*s,'signature':%s}",
                  TEXT_ARGUMENTS(part->text), part->state == REPLY_GROWING ? "" : part->id);
        break;
    case REPLY_CONTENT:
        text_json(out, "{'type':'text','text':%.*s}", TEXT_ARGUMENTS(part->text));
        break;
    case REPLY_CALL:
        text_json(out, "{'type':'tool_use','id':'toolu_%s','name':%s,'input':", part->id,
                  part->name);
        arguments_write(part->text.data, part->text.length, out);
        text_json(out, "}");
        break;
    }
}

static void write_message(void *state, const server_reply *reply, server_text *out) {
    text_json(out, "{'id':'msg_%s','type':'message','role':'assistant','model':%s,'content':[",
              reply->id, reply->model);
    for (size_t i = 0; i < reply->choices->part_count; i++)
        write_block(&reply->choices->parts[i], out);
    text_json(out, "]");
    write_stop(state, reply, out);
    write_usage(&reply->usage, out);
    reply_write_pipeline_if_used(reply, out);
    text_json(out, "}");
}

/* Begins an event about the last block. */
static void begin_block_event(const server_reply *reply, const char *type, server_text *out) {
    http_typed_event_begin(out, type);
    text_json(out, "'index':%zu", reply->choices->part_count - 1);
}

static void open_block(const server_reply *reply, const reply_part *part, server_text *out) {
    begin_block_event(reply, "content_block_start", out);
    text_json(out, "'content_block':");
    write_block(part, out);
    http_typed_event_end(out);
}

static void grow_block(const server_reply *reply, const reply_event *event, server_text *out) {
    static const struct {
        const char *type, *key;
    } deltas[] = {
        [REPLY_REASONING] = {"thinking_delta", "thinking"},
        [REPLY_CONTENT] = {"text_delta", "text"},
        [REPLY_CALL] = {"input_json_delta", "partial_json"},
    };
    reply_part_kind kind = event->part->kind;
    begin_block_event(reply, "content_block_delta", out);
    text_json(out, "'delta':{'type':%s,%s:%.*s}", deltas[kind].type, deltas[kind].key,
              (int)event->length, event->text);
    http_typed_event_end(out);
}

static void close_block(const server_reply *reply, const reply_part *part, server_text *out) {
    if (part->kind == REPLY_REASONING) {
        begin_block_event(reply, "content_block_delta", out);
        text_json(out, "'delta':{'type':'signature_delta','signature':%s}", part->id);
        http_typed_event_end(out);
    }
    begin_block_event(reply, "content_block_stop", out);
    http_typed_event_end(out);
}

static void write_bare_event(const char *type, server_text *out) {
    http_typed_event_begin(out, type);
    http_typed_event_end(out);
}

static void write_start(message_state *state, const server_reply *reply, server_text *out) {
    http_typed_event_begin(out, "message_start");
    text_json(out, "'message':");
    write_message(state, reply, out);
    http_typed_event_end(out);
}

static void write_end(const message_state *state, const server_reply *reply, server_text *out) {
    http_typed_event_begin(out, "message_delta");
    text_json(out, "'delta':{");
    write_stop(state, reply, out);
    text_json(out, "}");
    write_usage(&reply->usage, out);
    reply_write_pipeline_if_used(reply, out);
    http_typed_event_end(out);
    write_bare_event("message_stop", out);
}

static void write_event(void *state, const server_reply *reply, const reply_event *event,
                        server_text *out) {
    switch (event->kind) {
    case REPLY_BEGIN: write_start(state, reply, out); break;
    case REPLY_PART_BEGIN: open_block(reply, event->part, out); break;
    case REPLY_PART_TEXT: grow_block(reply, event, out); break;
    case REPLY_PART_END: close_block(reply, event->part, out); break;
    case REPLY_HEARTBEAT: write_bare_event("ping", out); break;
    case REPLY_FINISH: break;
    case REPLY_END: write_end(state, reply, out); break;
    case REPLY_FAULT:
        http_event_begin(out, "error");
        anthropic_write_fault(event->fault, out);
        http_event_end(out);
        break;
    }
}

void anthropic_respond(http_exchange *exchange, const chat_request *request) {
    static const reply_writer writer = {.write_event = write_event, .write_whole = write_message};
    message_state *state = http_allocate(exchange, 1, sizeof *state);
    if (!state)
        return;
    state->max_tokens = (size_t)request->sampling.options.max_tokens;
    chat_respond(exchange, request, &writer, state);
}
