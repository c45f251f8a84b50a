#include "text/reply/tools.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "saker/reply.h"

#include "text/chat/conversation.h"
#include "text/reply/call_syntax.h"

static saker_status read_name(const sk_tools *tools, sk_tool *tool, json_object *function,
                              saker_error *error) {
    json_object *name = sk_json_get(function, "name");
    SK_TRY(sk_json_expect(name, "name", json_type_string, error));
    sk_bytes bytes = sk_json_bytes(name);
    bool is_sound = bytes.size && bytes.size <= SAKER_MAX_TOOL_NAME;
    for (size_t i = 0; is_sound && i < bytes.size; i++)
        is_sound = !sk_ends_name(bytes.data[i]);
    if (!is_sound)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"name\" must have 1 to %d bytes, and no space, \", \\, < or >",
                       SAKER_MAX_TOOL_NAME);
    if (sk_tools_find(tools, bytes.data))
        return sk_fail(error, SAKER_ERROR_FORMAT, "the name \"%s\" is used twice", bytes.data);
    tool->name = bytes.data;
    return SAKER_OK;
}

static saker_status read_definition(const sk_tools *tools, sk_tool *tool, json_object *entry,
                                    saker_error *error) {
    SK_TRY(sk_json_expect(entry, NULL, json_type_object, error));
    const char *type = "function";
    SK_TRY(sk_json_string(entry, "type", &type, error));
    if (strcmp(type, "function") != 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "only functions are supported, not the type \"%.60s\"", type);
    json_object *nested = sk_json_get(entry, "function"), *function = nested ? nested : entry;
    SK_TRY(sk_json_expect(function, "function", json_type_object, error));
    SK_TRY(read_name(tools, tool, function, error));
    SK_TRY(sk_json_bool(function, "strict", &tool->strict, error));
    snprintf(tool->path, sizeof tool->path, "tools[%zu]%s.parameters", tools->count,
             nested ? ".function" : "");
    tool->schema = sk_json_get(function, "parameters");
    if (tool->schema)
        SK_TRY(sk_json_expect(tool->schema, "parameters", json_type_object, error));
    if (tool->schema && !json_object_object_length(tool->schema))
        tool->schema = NULL; /* how clients say that there are none */
    return SAKER_OK;
}

/* sk_json_parse takes objects only. */
static saker_status parse_list(sk_bytes list, json_object **document, saker_error *error) {
    sk_buffer wrapped = {0};
    sk_buffer_append_text(&wrapped, "{\"tools\":");
    sk_buffer_append(&wrapped, list.data, list.size);
    sk_buffer_append_text(&wrapped, "}");
    saker_status status = wrapped.failed ? sk_fail_memory(error)
                                         : sk_json_parse((sk_bytes){wrapped.data, wrapped.size},
                                                         "tools", document, error);
    sk_buffer_free(&wrapped);
    return status;
}

saker_status sk_tools_read(sk_bytes list, sk_tools *tools, saker_error *error) {
    if (list.size)
        SK_TRY(parse_list(list, &tools->document, error));
    json_object *entries = sk_json_get(tools->document, "tools");
    if (entries)
        SK_TRY(sk_json_expect(entries, "tools", json_type_array, error));
    size_t count = entries ? json_object_array_length(entries) : 0;
    if (count > SAKER_MAX_TOOLS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a request is limited to %d tools",
                       SAKER_MAX_TOOLS);
    if (count && !(tools->items = calloc(count, sizeof *tools->items)))
        return sk_fail_memory(error);
    while (tools->count < count) {
        sk_tool *tool = &tools->items[tools->count];
        json_object *entry = json_object_array_get_idx(entries, tools->count);
        tool->name = ""; /* the analyzer cannot see that a failure is never SAKER_OK */
        SK_TRY(sk_error_context(read_definition(tools, tool, entry, error), error, "tools[%zu]",
                                tools->count));
        tools->count++;
        if (tool->schema)
            SK_TRY(sk_error_context(sk_parameters_read(tool->schema, &tool->parameters, error),
                                    error, "%s", tool->path));
    }
    return SAKER_OK;
}

void sk_tools_free(sk_tools *tools) {
    json_object_put(tools->document);
    for (size_t i = 0; i < tools->count; i++)
        free(tools->items[i].parameters.items);
    free(tools->items);
}

const sk_tool *sk_tools_find(const sk_tools *tools, const char *name) {
    for (size_t i = 0; i < tools->count; i++)
        if (strcmp(tools->items[i].name, name) == 0)
            return &tools->items[i];
    return NULL;
}
