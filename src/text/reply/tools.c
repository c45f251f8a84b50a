#include "text/reply/tools.h"

#include <stdio.h>
#include <string.h>

#include "saker/reply.h"

#include "base/number.h"
#include "text/chat/conversation.h"
#include "text/reply/call_syntax.h"
#include "text/reply/kinds.h"

enum { MAX_PARAMETERS = 4096, MAX_REFERENCES = 16 };

static sk_parameter *find_parameter(const sk_tool *tool, const char *name) {
    for (size_t i = 0; i < tool->parameter_count; i++)
        if (strcmp(tool->parameters[i].name, name) == 0)
            return &tool->parameters[i];
    return NULL;
}

static sk_parameter *add_parameter(sk_tool *tool, const char *name, json_object *schema) {
    sk_parameter *added = &tool->parameters[tool->parameter_count++];
    *added = (sk_parameter){name, schema, sk_schema_kinds(schema, tool->schema), false};
    return added;
}

static const char *find_intricacy(json_object *schema) {
    static const char *const keywords[] = {"$ref",
                                           "$dynamicRef",
                                           "allOf",
                                           "anyOf",
                                           "oneOf",
                                           "not",
                                           "if",
                                           "enum",
                                           "const",
                                           "minProperties",
                                           "maxProperties",
                                           "patternProperties",
                                           "propertyNames",
                                           "dependencies",
                                           "dependentRequired",
                                           "dependentSchemas"};
    for (size_t i = 0; i < SK_COUNT(keywords); i++)
        if (sk_json_get(schema, keywords[i]))
            return keywords[i];
    return NULL;
}

/* The schema that declares the properties: pydantic leaves only a $ref at the top of a model that
 * contains itself. */
static json_object *find_declaration(json_object *root) {
    json_object *schema = root;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        json_object *target = sk_schema_follow(schema, root);
        if (!target || sk_json_get(schema, "properties") || sk_json_get(schema, "required"))
            break;
        schema = target;
    }
    return schema;
}

static saker_status read_required(sk_tool *tool, json_object *names, saker_error *error) {
    for (size_t i = 0; i < json_object_array_length(names); i++) {
        json_object *item = json_object_array_get_idx(names, i);
        if (!json_object_is_type(item, json_type_string))
            return sk_fail(error, SAKER_ERROR_FORMAT, "\"required\" must be a list of strings");
        const char *name = json_object_get_string(item);
        sk_parameter *known = find_parameter(tool, name);
        (known ? known : add_parameter(tool, name, tool->others.schema))->required = true;
    }
    return SAKER_OK;
}

static saker_status read_parameters(sk_tool *tool, sk_arena *arena, saker_error *error) {
    json_object *schema = find_declaration(tool->schema);
    json_object *properties = sk_json_get(schema, "properties");
    json_object *required = sk_json_get(schema, "required");
    if (!(sk_schema_kinds(tool->schema, tool->schema) & SK_KIND_OBJECT))
        return sk_fail(error, SAKER_ERROR_FORMAT, "the arguments must be an object");
    if (properties)
        SK_TRY(sk_json_expect(properties, "properties", json_type_object, error));
    if (required)
        SK_TRY(sk_json_expect(required, "required", json_type_array, error));
    size_t declared = properties ? (size_t)json_object_object_length(properties) : 0;
    size_t demanded = required ? json_object_array_length(required) : 0;
    if (SK_MAX(declared, demanded) > MAX_PARAMETERS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a tool is limited to %d parameters",
                       MAX_PARAMETERS);
    tool->parameters = sk_arena_alloc(arena, declared + demanded + 1, sizeof *tool->parameters);
    if (!tool->parameters)
        return sk_fail_memory(error);
    tool->intricacy = find_intricacy(schema);
    tool->others.schema = sk_json_get(schema, "additionalProperties");
    if (tool->others.schema || !properties)
        tool->others.kinds = sk_schema_kinds(tool->others.schema, tool->schema);
    if (properties) {
        json_object_object_foreach(properties, name, member) add_parameter(tool, name, member);
    }
    return required ? read_required(tool, required, error) : SAKER_OK;
}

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
    if (count && !(tools->items = sk_arena_alloc(&tools->arena, count, sizeof *tools->items)))
        return sk_fail_memory(error);
    for (; tools->count < count; tools->count++) {
        sk_tool *tool = &tools->items[tools->count];
        json_object *entry = json_object_array_get_idx(entries, tools->count);
        SK_TRY(sk_error_context(read_definition(tools, tool, entry, error), error, "tools[%zu]",
                                tools->count));
        if (tool->schema)
            SK_TRY(sk_error_context(read_parameters(tool, &tools->arena, error), error, "%s",
                                    tool->path));
    }
    return SAKER_OK;
}

void sk_tools_free(sk_tools *tools) {
    json_object_put(tools->document);
    sk_arena_free(&tools->arena);
}

const sk_tool *sk_tools_find(const sk_tools *tools, const char *name) {
    for (size_t i = 0; i < tools->count; i++)
        if (strcmp(tools->items[i].name, name) == 0)
            return &tools->items[i];
    return NULL;
}

unsigned sk_tool_kinds(const sk_tool *tool, const char *key) {
    const sk_parameter *known = find_parameter(tool, key);
    unsigned kinds = known ? known->kinds : tool->others.kinds;
    return kinds ? kinds : SK_KIND_ANY;
}
