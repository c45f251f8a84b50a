#include "server/responses/output.h"

#include "server/arguments.h"

responses_item responses_item_of(const responses_state *state, const reply_part *part) {
    if (part->kind != REPLY_CALL)
        return (responses_item){.kind = part->kind == REPLY_REASONING ? RESPONSES_REASONING
                                                                      : RESPONSES_MESSAGE,
                                .part = part};
    responses_tool tool = responses_find_tool(&state->tools, part->name);
    return (responses_item){tool.is_custom ? RESPONSES_CUSTOM_CALL : RESPONSES_FUNCTION_CALL, part,
                            tool};
}

void responses_write_id(const responses_item *item, server_text *out) {
    static const char *const prefixes[] = {"rs", "msg", "fc", "ctc"};
    text_json(out, "'%s_%s'", prefixes[item->kind], item->part->id);
}

void responses_write_text(const responses_item *item, server_text *out) {
    const server_text *text = &item->part->text;
    if (item->kind != RESPONSES_CUSTOM_CALL) {
        text_json(out, "%.*s", TEXT_ARGUMENTS(*text));
        return;
    }
    json_object *arguments = arguments_parse(text->data, text->length, out);
    json_object *input = json_object_object_get(arguments, "input");
    text_json(out, "%.*s", json_object_get_string_len(input), json_object_get_string(input));
    json_object_put(arguments);
}

void responses_write_part(const responses_item *item, server_text *out) {
    if (item->kind == RESPONSES_REASONING)
        text_json(out, "{'type':'reasoning_text','text':");
    else
        text_json(out, "{'type':'output_text','annotations':[],'logprobs':[],'text':");
    responses_write_text(item, out);
    text_json(out, "}");
}

static void write_call(const responses_item *item, server_text *out) {
    text_json(out, "'call_id':'call_%s','name':%s", item->part->id, item->tool.name);
    if (item->tool.namespace_name)
        text_json(out, "'namespace':%s", item->tool.namespace_name);
    text_json(out, "%s:", item->tool.is_custom ? "input" : "arguments");
    responses_write_text(item, out);
}

void responses_write_item(const responses_item *item, server_text *out) {
    static const char *const types[] = {"reasoning", "message", "function_call",
                                        "custom_tool_call"};
    static const char *const states[] = {[REPLY_GROWING] = "in_progress",
                                         [REPLY_WHOLE] = "completed",
                                         [REPLY_CUT_SHORT] = "incomplete"};
    text_json(out, "{'type':%s,'status':%s,'id':", types[item->kind], states[item->part->state]);
    responses_write_id(item, out);
    if (item->part->kind == REPLY_CALL) {
        write_call(item, out);
    } else {
        text_json(out, item->kind == RESPONSES_REASONING ? "'summary':[]" : "'role':'assistant'");
        text_json(out, "'content':[");
        if (item->part->text.length)
            responses_write_part(item, out);
        text_json(out, "]");
    }
    text_json(out, "}");
}

static void write_usage(const reply_usage *usage, server_text *out) {
    text_json(out,
              "'usage':{'input_tokens':%zu,"
              "'input_tokens_details':{'cached_tokens':%zu,'cache_write_tokens':0},"
              "'output_tokens':%zu,'output_tokens_details':{'reasoning_tokens':%zu},"
              "'total_tokens':%zu}",
              usage->prompt_tokens, usage->cached_tokens, usage->completion_tokens,
              usage->reasoning_tokens, usage->prompt_tokens + usage->completion_tokens);
}

static const char *status_of(const server_reply *reply) {
    switch (reply->choices->finish) {
    case REPLY_UNFINISHED: return "in_progress";
    case REPLY_LENGTH: return "incomplete";
    default: return "completed";
    }
}

void responses_write_response(const responses_state *state, const server_reply *reply,
                              const server_fault *fault, server_text *out) {
    const reply_choice *choice = reply->choices;
    text_json(out, "{'id':'resp_%s','object':'response','created_at':%lld,'model':%s,'status':%s",
              reply->id, reply->created, reply->model, fault ? "failed" : status_of(reply));
    text_json(out, "'output':[");
    for (size_t i = 0; i < choice->part_count; i++) {
        responses_item item = responses_item_of(state, &choice->parts[i]);
        responses_write_item(&item, out);
    }
    text_json(out, "]");

    if (fault)
        text_json(out, "'error':{'code':%s,'message':%s}",
                  fault->status < 500 ? "invalid_prompt" : "server_error", fault->message);
    else
        text_json(out, "'error':null");
    text_json(out, "'incomplete_details':");
    text_json(out,
              choice->finish == REPLY_LENGTH && !fault ? "{'reason':'max_output_tokens'}" : "null");
    if (choice->finish != REPLY_UNFINISHED && !fault)
        write_usage(&reply->usage, out);
    reply_write_pipeline_if_used(reply, out);
    json_object_object_foreach(state->settings, key, value) {
        text_json(out, "%s:%p", key, (void *)value);
    }
    text_json(out, "}");
}

void responses_write_whole(void *state, const server_reply *reply, server_text *out) {
    responses_write_response(state, reply, NULL, out);
}
