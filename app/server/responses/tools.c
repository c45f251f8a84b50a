#include "server/responses/tools.h"

#include <stdio.h>
#include <string.h>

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

/* A grammar is shown to the model, but not enforced. */
static void write_custom(server_field tool, const char *description, server_text *out) {
    const char *grammar = field_string(field_get(field_get(tool, "format"), "definition"), NULL);
    text_json(out, "'description':'%s%s%s'", description,
              grammar ? "\n\nThe input must match this grammar:\n" : "", grammar ? grammar : "");
    text_json(out, "'parameters':{'type':'object','properties':{'input':{'type':'string'}},"
                   "'required':['input'],'additionalProperties':false}");
}

/* A response repeats its tools, and must then have these two members, which a request may omit. */
static void complete_function(server_field tool) {
    static const char *const keys[] = {"parameters", "strict"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (!field_get(tool, keys[i]).json && json_object_object_add(tool.json, keys[i], NULL) != 0)
            fault_set_memory(tool.fault);
}

static void write_function(server_field tool, const char *description, server_text *out) {
    json_object *parameters = field_object(field_get(tool, "parameters"));
    text_json(out, "'description':%s", description);
    if (parameters)
        text_json(out, "'parameters':%p", (void *)parameters);
    else
        text_json(out, "'parameters':{'type':'object','properties':{}}");
    if (field_bool(field_get(tool, "strict"), false))
        text_json(out, "'strict':true");
    complete_function(tool);
}

/* Returns whether the tool is one that the client runs. */
static bool add_tool(tool_reader *reader, server_field tool, const char *namespace_name) {
    const char *type = field_string(field_required(tool, "type"), "");
    responses_tool added = {.namespace_name = namespace_name,
                            .is_custom = strcmp(type, "custom") == 0};
    if (!added.is_custom && strcmp(type, "function") != 0)
        return false;
    added.name = field_string(field_required(tool, "name"), "");
    if (reader->result.count == SAKER_MAX_TOOLS)
        field_fail(tool, "is past the limit of %d tools", SAKER_MAX_TOOLS);
    if (field_failed(tool))
        return false;
    added.function = join_names(reader->exchange, namespace_name, added.name);
    reader->result.tools[reader->result.count++] = added;

    const char *description = field_string(field_get(tool, "description"), "");
    text_json(&reader->functions, "{'type':'function','function':{'name':%s", added.function);
    (added.is_custom ? write_custom : write_function)(tool, description, &reader->functions);
    text_json(&reader->functions, "}}");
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

static void read_choice(http_exchange *exchange, server_field choice, chat_request *request) {
    static const char *const modes[] = {[CHAT_TOOLS_AUTO] = "auto",
                                        [CHAT_TOOLS_NONE] = "none",
                                        [CHAT_TOOLS_REQUIRED] = "required",
                                        NULL};
    static const char *const types[] = {"function", "custom", NULL};
    if (!field_is(choice, json_type_object)) {
        request->tool_choice = field_choice(choice, modes, CHAT_TOOLS_AUTO);
        return;
    }
    field_choice(field_required(choice, "type"), types, 0);
    request->tool_choice = CHAT_TOOLS_NAMED;
    request->tool_name = responses_function_name(exchange, choice);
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
    request->single_call = !field_bool(field_get(body, "parallel_tool_calls"), true);
    read_choice(exchange, field_get(body, "tool_choice"), request);
    return reader.result;
}

responses_tool responses_find_tool(const responses_tools *tools, const char *function) {
    for (size_t i = 0; i < tools->count; i++)
        if (strcmp(tools->tools[i].function, function) == 0)
            return tools->tools[i];
    return (responses_tool){.function = function, .name = function};
}
