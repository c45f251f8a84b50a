#include "decode/calls/arguments.h"

#include <stdlib.h>

#include "text/schema/types.h"

static sk_rule in_declared_order(sk_builder *builder, const sk_list_entry *entries, size_t count,
                                 sk_rule other) {
    sk_rule rest = sk_build_repeat(builder, other, 0, SK_UNBOUNDED);
    for (size_t i = count; i--;)
        rest = SK_SEQUENCE(
            builder, sk_build_repeat(builder, entries[i].rule, entries[i].is_required, 1), rest);
    return rest;
}

/* `entries` has room for all parameters. */
static saker_status build_members(sk_call_builder *calls, const sk_tool *tool,
                                  sk_list_entry *entries, sk_rule *members, saker_error *error) {
    sk_parameter *parameters = tool->parameters.items;
    size_t count = tool->parameters.count;
    for (size_t i = 0; i < count; i++) {
        entries[i].is_required = parameters[i].required;
        SK_TRY(sk_build_member(calls, tool, &parameters[i], &entries[i].rule, error));
    }
    sk_rule other = count && !parameters[count - 1].name ? entries[--count].rule : SK_NOTHING;
    *members = tool->strict || count > SK_MAX_UNORDERED
                   ? in_declared_order(calls->builder, entries, count, other)
                   : sk_build_any_order(calls->builder, entries, count, other, SK_EMPTY);
    return SAKER_OK;
}

static sk_rule build_object(sk_builder *builder, const sk_tool *tool) {
    if (!tool->parameters.count && !tool->parameters.intricacy)
        return sk_build_literal(builder, "{}");
    sk_schema_source source = {tool->schema, .path = tool->path, .lenient = !tool->strict,
                               .ruled_out = SK_TYPE_ANY & ~SK_TYPE_OBJECT};
    return sk_build_json(builder, &source);
}

saker_status sk_build_arguments(sk_call_builder *calls, const sk_tool *tool, sk_rule *arguments,
                                saker_error *error) {
    if (!calls->syntax->before_key) {
        *arguments = build_object(calls->builder, tool);
        return SAKER_OK;
    }
    if (tool->strict && tool->parameters.intricacy)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: \"%s\" cannot be enforced at the top of a strict tool's schema, in the "
                       "model's call syntax",
                       tool->path, tool->parameters.intricacy);
    sk_list_entry *entries = calloc(tool->parameters.count + 1, sizeof *entries);
    saker_status status =
        entries ? build_members(calls, tool, entries, arguments, error) : sk_fail_memory(error);
    free(entries);
    return status;
}
