#include "server/chat.h"

#include <stdio.h>

#include "server/experts/messages.h"
#include "server/job.h"
#include "server/service.h"
#include "server/tokens.h"

enum { RECENT_REPLIES = 8 }; /* that no_repeat looks at */

void chat_read_effort(server_field effort, chat_request *request) {
    enum { NONE, MINIMAL, LOW };
    static const char *const levels[] = {"none", "minimal", "low", "medium",
                                         "high", "xhigh",   "max", NULL};
    int level = field_choice(effort, levels, -1);
    if (level >= NONE)
        request->thinking = level >= LOW ? CHAT_THINKING_ON : CHAT_THINKING_OFF;
    if (level >= LOW)
        request->reasoning_effort = levels[level];
}

static server_field messages_of(http_exchange *exchange, const chat_request *request) {
    server_field messages = {.json = request->messages, .fault = http_fault(exchange)};
    snprintf(messages.path, sizeof messages.path, "%s", request->messages_field);
    return messages;
}

static bool is_reply(server_field message) {
    return field_equals(field_get(message, "role"), "assistant");
}

static bool has_tools(const chat_request *request) {
    return request->tools && json_object_array_length(request->tools) > 0;
}

static bool continues_last_message(http_exchange *exchange, const chat_request *request) {
    server_field messages = messages_of(exchange, request), body = http_body(exchange);
    size_t count = field_count(messages, SIZE_MAX);
    server_field last = field_item(messages, count ? count - 1 : 0);
    bool unfinished = is_reply(last) && field_get(last, "content").json &&
                      !field_count(field_get(last, "tool_calls"), SIZE_MAX) &&
                      !field_bool(field_get(body, "add_generation_prompt"), false);
    return field_bool(field_get(body, "continue_final_message"), unfinished);
}

/* Those of the body come last, and so win. */
static void write_template_arguments(server_field given, const chat_request *request,
                                     server_text *out) {
    text_json(out, "'chat_template_kwargs':{");
    if (request->thinking != CHAT_THINKING_DEFAULT)
        text_json(out, "'enable_thinking':%i", request->thinking == CHAT_THINKING_ON);
    if (request->reasoning_effort)
        text_json(out, "'reasoning_effort':%s", request->reasoning_effort);
    if (field_object(given)) {
        json_object_object_foreach(given.json, key, value) {
            if (value)
                text_json(out, "%s:%p", key, (void *)value);
        }
    }
    text_json(out, "}");
}

/* NULL after a fault. */
static saker_prompt *render_with(http_exchange *exchange, const chat_request *request,
                                 const char *system, bool continues) {
    server_field body = http_body(exchange);
    bool opens_turn = field_bool(field_get(body, "add_generation_prompt"), true) && !continues;
    server_text json = {0};
    text_json(&json, "{'messages':");
    if (system)
        messages_write_with_system(request->messages, system, &json);
    else
        text_json(&json, "%p", (void *)request->messages);
    text_json(&json, "'tools':%p", (void *)request->tools);
    text_json(&json, "'continue_final_message':%i,'add_generation_prompt':%i", continues,
              opens_turn);
    write_template_arguments(field_get(body, "chat_template_kwargs"), request, &json);
    text_json(&json, "}");
    if (json.failed)
        fault_set_memory(body.fault);

    saker_prompt *prompt = field_failed(body) ? NULL : tokens_new_prompt(exchange);
    saker_error error;
    if (prompt)
        fault_check(body.fault,
                    saker_encode_chat(http_model(exchange)->tokenizer, json.data, json.length,
                                      prompt, &error),
                    &error, NULL);
    text_free(&json);
    return field_failed(body) ? NULL : prompt;
}

/* Chooses the expert, whose system prompt goes first. A fault that is there without that prompt too
 * is told as it is then, since its place among the messages is the client's. */
static saker_prompt *render(http_exchange *exchange, const chat_request *request, bool continues) {
    server_fault *fault = http_fault(exchange);
    choice_route(exchange, request->messages);
    const server_expert *expert = http_choice(exchange)->expert;
    const char *system = expert && !fault->status ? expert->entry->system : NULL;
    saker_prompt *prompt = render_with(exchange, request, system, continues);
    if (prompt || !system)
        return prompt;
    server_fault with_system = *fault;
    *fault = (server_fault){0};
    if (render_with(exchange, request, NULL, continues))
        *fault = with_system;
    return NULL;
}

