#include "server/responses/tools.h"

#include <stdio.h>
#include <string.h>

#include "server/tools.h"

typedef struct tool_reader {
    http_exchange *exchange;
    responses_tools result;
    server_text functions; /* JSON */
} tool_reader;

static const char *join_names(http_exchange *exchange, const char *namespace_name,
                              const char *name) {
    if (!namespace_name)
        return name;
    size_t size = strlen(namespace_name) + strlen(name) + sizeof "__";
    char *joined = http_allocate(exchange, size, 1);
    if (!joined)
        return name;
    snprintf(joined, size, "%s__%s", namespace_name, name);
    return joined;
}

const char *responses_function_name(http_exchange *exchange, server_field named) {
    return join_names(exchange, field_string(field_get(named, "namespace"), NULL),
                      field_string(field_required(named, "name"), ""));
}

/* Whether the client runs it, and not OpenAI. */
static bool is_local(server_field tool) {
    const char *type = field_string(field_required(tool, "type"), "");
    return strcmp(type, "function") == 0 || strcmp(type, "custom") == 0;
}

static const char *name_if_local(http_exchange *exchange, server_field reference) {
    return is_local(reference) ? responses_function_name(exchange, reference) : NULL;
}

/* A grammar is shown to the model, but not enforced. */
static void write_custom(server_field tool, const char *name, server_text *out) {
    const char *grammar = field_string(field_get(field_get(tool, "format"), "definition"), NULL);
    text_json(out, "{'type':'function','function':{'name':%s,'description':'%s%s%s'", name,
              field_string(field_get(tool, "description"), ""),
              grammar ? "\n\nThe input must match this grammar:\n" : "", grammar ? grammar : "");
    text_json(out, "'parameters':{'type':'object','properties':{'input':{'type':'string'}},"
                   "'required':['input'],'additionalProperties':false}}}");
}

/* A response repeats its tools, and must then have these two members, which a request may omit. */
static void complete_function(server_field tool) {
    static const char *const keys[] = {"parameters", "strict"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (!field_get(tool, keys[i]).json && json_object_object_add(tool.json, keys[i], NULL) != 0)
            fault_set_memory(tool.fault);
}

/* Returns whether the model is shown the tool. */
static bool add_tool(tool_reader *reader, server_field tool, const char *namespace_name) {
    if (!is_local(tool))
        return false;
    responses_tool added = {.name = field_string(field_required(tool, "name"), ""),
                            .namespace_name = namespace_name,
                            .is_custom = field_equals(field_get(tool, "type"), "custom")};
    if (reader->result.count == SAKER_MAX_TOOLS)
        field_fail(tool, "is past the limit of %d tools", SAKER_MAX_TOOLS);
    if (field_failed(tool))
        return false;
    added.function = join_names(reader->exchange, namespace_name, added.name);
    reader->result.tools[reader->result.count++] = added;
    if (added.is_custom) {
        write_custom(tool, added.function, &reader->functions);
    } else {
        tools_write_function(tool, added.function, field_get(tool, "parameters"),
                             &reader->functions);
        complete_function(tool);
    }
    return true;
}

static bool add_namespace(tool_reader *reader, server_field group) {
    server_field name = field_required(group, "name"), tools = field_required(group, "tools");
    const char *text = field_string(name, "");
    if (strlen(text) > SAKER_MAX_TOOL_NAME)
        field_fail(name, "must have at most %d bytes", SAKER_MAX_TOOL_NAME);
    bool added = false;
    for (size_t i = 0, count = field_count(tools, SAKER_MAX_TOOLS); i < count; i++)
        added |= add_tool(reader, field_item(tools, i), text);
    return added;
}

responses_tools responses_read_tools(http_exchange *exchange, chat_request *request) {
    server_field body = http_body(exchange), tools = field_get(body, "tools");
    tool_reader reader = {.exchange = exchange};
    reader.result.tools = http_allocate(exchange, SAKER_MAX_TOOLS, sizeof *reader.result.tools);
    server_text offered = {0};
    text_json(&offered, "[");
    text_json(&reader.functions, "[");
    for (size_t i = 0, count = field_count(tools, SAKER_MAX_TOOLS); i < count; i++) {
        server_field tool = field_item(tools, i);
        bool is_group = field_equals(field_get(tool, "type"), "namespace");
        if (is_group ? add_namespace(&reader, tool) : add_tool(&reader, tool, NULL))
            text_json(&offered, "%p", (void *)tool.json);
    }
    text_json(&offered, "]");
    text_json(&reader.functions, "]");
    reader.result.offered = http_parse(exchange, &offered);
    request->tools = http_parse(exchange, &reader.functions);
    tools_read_choice(exchange, name_if_local, request);
    return reader.result;
}

responses_tool responses_find_tool(const responses_tools *tools, const char *function) {
    for (size_t i = 0; i < tools->count; i++)
        if (strcmp(tools->tools[i].function, function) == 0)
            return tools->tools[i];
    return (responses_tool){.function = function, .name = function};
}
