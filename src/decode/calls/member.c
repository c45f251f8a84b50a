#include "decode/calls/member.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "text/chat/conversation.h"
#include "text/reply/kinds.h"
#include "text/reply/value_text.h"

/* Whether the schema says nothing but a type. */
static bool is_free_text(json_object *schema) {
    static const char *const harmless[] = {"type", "title", "description", "default", "examples"};
    if (!json_object_is_type(schema, json_type_object))
        return true;
    int known = 0;
    for (size_t i = 0; i < SK_COUNT(harmless); i++)
        known += json_object_object_get_ex(schema, harmless[i], NULL);
    return known == json_object_object_length(schema);
}

static sk_rule framed(sk_builder *builder, const char *start, sk_rule value, const char *end) {
    return SK_SEQUENCE(builder, sk_build_marker(builder, start), value,
                       sk_build_marker(builder, end));
}

static const char *shortest_end(const sk_call_syntax *syntax) {
    return syntax->value_ends[syntax->value_ends[1] != NULL];
}

static sk_rule framed_string(sk_builder *builder, const sk_call_syntax *syntax,
                             const sk_schema_source *source, const char *end) {
    const char *const markers[] = {shortest_end(syntax), syntax->quote_start};
    sk_rule text = sk_build_raw_string(builder, source, markers, syntax->quote_start ? 2 : 1);
    sk_rule bare = framed(builder, syntax->value_start, text, end);
    if (!syntax->quote_start)
        return bare;
    sk_rule quoted = sk_build_raw_string(builder, source, (const char *const[]){"]]>"}, 1);
    return SK_CHOICE(builder, bare,
                     framed(builder, syntax->quote_start, quoted, syntax->quote_end));
}

/* Only where a last newline cannot decide whether the value is valid may the model leave it out. */
static sk_rule string_value(sk_call_builder *calls, const sk_schema_source *source) {
    const sk_call_syntax *syntax = calls->syntax;
    if (!is_free_text(source->schema))
        return framed_string(calls->builder, syntax, source, syntax->value_ends[0]);
    if (calls->any_string == SK_NOTHING)
        calls->any_string = framed_string(calls->builder, syntax, source, shortest_end(syntax));
    return calls->any_string;
}

static sk_rule python_constants(sk_builder *builder, unsigned kinds) {
    return SK_CHOICE(builder, kinds & SK_KIND_TRUE ? sk_build_literal(builder, "True") : SK_NOTHING,
                     kinds & SK_KIND_FALSE ? sk_build_literal(builder, "False") : SK_NOTHING,
                     kinds & SK_KIND_NULL ? sk_build_literal(builder, "None") : SK_NOTHING);
}

/* Fills `narrowed` with the schema's keywords, but with types that allow no string. */
static saker_status leave_out_strings(json_object *schema, unsigned kinds, json_object *narrowed,
                                      saker_error *error) {
    if (json_object_is_type(schema, json_type_object)) {
        json_object_object_foreach(schema, key, member) {
            SK_TRY(sk_json_share(narrowed, key, member, error));
        }
    }
    return sk_json_put(narrowed, "type", sk_kinds_as_types(kinds & ~(unsigned)SK_KIND_STRING),
                       error);
}

/* A string in quotes would be read with its quotes, so the JSON must be of another kind. */
static saker_status other_value(sk_builder *builder, const sk_call_syntax *syntax,
                                sk_schema_source source, unsigned kinds, sk_rule *value,
                                saker_error *error) {
    json_object *narrowed = NULL;
    saker_status status = SAKER_OK;
    if (kinds & SK_KIND_STRING) {
        narrowed = json_object_new_object();
        status = narrowed ? leave_out_strings(source.schema, kinds, narrowed, error)
                          : sk_fail_memory(error);
        source.schema = narrowed;
        source.may_be_nothing = true;
    }
    if (status == SAKER_OK) {
        sk_rule text =
            SK_CHOICE(builder, sk_build_json(builder, &source),
                      syntax->writes_python ? python_constants(builder, kinds) : SK_NOTHING);
        *value = framed(builder, syntax->value_start, text, syntax->value_ends[0]);
    }
    json_object_put(narrowed);
    return status;
}

