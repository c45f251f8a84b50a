#include "server/openai/common.h"

#include "server/openai/openai.h"

server_sampling openai_read_sampling(http_exchange *exchange) {
    server_field body = http_body(exchange), best_of = field_get(body, "best_of");
    server_sampling sampling = sampling_read(exchange);
    sampling_read_stop(exchange, field_get(body, "stop"), &sampling);
    int64_t choices = field_integer(field_get(body, "n"), 1, SAMPLING_MAX_CHOICES, 1);
    if (field_integer(best_of, 1, INT64_MAX, choices) > choices)
        field_refuse(best_of);
    sampling.choices = (size_t)choices;
    return sampling;
}

bool openai_read_include_usage(server_field body) {
    return field_bool(field_get(field_get(body, "stream_options"), "include_usage"), false);
}

static const char *fault_type(int status) {
    switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 429: return "rate_limit_error";
    default: return status >= 500 ? "server_error" : "invalid_request_error";
    }
}

void openai_write_fault(const server_fault *fault, server_text *out) {
    text_json(out, "{'error':{'message':%s,'type':%s,'param':%s,'code':%s}}", fault->message,
              fault_type(fault->status), *fault->field ? fault->field : NULL, fault->code);
}

const char *openai_finish_reason(reply_finish finish) {
    static const char *const reasons[] = {[REPLY_ENDED] = "stop",
                                          [REPLY_STOP] = "stop",
                                          [REPLY_LENGTH] = "length",
                                          [REPLY_CALLS] = "tool_calls"};
    return reasons[finish];
}

void openai_begin_whole(const openai_frame *frame, const server_reply *reply, server_text *out) {
    text_json(out, "{'id':'%s-%s','object':%s,'created':%lld,'model':%s,'choices':[",
              frame->id_prefix, reply->id, frame->object, reply->created, reply->model);
}

void openai_end_whole(const server_reply *reply, server_text *out) {
    const reply_usage *usage = &reply->usage;
    text_json(out, "],'usage':{'prompt_tokens':%zu,'completion_tokens':%zu,'total_tokens':%zu",
              usage->prompt_tokens, usage->completion_tokens,
              usage->prompt_tokens + usage->completion_tokens);
    text_json(out, "'prompt_tokens_details':{'cached_tokens':%zu}", usage->cached_tokens);
    text_json(out, "'completion_tokens_details':{'reasoning_tokens':%zu", usage->reasoning_tokens);
    if (usage->drafted_tokens)
        text_json(out, "'accepted_prediction_tokens':%zu,'rejected_prediction_tokens':%zu",
                  usage->accepted_tokens, usage->drafted_tokens - usage->accepted_tokens);
    text_json(out, "}}");
    reply_write_report(reply, out);
    text_json(out, "}");
}

void openai_begin_chunk(const openai_frame *frame, const server_reply *reply, server_text *out) {
    http_event_begin(out, NULL);
    openai_begin_whole(frame, reply, out);
}

static bool is_finished(const server_reply *reply) {
    for (size_t i = 0; i < reply->choice_count; i++)
        if (reply->choices[i].finish == REPLY_UNFINISHED)
            return false;
    return true;
}

void openai_end_chunk(const openai_frame *frame, const server_reply *reply,
                      const reply_event *event, server_text *out) {
    text_json(out, "]");
    if (frame->include_usage)
        text_json(out, "'usage':null");
    else if (event->kind == REPLY_FINISH && is_finished(reply))
        reply_write_report(reply, out);
    text_json(out, "}");
    http_event_end(out);
}

void openai_end_stream(const openai_frame *frame, const server_reply *reply,
                       const reply_event *event, server_text *out) {
    if (event->kind == REPLY_END && frame->include_usage) {
        openai_begin_chunk(frame, reply, out);
        openai_end_whole(reply, out);
        http_event_end(out);
    }
    http_event_begin(out, NULL);
    if (event->kind == REPLY_FAULT)
        openai_write_fault(event->fault, out);
    else
        text_printf(out, "[DONE]");
    http_event_end(out);
}
