#include "decode/calls/member.h"

#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "text/schema/types.h"

static sk_rule framed(sk_builder *builder, const char *start, sk_rule value, const char *end) {
    return SK_SEQUENCE(builder, sk_build_marker(builder, start), value,
                       sk_build_marker(builder, end));
}

static const char *shortest_end(const sk_call_syntax *syntax) {
    return syntax->value_ends[syntax->value_ends[1] != NULL];
}

static void build_texts(sk_call_builder *calls) {
    const sk_call_syntax *syntax = calls->syntax;
    const char *const markers[] = {shortest_end(syntax), syntax->quote_start};
    calls->bare_text = sk_build_text_without(calls->builder, markers, syntax->quote_start ? 2 : 1);
    if (syntax->quote_start)
        calls->quoted_text = sk_build_text_without(calls->builder, (const char *const[]){"]]>"}, 1);
}

/* `*is_free` tells whether any text will do. Only then may the model leave out a last newline,
 * since that cannot decide whether the value is valid. */
static sk_rule string_value(const sk_call_builder *calls, sk_schema_source source, bool *is_free) {
    sk_builder *builder = calls->builder;
    const sk_call_syntax *syntax = calls->syntax;
    source.within = calls->bare_text;
    sk_rule text = sk_build_raw_string(builder, &source);
    *is_free = text == sk_build_raw_string(builder, &(sk_schema_source){.within = source.within});
    sk_rule bare = framed(builder, syntax->value_start, text,
                          *is_free ? shortest_end(syntax) : syntax->value_ends[0]);
    if (!syntax->quote_start)
        return bare;
    source.within = calls->quoted_text;
    sk_rule quoted = sk_build_raw_string(builder, &source);
    return SK_CHOICE(builder, bare,
                     framed(builder, syntax->quote_start, quoted, syntax->quote_end));
}

static sk_rule also_in_python(sk_builder *builder, sk_rule json) {
    static const char *const words[][2] = {{"true", "True"}, {"false", "False"}, {"null", "None"}};
    sk_rule rule = json;
    for (size_t i = 0; i < SK_COUNT(words); i++)
        if (sk_rule_matches(builder, json, (sk_bytes){words[i][0], strlen(words[i][0])}))
            rule = SK_CHOICE(builder, rule, sk_build_literal(builder, words[i][1]));
    return rule;
}

static sk_rule build_value(const sk_call_builder *calls, sk_parameter *parameter,
                           sk_schema_source source) {
    sk_builder *builder = calls->builder;
    const sk_call_syntax *syntax = calls->syntax;
    bool may_be_string = parameter->types & SK_TYPE_STRING, is_free = false;
    sk_rule string = may_be_string ? string_value(calls, source, &is_free) : SK_NOTHING;
    if (parameter->types == SK_TYPE_STRING)
        return string;
    /* A string in quotes would be read with its quotes, so the JSON must be of another type. And
     * the first closing tag ends whatever might be a string. */
    source.ruled_out = ~parameter->types | SK_TYPE_STRING;
    source.within = may_be_string && !is_free ? calls->bare_text : SK_NOTHING;
    sk_rule json = parameter->json_rule = sk_build_json(builder, &source);
    if (is_free)
        return string;
    json = syntax->writes_python ? also_in_python(builder, json) : json;
    return SK_CHOICE(builder, string,
                     framed(builder, syntax->value_start, json, syntax->value_ends[0]));
}

/* Any name on one line that the tool does not declare. `end` is the character that follows it. */
static sk_rule other_key(sk_builder *builder, const sk_parameters *parameters, uint32_t end) {
    sk_rule character = SK_CHOICE(builder, sk_build_range(builder, ' ', end - 1),
                                  sk_build_range(builder, end + 1, SK_LAST_CHARACTER));
    sk_rule declared = SK_NOTHING;
    for (const sk_parameter *each = parameters->items; each->name; each++)
        declared = SK_CHOICE(
            builder, sk_build_characters(builder, (sk_bytes){each->name, strlen(each->name)}),
            declared);
    return sk_build_difference(builder, sk_build_repeat(builder, character, 1, SK_UNBOUNDED),
                               declared);
}

saker_status sk_build_member(sk_call_builder *calls, const sk_tool *tool, sk_parameter *parameter,
                             sk_rule *member, saker_error *error) {
    sk_builder *builder = calls->builder;
    const sk_call_syntax *syntax = calls->syntax;
    const char *name = parameter->name;
    char path[256], key_end = syntax->after_key[0];
    snprintf(path, sizeof path, "%s.%s%s", tool->path,
             name ? "properties." : "additionalProperties", name ? name : "");
    if (name && strchr(name, key_end))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: the model's call syntax cannot write a name with %c in it", path,
                       key_end);
    if (calls->bare_text == SK_NOTHING)
        build_texts(calls);
    sk_schema_source source = {parameter->schema, tool->schema, path, .lenient = !tool->strict,
                               .may_be_nothing = true};
    sk_rule value = build_value(calls, parameter, source);
    SK_TRY(sk_builder_status(builder, error));
    if (value == SK_NOTHING && parameter->required)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: the schema allows no value that can be written", path);
    sk_rule key = name ? sk_build_literal(builder, name)
                       : other_key(builder, &tool->parameters, (uint8_t)key_end);
    *member = SK_SEQUENCE(builder, framed(builder, syntax->before_key, key, syntax->after_key),
                          value, sk_build_literal(builder, syntax->after_value));
    return SAKER_OK;
}