/* A name that the tool does not declare, nor a longer one with such a name in it. */
static saker_status other_key(sk_builder *builder, const sk_tool *tool, sk_rule *key,
                              saker_error *error) {
    static const char schema[] = "{\"pattern\": \"^[A-Za-z0-9_.$@:-]{1,64}$\"}";
    sk_schema_source source = {.path = tool->path};
    SK_TRY(sk_json_parse((sk_bytes){schema, sizeof schema - 1}, "a key", &source.schema, error));
    const char **declared = (const char **)calloc(tool->parameter_count + 1, sizeof *declared);
    if (declared) {
        for (size_t i = 0; i < tool->parameter_count; i++)
            declared[i] = tool->parameters[i].name;
        *key = sk_build_raw_string(builder, &source, declared, tool->parameter_count);
    }
    saker_status status = declared ? SAKER_OK : sk_fail_memory(error);
    free((void *)declared);
    json_object_put(source.schema);
    return status;
}

static saker_status xml_member(sk_call_builder *calls, const sk_tool *tool,
                               const sk_parameter *parameter, const sk_schema_source *source,
                               sk_rule *member, saker_error *error) {
    sk_builder *builder = calls->builder;
    const sk_call_syntax *syntax = calls->syntax;
    sk_rule key = SK_NOTHING, string = SK_NOTHING, other = SK_NOTHING;
    if (!parameter->name)
        SK_TRY(other_key(builder, tool, &key, error));
    else if (strchr(parameter->name, syntax->after_key[0]))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: the model's call syntax cannot write a name with %c in it",
                       source->path, syntax->after_key[0]);
    else
        key = sk_build_literal(builder, parameter->name);
    if (parameter->kinds & SK_KIND_STRING)
        string = string_value(calls, source);
    /* Where any text will do, that covers the JSON too, and keeps the closing tag out of it. */
    if (string == SK_NOTHING ||
        (parameter->kinds != SK_KIND_STRING && !is_free_text(parameter->schema)))
        SK_TRY(other_value(builder, syntax, *source, parameter->kinds, &other, error));
    *member = SK_SEQUENCE(builder, framed(builder, syntax->before_key, key, syntax->after_key),
                          SK_CHOICE(builder, string, other),
                          sk_build_literal(builder, syntax->after_value));
    return SAKER_OK;
}

static saker_status json_member(sk_builder *builder, const char *name,
                                const sk_schema_source *source, sk_rule *member,
                                saker_error *error) {
    sk_buffer key = {0};
    sk_buffer_append_text(&key, "\"");
    sk_append_escaped(&key, (sk_bytes){name, strlen(name)});
    sk_buffer_append_text(&key, "\":");
    saker_status status = sk_buffer_status(&key, error);
    if (status == SAKER_OK)
        *member = SK_SEQUENCE(builder, sk_build_literal(builder, key.data),
                              sk_build_optional(builder, sk_build_literal(builder, " ")),
                              sk_build_json(builder, source));
    sk_buffer_free(&key);
    return status;
}

saker_status sk_build_member(sk_call_builder *calls, const sk_tool *tool,
                             const sk_parameter *parameter, sk_rule *member, saker_error *error) {
    char path[256];
    if (parameter->name)
        snprintf(path, sizeof path, "%s.properties.%s", tool->path, parameter->name);
    else
        snprintf(path, sizeof path, "%s.additionalProperties", tool->path);
    sk_schema_source source = {parameter->schema, tool->schema, path, .lenient = !tool->strict,
                               .may_be_nothing = !parameter->required};
    if (parameter->name && !calls->syntax->before_key)
        return json_member(calls->builder, parameter->name, &source, member, error);
    return xml_member(calls, tool, parameter, &source, member, error);
}
