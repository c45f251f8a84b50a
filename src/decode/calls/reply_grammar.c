#include "decode/calls/reply_grammar.h"

#include <stdlib.h>
#include <string.h>

#include "decode/calls/arguments.h"
#include "text/text.h"

enum { MAX_GAP = 4 }; /* blanks between the parts of a reply */

typedef struct job {
    sk_builder *builder;
    const sk_tokenizer *tokenizer;
    const sk_reply_layout *layout;
    const char *triggers[SK_MAX_OPENINGS];
    size_t trigger_count;
    sk_rule blank, gap;
} job;

/* Content that does not begin as a call does. */
static sk_rule build_other_text(const job *j) {
    sk_builder *builder = j->builder;
    sk_rule any = sk_build_any_text(builder, 0), trigger = SK_NOTHING;
    for (size_t i = 0; i < j->trigger_count; i++) {
        sk_bytes text = {j->triggers[i], strlen(j->triggers[i])};
        trigger = SK_CHOICE(builder, trigger, sk_build_characters(builder, text));
    }
    sk_rule blanks = sk_build_repeat(builder, j->blank, 0, SK_UNBOUNDED);
    return sk_build_difference(builder, any, SK_SEQUENCE(builder, blanks, trigger, any));
}

static sk_rule build_opening(const job *j) {
    sk_builder *builder = j->builder;
    const sk_call_syntax *syntax = j->layout->syntax;
    /* Only where the model chooses to call is there any need to follow it into other spellings. */
    size_t count = j->layout->must_call ? 1 : j->trigger_count;
    sk_rule rule = SK_NOTHING;
    for (size_t i = 0; i < count; i++) {
        sk_rule trigger = sk_build_marker(builder, j->triggers[i]);
        if (!j->layout->must_call)
            trigger = SK_CHOICE(builder, trigger, sk_build_literal(builder, j->triggers[i]));
        if (syntax->list_end) /* as a SentencePiece vocabulary writes it */
            trigger = SK_SEQUENCE(builder, trigger,
                                  sk_build_optional(builder, sk_build_literal(builder, " ")));
        rule = SK_CHOICE(builder, rule,
                         SK_SEQUENCE(builder, trigger,
                                     sk_build_marker(builder, syntax->openings[i].before_name)));
    }
    const char *lead = syntax->lead_token;
    if (lead && sk_tokenizer_find(j->tokenizer, (sk_bytes){lead, strlen(lead)}) >= 0)
        return SK_SEQUENCE(builder, sk_build_optional(builder, sk_build_marker(builder, lead)),
                           rule);
    return rule;
}

/* A tool's name and its arguments, for each tool that may be called. */
static saker_status build_tools(const job *j, sk_rule *rule, saker_error *error) {
    sk_builder *builder = j->builder;
    const sk_reply_layout *layout = j->layout;
    const sk_tool *tools = layout->only_tool ? layout->only_tool : layout->tools.items;
    size_t count = layout->only_tool ? 1 : layout->tools.count;
    sk_rule *choices = calloc(count, sizeof *choices);
    if (!choices)
        return sk_fail_memory(error);
    sk_call_builder calls = {.builder = builder, .syntax = layout->syntax};
    sk_rule after_name = sk_build_marker(builder, layout->syntax->after_name);
    saker_status status = SAKER_OK;
    for (size_t i = 0; status == SAKER_OK && i < count; i++) {
        sk_rule arguments = SK_NOTHING;
        status = sk_build_arguments(&calls, &tools[i], &arguments, error);
        choices[i] =
            SK_SEQUENCE(builder, sk_build_literal(builder, tools[i].name), after_name, arguments);
    }
    *rule = sk_build_choice(builder, choices, count);
    free(choices);
    return status;
}

static sk_rule build_id(sk_builder *builder, const sk_call_syntax *syntax) {
    if (!syntax->before_id)
        return SK_EMPTY;
    sk_rule character =
        SK_CHOICE(builder, sk_build_range(builder, '0', '9'), sk_build_range(builder, 'A', 'Z'),
                  sk_build_range(builder, 'a', 'z'));
    sk_rule id = sk_build_repeat(builder, character, SK_CALL_ID_LENGTH, SK_CALL_ID_LENGTH);
    return sk_build_optional(builder,
                             SK_SEQUENCE(builder, sk_build_literal(builder, syntax->before_id), id,
                                         sk_build_literal(builder, "\"")));
}