size_t chat_count_tokens(http_exchange *exchange, const chat_request *request) {
    saker_prompt *prompt = render(exchange, request, continues_last_message(exchange, request));
    return prompt ? prompt->count : 0;
}

/* Each text part of a message counts as a reply. */
static void find_recent_replies(http_exchange *exchange, server_field messages,
                                saker_generate_options *options) {
    saker_token_span *replies = http_allocate(exchange, RECENT_REPLIES, sizeof *replies);
    size_t found = 0;
    for (size_t i = field_count(messages, SIZE_MAX); replies && i-- > 0;) {
        server_field message = field_item(messages, i), content = field_get(message, "content");
        bool in_parts = field_is(content, json_type_array);
        size_t parts = in_parts ? field_count(content, SIZE_MAX) : content.json != NULL;
        while (is_reply(message) && parts-- > 0 && found < RECENT_REPLIES)
            replies[found++] = tokens_encode(
                exchange, in_parts ? field_get(field_item(content, parts), "text") : content,
                SAKER_ENCODE_PLAIN);
    }
    options->recent_replies = replies;
    options->recent_reply_count = found;
}

static void check_choices(http_exchange *exchange, const chat_request *request, bool continues) {
    server_fault *fault = http_fault(exchange);
    bool forced = request->tool_choice == SAKER_TOOLS_REQUIRED;
    if (forced && !has_tools(request))
        field_fail((server_field){.fault = fault, .path = "tool_choice"},
                   "requires a call, but there are no tools");
    if (continues && (forced || request->schema || request->json_object))
        field_fail(messages_of(exchange, request),
                   "ends with the assistant's, which cannot be continued under a schema or a "
                   "required call");
}

static const saker_reply_format *make_format(http_exchange *exchange, const chat_request *request,
                                             const saker_prompt *prompt,
                                             server_sampling *sampling) {
    server_text tools = {0}, schema = {0};
    if (has_tools(request))
        text_json(&tools, "%p", (void *)(request->callable ? request->callable : request->tools));
    if (request->schema)
        text_json(&schema, "%p", (void *)request->schema);
    else if (request->json_object)
        text_json(&schema, "{'type':'object'}");
    if (tools.failed || schema.failed)
        fault_set_memory(http_fault(exchange));

    saker_reply_options options = {.tools = tools.data,
                                   .tools_length = tools.length,
                                   .tool_choice = request->tool_choice,
                                   .tool_name = request->tool_name,
                                   .single_call = request->single_call,
                                   .schema = schema.data,
                                   .schema_length = schema.length};
    /* With tools, only the library's message can say where the fault is. */
    const saker_reply_format *format =
        sampling_enforce(exchange, sampling, prompt, options,
                         schema.data && !tools.data ? request->schema_field : NULL);
    text_free(&tools);
    text_free(&schema);
    return format;
}

void chat_respond(http_exchange *exchange, const chat_request *request, const reply_writer *writer,
                  void *state) {
    bool continues = continues_last_message(exchange, request);
    check_choices(exchange, request, continues);
    saker_prompt *prompt = render(exchange, request, continues);
    saker_token_span *tokens = prompt ? http_allocate(exchange, 1, sizeof *tokens) : NULL;
    if (!tokens)
        return;
    *tokens = (saker_token_span){prompt->tokens, prompt->count};
    tokens_check_length(exchange, prompt->count, request->messages_field);

    job_request job = {.prompts = tokens,
                       .prompt_count = 1,
                       .sampling = request->sampling,
                       .stream = request->stream,
                       .writer = writer,
                       .state = state};
    job.sampling.options.continues_text = continues;
    if (job.sampling.options.no_repeat)
        find_recent_replies(exchange, messages_of(exchange, request), &job.sampling.options);
    job.format = make_format(exchange, request, prompt, &job.sampling);
    choice_remember(exchange, request->messages);
    job_respond(exchange, &job);
}
