#include "server/responses/output.h"

#include <stdlib.h>

#include "server/arguments.h"

static const char *const STATUS_NAMES[] = {"in_progress", "completed", "incomplete", "failed"};

static void free_items(void *output) {
    free(((responses_output *)output)->items);
}

responses_output *responses_output_create(http_exchange *exchange) {
    responses_output *output = http_allocate(exchange, 1, sizeof *output);
    return output ? http_keep(exchange, output, free_items) : NULL;
}

static bool is_call(const responses_item *item) {
    return item->kind == RESPONSES_FUNCTION_CALL || item->kind == RESPONSES_CUSTOM_CALL;
}

/* The reply's text of which the item holds a part. */
static const server_text *source_of(const responses_item *item, const server_reply *reply) {
    const reply_choice *choice = reply->choices;
    if (is_call(item))
        return &choice->calls[item->call].arguments;
    return item->kind == RESPONSES_REASONING ? &choice->reasoning : &choice->content;
}

responses_item *responses_add_item(responses_output *output, responses_kind kind,
                                   const server_reply *reply, size_t call, server_text *out) {
    responses_item *items = realloc(output->items, (output->item_count + 1) * sizeof *items);
    if (!items) {
        out->failed = true;
        return NULL;
    }
    responses_item item = {.kind = kind, .index = output->item_count++, .call = call};
    if (!is_call(&item)) {
        for (size_t i = 0; i < item.index; i++)
            if (items[i].kind == kind)
                item.start = item.end = items[i].end;
    } else if (responses_find_tool(&output->tools, reply->choices->calls[call].name).is_custom) {
        item.kind = RESPONSES_CUSTOM_CALL;
    }
    output->items = items;
    items[item.index] = item;
    return &items[item.index];
}

void responses_end_item(responses_item *item, const server_reply *reply, bool is_last,
                        server_text *out) {
    const server_text *source = source_of(item, reply);
    bool whole = !is_last || reply->choices->finish != REPLY_LENGTH;
    if (is_call(item)) {
        json_object *arguments = arguments_parse(source->data, source->length, out);
        whole = arguments != NULL;
        json_object_put(arguments);
    }
    item->end = source->length;
    item->status = whole ? RESPONSES_COMPLETED : RESPONSES_INCOMPLETE;
}

void responses_write_id(const responses_item *item, const server_reply *reply, server_text *out) {
    static const char *const prefixes[] = {"rs", "msg", "fc", "ctc"};
    text_json(out, "'%s_%s%zu'", prefixes[item->kind], reply->id, item->index);
}

void responses_write_text(const responses_item *item, const server_reply *reply, server_text *out) {
    size_t length = item->end - item->start;
    const char *text = length ? source_of(item, reply)->data + item->start : NULL;
    json_object *arguments = NULL;
    if (item->kind == RESPONSES_CUSTOM_CALL) {
        arguments = arguments_parse(text, length, out);
        json_object *input = json_object_object_get(arguments, "input");
        text = json_object_get_string(input);
        length = (size_t)json_object_get_string_len(input);
    }
    text_json(out, "%.*s", (int)length, text);
    json_object_put(arguments);
}

void responses_write_part(const responses_item *item, const server_reply *reply, server_text *out) {
    if (item->kind == RESPONSES_REASONING)
        text_json(out, "{'type':'reasoning_text','text':");
    else
        text_json(out, "{'type':'output_text','annotations':[],'logprobs':[],'text':");
    responses_write_text(item, reply, out);
    text_json(out, "}");
}

static void write_call(const responses_output *output, const responses_item *item,
                       const server_reply *reply, server_text *out) {
    const reply_call *call = &reply->choices->calls[item->call];
    responses_tool tool = responses_find_tool(&output->tools, call->name);
    text_json(out, "'call_id':'call_%s','name':%s", call->id, tool.name);
    if (tool.namespace_name)
        text_json(out, "'namespace':%s", tool.namespace_name);
    text_json(out, "%s:", tool.is_custom ? "input" : "arguments");
    responses_write_text(item, reply, out);
}

void responses_write_item(const responses_output *output, const responses_item *item,
                          const server_reply *reply, server_text *out) {
    static const char *const types[] = {"reasoning", "message", "function_call",
                                        "custom_tool_call"};
    text_json(out, "{'type':%s,'status':%s,'id':", types[item->kind], STATUS_NAMES[item->status]);
    responses_write_id(item, reply, out);
    if (is_call(item)) {
        write_call(output, item, reply, out);
    } else {
        text_json(out, item->kind == RESPONSES_REASONING ? "'summary':[]" : "'role':'assistant'");
        text_json(out, "'content':[");
        if (item->status != RESPONSES_IN_PROGRESS)
            responses_write_part(item, reply, out);
        text_json(out, "]");
    }
    text_json(out, "}");
}

responses_status responses_status_of(const server_reply *reply) {
    switch (reply->choices->finish) {
    case REPLY_UNFINISHED: return RESPONSES_IN_PROGRESS;
    case REPLY_LENGTH: return RESPONSES_INCOMPLETE;
    default: return RESPONSES_COMPLETED;
    }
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

void responses_write_response(const responses_output *output, const server_reply *reply,
                              const server_fault *fault, server_text *out) {
    responses_status status = fault ? RESPONSES_FAILED : responses_status_of(reply);
    text_json(out, "{'id':'resp_%s','object':'response','created_at':%lld,'model':%s,'status':%s",
              reply->id, reply->created, reply->model, STATUS_NAMES[status]);
    text_json(out, "'output':[");
    for (size_t i = 0; i < output->item_count; i++)
        responses_write_item(output, &output->items[i], reply, out);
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
    json_object_object_foreach(output->settings, key, value) {
        text_json(out, "%s:%p", key, (void *)value);
    }
    text_json(out, "}");
}

void responses_write_whole(void *state, const server_reply *reply, server_text *out) {
    responses_output *output = state;
    const reply_choice *choice = reply->choices;
    if (choice->reasoning.length)
        responses_add_item(output, RESPONSES_REASONING, reply, 0, out);
    if (choice->content.length)
        responses_add_item(output, RESPONSES_MESSAGE, reply, 0, out);
    for (size_t i = 0; i < choice->call_count; i++)
        responses_add_item(output, RESPONSES_FUNCTION_CALL, reply, i, out);
    for (size_t i = 0; i < output->item_count; i++)
        responses_end_item(&output->items[i], reply, i + 1 == output->item_count, out);
    responses_write_response(output, reply, NULL, out);
}
