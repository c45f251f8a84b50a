#include "decode/calls/arguments.h"

#include <stdlib.h>

/* Any order of n arguments takes 2^n rules, one for each set that has been written. */
enum { MAX_TRACKED = 5 };

typedef struct any_order {
    sk_builder *builder;
    sk_rule separator;
    sk_rule tracked[MAX_TRACKED];           /* each comes once at most */
    unsigned tracked_count, required_count; /* the required ones are the first */
    sk_rule loose;                          /* any other, which may therefore come again */
    uint32_t loose_run;                     /* the most of those in a row */
    sk_rule rest[1 << MAX_TRACKED];         /* what may follow, for each set of tracked arguments */
} any_order;

/* A tracked argument that is not in the set, and all that follows it. */
static sk_rule next_tracked(const any_order *order, unsigned written) {
    sk_rule choices[MAX_TRACKED];
    size_t count = 0;
    for (unsigned i = 0; i < order->tracked_count; i++)
        if (!(written >> i & 1))
            choices[count++] =
                SK_SEQUENCE(order->builder, order->tracked[i], order->rest[written | 1u << i]);
    return sk_build_choice(order->builder, choices, count);
}

static sk_rule join_in_any_order(any_order *order) {
    sk_builder *builder = order->builder;
    unsigned required = (1u << order->required_count) - 1;
    sk_rule run = sk_build_repeat(builder, SK_SEQUENCE(builder, order->separator, order->loose), 0,
                                  order->loose_run);
    for (unsigned written = 1u << order->tracked_count; written--;) {
        sk_rule more = SK_SEQUENCE(builder, order->separator, next_tracked(order, written));
        order->rest[written] =
            SK_SEQUENCE(builder, run,
                        (written & required) == required ? sk_build_optional(builder, more) : more);
    }
    return SK_CHOICE(builder, required ? SK_NOTHING : SK_EMPTY, next_tracked(order, 0),
                     SK_SEQUENCE(builder, order->loose, order->rest[0]));
}

/* `members` has a rule for each parameter and one for the others; it is used up. */
static sk_rule in_any_order(sk_builder *builder, const sk_tool *tool, sk_rule *members,
                            sk_rule separator) {
    any_order order = {.builder = builder, .separator = separator};
    for (size_t i = 0; i < tool->parameter_count; i++)
        if (tool->parameters[i].required)
            order.tracked[order.tracked_count++] = members[i];
    order.required_count = order.tracked_count;
    size_t loose_count = 0;
    for (size_t i = 0; i < tool->parameter_count; i++) {
        if (tool->parameters[i].required)
            continue;
        if (order.tracked_count < MAX_TRACKED)
            order.tracked[order.tracked_count++] = members[i];
        else
            members[loose_count++] = members[i];
    }
    members[loose_count] = members[tool->parameter_count];
    order.loose = sk_build_choice(builder, members, loose_count + 1);
    order.loose_run = tool->others.kinds ? SK_UNBOUNDED : (uint32_t)loose_count;
    return join_in_any_order(&order);
}

static sk_rule in_declared_order(sk_builder *builder, const sk_tool *tool, sk_rule *members) {
    size_t count = tool->parameter_count;
    for (size_t i = 0; i < count; i++)
        if (!tool->parameters[i].required)
            members[i] = sk_build_optional(builder, members[i]);
    members[count] = sk_build_repeat(builder, members[count], 0, SK_UNBOUNDED);
    return sk_build_sequence(builder, members, count + 1);
}

static bool allows_any_order(const sk_tool *tool) {
    size_t required = 0;
    for (size_t i = 0; i < tool->parameter_count; i++)
        required += tool->parameters[i].required;
    return !tool->strict && required <= MAX_TRACKED;
}

static saker_status build_members(sk_call_builder *calls, const sk_tool *tool, sk_rule *members,
                                  saker_error *error) {
    size_t count = tool->parameter_count;
    for (size_t i = 0; i < count; i++)
        SK_TRY(sk_build_member(calls, tool, &tool->parameters[i], &members[i], error));
    members[count] = SK_NOTHING;
    return tool->others.kinds ? sk_build_member(calls, tool, &tool->others, &members[count], error)
                              : SAKER_OK;
}

static sk_rule join(sk_call_builder *calls, const sk_tool *tool, sk_rule *members) {
    sk_builder *builder = calls->builder;
    if (calls->syntax->before_key)
        return allows_any_order(tool) ? in_any_order(builder, tool, members, SK_EMPTY)
                                      : in_declared_order(builder, tool, members);
    sk_rule comma = SK_SEQUENCE(builder, sk_build_literal(builder, ","), sk_build_space(builder));
    return SK_SEQUENCE(builder, sk_build_literal(builder, "{"),
                       in_any_order(builder, tool, members, comma), sk_build_literal(builder, "}"));
}

saker_status sk_build_arguments(sk_call_builder *calls, const sk_tool *tool, sk_rule *arguments,
                                saker_error *error) {
    sk_builder *builder = calls->builder;
    bool is_xml = calls->syntax->before_key;
    if (is_xml && tool->strict && tool->intricacy)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: \"%s\" cannot be enforced at the top of a strict tool's schema, in the "
                       "model's call syntax",
                       tool->path, tool->intricacy);
    if (!is_xml && tool->schema &&
        (!allows_any_order(tool) || tool->intricacy || tool->others.kinds)) {
        sk_schema_source source = {tool->schema, .path = tool->path, .lenient = !tool->strict,
                                   .objects_only = true};
        *arguments = sk_build_json(builder, &source);
        return SAKER_OK;
    }
    sk_rule *members = calloc(tool->parameter_count + 1, sizeof *members);
    saker_status status =
        members ? build_members(calls, tool, members, error) : sk_fail_memory(error);
    if (status == SAKER_OK)
        *arguments = tool->parameter_count || tool->others.kinds
                         ? join(calls, tool, members)
                         : sk_build_literal(builder, is_xml ? "" : "{}");
    free(members);
    return status;
}
