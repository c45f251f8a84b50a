/* The two routes, and the fields of their requests. */
#include "server/anthropic/internal.h"

#include <string.h>

#include "server/tools.h"

static json_object *read_tools(http_exchange *exchange, server_field tools) {
    server_text json = {0};
    text_json(&json, "[");
    for (size_t i = 0, count = field_count(tools, SAKER_MAX_TOOLS); i < count; i++) {
        server_field tool = field_item(tools, i), type = field_get(tool, "type");
        if (type.json && !field_equals(type, "custom"))
            field_fail(type, "must be \"custom\": Anthropic's own tools are not supported");
        const char *name = field_string(field_required(tool, "name"), "");
        tools_write_function(tool, name, field_required(tool, "input_schema"), &json);
    }
    text_json(&json, "]");
    return http_parse(exchange, &json);
}

static void read_tool_choice(server_field choice, chat_request *request) {
    enum { NAMED = SAKER_TOOLS_REQUIRED + 1 };
    static const char *const names[] = {[SAKER_TOOLS_AUTO] = "auto",
                                        [SAKER_TOOLS_NONE] = "none",
                                        [SAKER_TOOLS_REQUIRED] = "any",
                                        [NAMED] = "tool",
                                        NULL};
    int type = field_choice(field_required(choice, "type"), names, SAKER_TOOLS_AUTO);
    request->tool_choice = type == NAMED ? SAKER_TOOLS_REQUIRED : (saker_tool_choice)type;
    if (type == NAMED)
        request->tool_name = field_string(field_required(choice, "name"), NULL);
    request->single_call = field_bool(field_get(choice, "disable_parallel_tool_use"), false);
}

/* Off unless it is asked for, as callers expect who read content[0].text. */
static chat_thinking read_thinking(server_field thinking) {
    static const char *const names[] = {"disabled", "enabled", "adaptive", NULL};
    bool off = field_choice(field_required(thinking, "type"), names, 0) == 0;
    return off ? CHAT_THINKING_OFF : CHAT_THINKING_ON;
}

static void read_format(server_field body, chat_request *request) {
    static const char *const types[] = {"json_schema", NULL};
    server_field format = field_get(field_get(body, "output_config"), "format");
    request->schema_field = format.json ? "output_config.format.schema" : "output_format.schema";
    if (!format.json)
        format = field_get(body, "output_format");
    field_choice(field_required(format, "type"), types, 0);
    request->schema = field_object(field_required(format, "schema"));
}

/* Claude Code always says how much old thinking to keep, which here is the template's business. */
static void refuse_context_edits(server_field edits) {
    static const char harmless[] = "clear_thinking_";
    for (size_t i = 0, count = field_count(edits, SIZE_MAX); i < count; i++) {
        server_field edit = field_item(edits, i);
        if (strncmp(field_string(field_get(edit, "type"), ""), harmless, strlen(harmless)) != 0)
            field_refuse(edit);
    }
}

/* All that goes into the prompt. */
static chat_request read_prompt(http_exchange *exchange) {
    server_field body = http_body(exchange), servers = field_get(body, "mcp_servers");
    chat_request request = {.messages = anthropic_read_messages(exchange),
                            .messages_field = "messages"};
    request.tools = read_tools(exchange, field_get(body, "tools"));
    request.thinking = read_thinking(field_get(body, "thinking"));
    request.reasoning_effort =
        field_string(field_get(field_get(body, "output_config"), "effort"), NULL);
    read_tool_choice(field_get(body, "tool_choice"), &request);
    read_format(body, &request);
    refuse_context_edits(field_get(field_get(body, "context_management"), "edits"));
    field_refuse(field_get(body, "container"));
    if (field_count(servers, SIZE_MAX))
        field_refuse(servers);
    return request;
}

void anthropic_create_message(http_exchange *exchange) {
    server_field body = http_body(exchange);
    chat_request request = read_prompt(exchange);
    request.stream = field_bool(field_get(body, "stream"), false);
    request.sampling = sampling_read(exchange);
    sampling_read_limit(field_required(body, "max_tokens"), 0, &request.sampling);
    sampling_read_stop(exchange, field_get(body, "stop_sequences"), &request.sampling);
    anthropic_respond(exchange, &request);
}

void anthropic_count_tokens(http_exchange *exchange) {
    chat_request request = read_prompt(exchange);
    size_t count = chat_count_tokens(exchange, &request);
    if (field_failed(http_body(exchange)))
        return;
    server_text json = {0};
    text_json(&json, "{'input_tokens':%zu}", count);
    http_respond_json(exchange, &json);
}
