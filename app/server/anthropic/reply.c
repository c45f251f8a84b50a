/* Writing a message, whole or as events. */
#include "server/anthropic/internal.h"

#include "server/arguments.h"
#include "server/service.h"

typedef enum block_kind { NO_BLOCK, THINKING_BLOCK, TEXT_BLOCK, TOOL_BLOCK } block_kind;

typedef struct message_state {
    size_t max_tokens;
    block_kind open;
    size_t index; /* of the open block, or else of the next */
} message_state;

static const char *stop_reason(const message_state *state, const server_reply *reply) {
    size_t made = reply->usage.completion_tokens;
    bool filled_context = made < state->max_tokens &&
                          reply->usage.prompt_tokens + made >= reply->service->max_context;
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

/* Clients drop thinking that has no signature. It is never checked, so any text will do. */
static void write_signature(const server_reply *reply, server_text *out) {
    text_json(out, "'signature':%s", reply->id);
}

/* The input of a call that has only begun, or was cut short, is empty. */
static void write_call(const reply_call *call, server_text *out) {
    text_json(out, "{'type':'tool_use','id':'toolu_%s','name':%s,'input':", call->id, call->name);
    arguments_write(call->arguments.data, call->arguments.length, out);
    text_json(out, "}");
}

static void write_message(void *state, const server_reply *reply, server_text *out) {
    const reply_choice *choice = reply->choices;
    text_json(out, "{'id':'msg_%s','type':'message','role':'assistant','model':%s,'content':[",
              reply->id, reply->model);
    if (choice->reasoning.length) {
        text_json(out, "{'type':'thinking','thinking':%.*s", TEXT_ARGUMENTS(choice->reasoning));
        write_signature(reply, out);
        text_json(out, "}");
    }
    if (choice->content.length)
        text_json(out, "{'type':'text','text':%.*s}", TEXT_ARGUMENTS(choice->content));
    for (size_t i = 0; i < choice->call_count; i++)
        write_call(&choice->calls[i], out);
    text_json(out, "]");
    write_stop(state, reply, out);
    write_usage(&reply->usage, out);
    text_json(out, "}");
}

static void begin_event(const char *type, server_text *out) {
    http_event_begin(out, type);
    text_json(out, "{'type':%s", type);
}

static void end_event(server_text *out) {
    text_json(out, "}");
    http_event_end(out);
}

static void begin_block_event(const message_state *state, const char *type, server_text *out) {
    begin_event(type, out);
    text_json(out, "'index':%zu", state->index);
}

static void close_block(message_state *state, const server_reply *reply, server_text *out) {
    if (state->open == NO_BLOCK)
        return;
    if (state->open == THINKING_BLOCK) {
        begin_block_event(state, "content_block_delta", out);
        text_json(out, "'delta':{'type':'signature_delta'");
        write_signature(reply, out);
        text_json(out, "}");
        end_event(out);
    }
    begin_block_event(state, "content_block_stop", out);
    end_event(out);
    state->open = NO_BLOCK;
    state->index++;
}

static void open_block(message_state *state, block_kind kind, const server_reply *reply,
                       server_text *out) {
    close_block(state, reply, out);
    state->open = kind;
    begin_block_event(state, "content_block_start", out);
    text_json(out, "'content_block':");
    if (kind == THINKING_BLOCK)
        text_json(out, "{'type':'thinking','thinking':'','signature':''}");
    else if (kind == TEXT_BLOCK)
        text_json(out, "{'type':'text','text':''}");
    else
        write_call(&reply->choices->calls[reply->choices->call_count - 1], out);
    end_event(out);
}

static void write_delta(message_state *state, block_kind kind, const server_reply *reply,
                        const reply_event *event, server_text *out) {
    static const struct {
        const char *type, *key;
    } deltas[] = {
        [THINKING_BLOCK] = {"thinking_delta", "thinking"},
        [TEXT_BLOCK] = {"text_delta", "text"},
        [TOOL_BLOCK] = {"input_json_delta", "partial_json"},
    };
    if (state->open != kind)
        open_block(state, kind, reply, out);
    begin_block_event(state, "content_block_delta", out);
    text_json(out, "'delta':{'type':%s,%s:%.*s}", deltas[kind].type, deltas[kind].key,
              (int)event->length, event->text);
    end_event(out);
}

static void write_start(message_state *state, const server_reply *reply, server_text *out) {
    begin_event("message_start", out);
    text_json(out, "'message':");
    write_message(state, reply, out);
    end_event(out);
}

static void write_end(const message_state *state, const server_reply *reply, server_text *out) {
    begin_event("message_delta", out);
    text_json(out, "'delta':{");
    write_stop(state, reply, out);
    text_json(out, "}");
    write_usage(&reply->usage, out);
    end_event(out);
    begin_event("message_stop", out);
    end_event(out);
}

static void write_event(void *state, const server_reply *reply, const reply_event *event,
                        server_text *out) {
    switch (event->kind) {
    case REPLY_BEGIN: write_start(state, reply, out); break;
    case REPLY_REASONING: write_delta(state, THINKING_BLOCK, reply, event, out); break;
    case REPLY_CONTENT: write_delta(state, TEXT_BLOCK, reply, event, out); break;
    case REPLY_CALL: open_block(state, TOOL_BLOCK, reply, out); break;
    case REPLY_ARGUMENTS: write_delta(state, TOOL_BLOCK, reply, event, out); break;
    case REPLY_LOGPROB: break;
    case REPLY_FINISH: close_block(state, reply, out); break;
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
