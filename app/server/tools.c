#include "server/tools.h"

void tools_write_function(server_field tool, const char *name, server_field parameters,
                          server_text *out) {
    text_json(out, "{'type':'function','function':{'name':%s,'description':%s", name,
              field_string(field_get(tool, "description"), ""));
    if (field_object(parameters))
        text_json(out, "'parameters':%p", (void *)parameters.json);
    else
        text_json(out, "'parameters':{'type':'object','properties':{}}");
    if (field_bool(field_get(tool, "strict"), false))
        text_json(out, "'strict':true");
    text_json(out, "}}");
}

/* Returns `count` if none has that name. */
static size_t find_tool(json_object *tools, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        json_object *function =
            json_object_object_get(json_object_array_get_idx(tools, i), "function");
        if (field_equals((server_field){.json = json_object_object_get(function, "name")}, name))
            return i;
    }
    return count;
}

/* The prompt keeps every tool, and so its place in the cache. */
static void allow_only(http_exchange *exchange, server_field list, tools_namer *name_of,
                       chat_request *request) {
    size_t offered = request->tools ? json_object_array_length(request->tools) : 0;
    bool allowed[SAKER_MAX_TOOLS] = {0};
    server_text callable = {0};
    for (size_t i = 0, count = field_count(list, SAKER_MAX_TOOLS); i < count; i++) {
        const char *name = name_of(exchange, field_item(list, i));
        if (!name || field_failed(list))
            continue;
        size_t index = find_tool(request->tools, offered, name);
        if (index == offered) {
            field_fail(field_item(list, i), "is not among the tools");
        } else if (!allowed[index]) {
            allowed[index] = true;
            text_json(&callable, callable.length ? "%p" : "[%p",
                      (void *)json_object_array_get_idx(request->tools, index));
        }
    }
    if (callable.length || callable.failed) {
        text_json(&callable, "]");
        request->callable = http_parse(exchange, &callable);
    } else if (request->tool_choice == SAKER_TOOLS_REQUIRED) {
        field_fail(list, "must name a tool which the client runs");
    } else {
        request->tool_choice = SAKER_TOOLS_NONE;
    }
}

void tools_read_choice(http_exchange *exchange, tools_namer *name_of, chat_request *request) {
    static const char *const modes[] = {[SAKER_TOOLS_AUTO] = "auto",
                                        [SAKER_TOOLS_NONE] = "none",
                                        [SAKER_TOOLS_REQUIRED] = "required",
                                        NULL};
    server_field body = http_body(exchange), choice = field_get(body, "tool_choice");
    request->single_call = !field_bool(field_get(body, "parallel_tool_calls"), true);
    if (!field_is(choice, json_type_object)) {
        request->tool_choice = field_choice(choice, modes, SAKER_TOOLS_AUTO);
    } else if (field_equals(field_get(choice, "type"), "allowed_tools")) {
        server_field nested = field_get(choice, "allowed_tools"); /* as chat has it */
        server_field set = nested.json ? nested : choice;
        request->tool_choice = field_choice(field_required(set, "mode"), modes, SAKER_TOOLS_AUTO);
        allow_only(exchange, field_required(set, "tools"), name_of, request);
    } else {
        request->tool_choice = SAKER_TOOLS_REQUIRED;
        request->tool_name = name_of(exchange, choice);
        if (!request->tool_name)
            field_fail(field_get(choice, "type"), "must be that of a tool which the client runs");
    }
}
