#include "server/responses/output.h"

#include "server/arguments.h"

static const char *const STATUS_NAMES[] = {"in_progress", "completed", "incomplete", "failed"};

responses_status responses_status_of(const server_reply *reply) {
    switch (reply->choices->finish) {
    case REPLY_UNFINISHED: return RESPONSES_IN_PROGRESS;
    case REPLY_LENGTH: return RESPONSES_INCOMPLETE;
    default: return RESPONSES_COMPLETED;
    }
}

size_t responses_count_items(const server_reply *reply) {
    const reply_choice *choice = reply->choices;
    return (choice->reasoning.length > 0) + (choice->content.length > 0) + choice->call_count;
}

responses_item responses_get_item(const responses_state *state, const server_reply *reply,
                                  size_t index) {
    const reply_choice *choice = reply->choices;
    size_t count = responses_count_items(reply), first_call = count - choice->call_count;
    responses_item item = {.index = index, .reply_id = reply->id};
    item.status = index + 1 < count ? RESPONSES_COMPLETED : responses_status_of(reply);
    if (index >= first_call) {
        const reply_call *call = &choice->calls[index - first_call];
        item.call_id = call->id;
        item.tool = responses_find_tool(&state->tools, call->name);
        item.kind = item.tool.is_custom ? RESPONSES_CUSTOM_CALL : RESPONSES_FUNCTION_CALL;
        item.text = call->arguments;
    } else if (index == 0 && choice->reasoning.length) {
        item.kind = RESPONSES_REASONING;
        item.text = choice->reasoning;
    } else {
        item.kind = RESPONSES_MESSAGE;
        item.text = choice->content;
    }
    if (item.status == RESPONSES_IN_PROGRESS)
        item.text = (server_text){0};
    return item;
}

void responses_write_id(const responses_item *item, server_text *out) {
    static const char *const prefixes[] = {"rs", "msg", "fc", "ctc"};
    text_json(out, "'%s_%s'", prefixes[item->kind], item->call_id ? item->call_id : item->reply_id);
}

void responses_write_text(const responses_item *item, server_text *out) {
    if (item->kind != RESPONSES_CUSTOM_CALL) {
        text_json(out, "%.*s", TEXT_ARGUMENTS(item->text));
        return;
    }
    json_object *arguments = arguments_parse(item->text.data, item->text.length, out);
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
    text_json(out, "'call_id':'call_%s','name':%s", item->call_id, item->tool.name);
    if (item->tool.namespace_name)
        text_json(out, "'namespace':%s", item->tool.namespace_name);
    text_json(out, "%s:", item->tool.is_custom ? "input" : "arguments");
    responses_write_text(item, out);
}

void responses_write_item(const responses_item *item, server_text *out) {
    static const char *const types[] = {"reasoning", "message", "function_call",
                                        "custom_tool_call"};
    text_json(out, "{'type':%s,'status':%s,'id':", types[item->kind], STATUS_NAMES[item->status]);
    responses_write_id(item, out);
    if (item->call_id) {
        write_call(item, out);
    } else {
        text_json(out, item->kind == RESPONSES_REASONING ? "'summary':[]" : "'role':'assistant'");
        text_json(out, "'content':[");
        if (item->status != RESPONSES_IN_PROGRESS)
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

void responses_write_response(const responses_state *state, const server_reply *reply,
                              const server_fault *fault, server_text *out) {
    responses_status status = fault ? RESPONSES_FAILED : responses_status_of(reply);
    text_json(out, "{'id':'resp_%s','object':'response','created_at':%lld,'model':%s,'status':%s",
              reply->id, reply->created, reply->model, STATUS_NAMES[status]);
    text_json(out, "'output':[");
    for (size_t i = 0; i < responses_count_items(reply); i++) {
        responses_item item = responses_get_item(state, reply, i);
        responses_write_item(&item, out);
    }
    text_json(out, "]");

    if (fault)
        text_json(out, "'error':{'code':%s,'message':%s}",
                  fault->status < 500 ? "invalid_prompt" : "server_error", fault->message);
    else
        text_json(out, "'error':null");
    text_json(out, "'incomplete_details':");
    text_json(out, status == RESPONSES_INCOMPLETE ? "{'reason':'max_output_tokens'}" : "null");
    if (status == RESPONSES_COMPLETED || status == RESPONSES_INCOMPLETE)
        write_usage(&reply->usage, out);
    json_object_object_foreach(state->settings, key, value) {
        text_json(out, "%s:%p", key, (void *)value);
    }
    text_json(out, "}");
}

void responses_write_whole(void *state, const server_reply *reply, server_text *out) {
    responses_write_response(state, reply, NULL, out);
}