static sk_rule build_list(const job *j, sk_rule call) {
    sk_builder *builder = j->builder;
    const sk_call_syntax *syntax = j->layout->syntax;
    sk_rule next = SK_SEQUENCE(builder, sk_build_literal(builder, syntax->list_next), call);
    sk_rule more =
        j->layout->single_call ? SK_EMPTY : sk_build_repeat(builder, next, 0, SK_UNBOUNDED);
    return SK_SEQUENCE(builder, build_opening(j), call, more,
                       sk_build_literal(builder, syntax->list_end));
}

static saker_status build_calls(const job *j, sk_rule *calls, saker_error *error) {
    sk_builder *builder = j->builder;
    const sk_call_syntax *syntax = j->layout->syntax;
    sk_rule tools;
    SK_TRY(build_tools(j, &tools, error));
    sk_rule call =
        SK_SEQUENCE(builder, tools, sk_build_marker(builder, syntax->arguments_end),
                    build_id(builder, syntax), sk_build_marker(builder, syntax->closing));
    *calls = syntax->list_end ? build_list(j, call) : SK_SEQUENCE(builder, build_opening(j), call);
    if (!j->layout->single_call && !syntax->list_end)
        *calls = sk_build_repeat(builder, SK_SEQUENCE(builder, *calls, j->gap), 1, SK_UNBOUNDED);
    return SAKER_OK;
}

static saker_status build_schema(sk_builder *builder, sk_bytes text, sk_rule *rule,
                                 saker_error *error) {
    sk_schema_source source = {.path = "schema"};
    SK_TRY(sk_schema_parse(text, &source.schema, error));
    *rule = sk_build_json(builder, &source);
    json_object_put(source.schema);
    return SAKER_OK;
}

/* What follows the reasoning. */
static saker_status build_answer(const job *j, sk_bytes schema, sk_rule *answer,
                                 saker_error *error) {
    sk_builder *builder = j->builder;
    const sk_reply_layout *layout = j->layout;
    sk_rule calls = SK_NOTHING, content = SK_NOTHING;
    if (layout->may_call)
        SK_TRY(build_calls(j, &calls, error));
    if (schema.data)
        SK_TRY(build_schema(builder, schema, &content, error));
    if (schema.data || layout->must_call) {
        bool has_markers = layout->follows_marker || layout->reasoning != SK_REASONING_NONE;
        *answer = SK_SEQUENCE(builder, has_markers ? j->gap : SK_EMPTY,
                              SK_CHOICE(builder, calls, layout->must_call ? SK_NOTHING : content));
    } else if (layout->calls_come_first) {
        *answer = SK_CHOICE(builder, build_other_text(j), SK_SEQUENCE(builder, j->gap, calls));
    } else {
        *answer =
            SK_SEQUENCE(builder, sk_build_text_without(builder, j->triggers, j->trigger_count),
                        sk_build_optional(builder, calls));
    }
    return SAKER_OK;
}

static sk_rule build_reasoning(const job *j) {
    sk_builder *builder = j->builder;
    if (j->layout->reasoning == SK_REASONING_NONE)
        return SK_EMPTY;
    sk_rule rest = sk_build_text_through(builder, SK_THINK_END);
    if (j->layout->reasoning == SK_REASONING_OPEN)
        return rest;
    return sk_build_optional(
        builder, SK_SEQUENCE(builder, j->gap, sk_build_marker(builder, SK_THINK_START), rest));
}

saker_status sk_reply_grammar(const saker_tokenizer *tokenizer, const sk_reply_layout *layout,
                              sk_bytes schema, saker_grammar **grammar, saker_error *error) {
    job j = {.tokenizer = sk_text_tokenizer(tokenizer), .layout = layout};
    SK_TRY(sk_builder_create(tokenizer, &j.builder, error));
    j.blank = SK_CHOICE(j.builder, sk_build_range(j.builder, '\t', '\n'),
                        sk_build_range(j.builder, '\r', '\r'), sk_build_range(j.builder, ' ', ' '));
    j.gap = sk_build_repeat(j.builder, j.blank, 0, MAX_GAP);
    for (size_t i = 0; layout->may_call && i < SK_MAX_OPENINGS; i++)
        if (layout->syntax->openings[i].trigger)
            j.triggers[j.trigger_count++] = layout->syntax->openings[i].trigger;
    sk_rule answer;
    saker_status status = build_answer(&j, schema, &answer, error);
    if (status != SAKER_OK) {
        sk_builder_free(j.builder);
        return status;
    }
    return sk_builder_finish(j.builder, SK_SEQUENCE(j.builder, build_reasoning(&j), answer),
                             grammar, error);
}
