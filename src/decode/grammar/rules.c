#include "decode/grammar/rules.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/number.h"

bool sk_builder_allocated(sk_builder *builder, bool allocated) {
    if (!allocated && !sk_builder_failed(builder))
        (void)sk_fail_memory(&builder->error);
    return allocated;
}

bool sk_builder_spend(sk_builder *builder, size_t steps) {
    builder->steps += steps;
    if (builder->steps > SK_MAX_BUILD_STEPS)
        sk_builder_fail(builder, SAKER_ERROR_LIMIT, "compiling a grammar is limited to %d steps",
                        SK_MAX_BUILD_STEPS);
    return !sk_builder_failed(builder);
}

static sk_rule_needs needs_of(const saker_grammar *grammar, sk_rule_shape shape) {
    const sk_rule_needs *needs = grammar->needs;
    switch ((sk_rule_kind)shape.kind) {
    case SK_RULE_NOTHING: return (sk_rule_needs){SK_UNBOUNDED, SK_UNBOUNDED};
    case SK_RULE_EMPTY: return (sk_rule_needs){0, 0};
    case SK_RULE_BYTES:
    case SK_RULE_CHARACTER:
    case SK_RULE_TOKEN: return (sk_rule_needs){1, 0};
    case SK_RULE_ENTRY:
    case SK_RULE_SEQUENCE:
        if (shape.kind == SK_RULE_ENTRY && !shape.least)
            return needs[shape.second];
        return (sk_rule_needs){
            sk_saturate((uint64_t)needs[shape.first].length + needs[shape.second].length),
            SK_MAX(needs[shape.first].depth, needs[shape.second].depth)};
    case SK_RULE_CHOICE:
        return (sk_rule_needs){SK_MIN(needs[shape.first].length, needs[shape.second].length),
                               SK_MIN(needs[shape.first].depth, needs[shape.second].depth)};
    case SK_RULE_REPEAT:
        return (sk_rule_needs){sk_saturate((uint64_t)needs[shape.first].length * shape.least),
                               shape.least ? needs[shape.first].depth : 0};
    case SK_RULE_NESTED: return (sk_rule_needs){1, sk_saturate(needs[shape.first].depth + 1ull)};
    default: return needs[shape.first];
    }
}

sk_rule sk_build_shape(sk_builder *builder, sk_rule_shape shape) {
    saker_grammar *grammar = builder->grammar;
    size_t count = grammar->shapes.count;
    if (count == SK_MAX_RULES)
        sk_builder_fail(builder, SAKER_ERROR_LIMIT, "a grammar is limited to %d rules",
                        SK_MAX_RULES);
    sk_rule rule;
    if (!sk_builder_spend(builder, 1) ||
        !sk_builder_allocated(builder,
                              SK_RESERVE(grammar->needs, grammar->needs_capacity, count + 1) &&
                                  sk_table_add(&grammar->shapes, &shape, sizeof shape, &rule)))
        return SK_NOTHING;
    grammar->needs[rule] = needs_of(grammar, shape);
    return rule;
}

static sk_rule build_pair(sk_builder *builder, sk_rule_kind kind, uint32_t first, uint32_t second) {
    return sk_build_shape(builder, (sk_rule_shape){.kind = kind, .first = first, .second = second});
}

sk_rule sk_build_bytes(sk_builder *builder, sk_bytes bytes) {
    uint32_t number;
    if (!sk_builder_spend(builder, bytes.size / 8))
        return SK_NOTHING;
    if (!bytes.size)
        return SK_EMPTY;
    sk_builder_allocated(builder,
                         sk_table_add(&builder->grammar->texts, bytes.data, bytes.size, &number));
    return build_pair(builder, SK_RULE_BYTES, number, 0);
}

sk_rule sk_build_literal(sk_builder *builder, const char *text) {
    return sk_build_bytes(builder, (sk_bytes){text, strlen(text)});
}

sk_rule sk_build_sequence(sk_builder *builder, const sk_rule *rules, size_t count) {
    sk_rule rest = SK_EMPTY;
    while (count-- && rest != SK_NOTHING) {
        if (rules[count] == SK_NOTHING || rest == SK_EMPTY)
            rest = rules[count];
        else if (rules[count] != SK_EMPTY)
            rest = build_pair(builder, SK_RULE_SEQUENCE, rules[count], rest);
    }
    return rest;
}

sk_rule sk_build_choice(sk_builder *builder, const sk_rule *rules, size_t count) {
    sk_rule rest = SK_NOTHING;
    while (count--) {
        if (rest == SK_NOTHING)
            rest = rules[count];
        else if (rules[count] != SK_NOTHING && rules[count] != rest)
            rest = build_pair(builder, SK_RULE_CHOICE, rules[count], rest);
    }
    return rest;
}

sk_rule sk_build_optional(sk_builder *builder, sk_rule rule) {
    return SK_CHOICE(builder, rule, SK_EMPTY);
}

sk_rule sk_build_repeat(sk_builder *builder, sk_rule rule, uint32_t least, uint32_t most) {
    if (least > most || (rule == SK_NOTHING && least > 0))
        return SK_NOTHING;
    if (most == 0 || rule == SK_NOTHING || rule == SK_EMPTY)
        return SK_EMPTY;
    if (most == 1)
        return least ? rule : sk_build_optional(builder, rule);
    return sk_build_shape(builder, (sk_rule_shape){SK_RULE_REPEAT, rule, 0, least, most});
}

sk_rule sk_build_any_order(sk_builder *builder, const sk_list_entry *entries, size_t count,
                           sk_rule other, sk_rule separator) {
    sk_rule list = SK_EMPTY;
    if (other != SK_NOTHING)
        list =
            sk_build_shape(builder, (sk_rule_shape){SK_RULE_ENTRY, other, list, 0, SK_UNBOUNDED});
    for (const sk_list_entry *each = entries; each < entries + count; each++) {
        if (each->rule != SK_NOTHING)
            list = sk_build_shape(
                builder, (sk_rule_shape){SK_RULE_ENTRY, each->rule, list, each->is_required, 1});
        else if (each->is_required)
            return SK_NOTHING;
    }
    return list == SK_EMPTY ? SK_EMPTY : build_pair(builder, SK_RULE_ANY_ORDER, list, separator);
}

static bool add_set(saker_grammar *grammar, const sk_ranges *ranges, uint32_t *number) {
    size_t size = ranges->count * sizeof *ranges->items;
    if (!SK_RESERVE(grammar->sets, grammar->sets_capacity, grammar->set_ranges.count + 1))
        return false;
    sk_table_result result = sk_table_add(&grammar->set_ranges, ranges->items, size, number);
    if (result != SK_TABLE_ADDED)
        return result == SK_TABLE_FOUND;
    const void *copy = sk_arena_copy(&grammar->arena, ranges->items, size);
    if (copy)
        grammar->sets[*number] = sk_charset_of(copy, ranges->count);
    return copy != NULL;
}

sk_rule sk_build_set(sk_builder *builder, sk_ranges *ranges) {
    sk_ranges_tidy(ranges);
    uint32_t number;
    bool added = sk_builder_allocated(builder, !ranges->failed) && ranges->count &&
                 sk_builder_spend(builder, 2 * ranges->count) &&
                 sk_builder_allocated(builder, add_set(builder->grammar, ranges, &number));
    free(ranges->items);
    *ranges = (sk_ranges){0};
    return added ? build_pair(builder, SK_RULE_CHARACTER, number, 0) : SK_NOTHING;
}

sk_rule sk_build_range(sk_builder *builder, uint32_t low, uint32_t high) {
    sk_ranges ranges = {0};
    sk_ranges_add(&ranges, low, high);
    return sk_build_set(builder, &ranges);
}

sk_rule sk_build_characters(sk_builder *builder, sk_bytes text) {
    sk_rule rest = SK_EMPTY;
    for (size_t start = text.size, end = start; start-- && rest != SK_NOTHING;) {
        if (start > 0 && (text.data[start] & 0xc0) == 0x80)
            continue;
        int32_t character;
        utf8proc_ssize_t width = (utf8proc_ssize_t)(end - start);
        if (utf8proc_iterate((const uint8_t *)text.data + start, width, &character) != width)
            return SK_NOTHING;
        sk_rule first = sk_build_range(builder, (uint32_t)character, (uint32_t)character);
        rest = SK_SEQUENCE(builder, first, rest);
        end = start;
    }
    return rest;
}

sk_rule sk_build_any_text(sk_builder *builder, uint32_t least) {
    return sk_build_repeat(builder, sk_build_range(builder, 0, SK_LAST_CHARACTER), least,
                           SK_UNBOUNDED);
}

sk_rule sk_build_string(sk_builder *builder, sk_rule content, uint32_t most, bool in_json) {
    if (content == SK_NOTHING || sk_shortest(builder, content) > most)
        return SK_NOTHING;
    return sk_build_shape(builder, (sk_rule_shape){SK_RULE_STRING, content, in_json, 0, most});
}

sk_rule sk_build_nested(sk_builder *builder, sk_rule rule) {
    return rule == SK_NOTHING ? SK_NOTHING : build_pair(builder, SK_RULE_NESTED, rule, 0);
}

/* Its own number keeps it apart from all others, so its key may be changed in place. */
sk_rule sk_build_forward(sk_builder *builder) {
    return build_pair(builder, SK_RULE_FORWARD, SK_NOTHING, sk_next_rule(builder));
}

void sk_define_forward(sk_builder *builder, sk_rule forward, sk_rule definition) {
    saker_grammar *grammar = builder->grammar;
    if (forward == SK_NOTHING)
        return;
    ((sk_rule_shape *)sk_table_key(&grammar->shapes, forward))->first = definition;
    grammar->needs[forward] = grammar->needs[definition];
}

/* Needs only fall, from SK_UNBOUNDED, so passes end. Each crosses one more forward rule. */
void sk_settle(sk_builder *builder, sk_rule first) {
    saker_grammar *grammar = builder->grammar;
    sk_rule end = sk_next_rule(builder);
    for (bool changed = true; changed && sk_builder_spend(builder, (end - first) / 8);) {
        changed = false;
        for (sk_rule rule = first; rule < end; rule++) {
            sk_rule_needs needs = needs_of(grammar, sk_shape_of(grammar, rule));
            changed |= memcmp(&needs, grammar->needs + rule, sizeof needs) != 0;
            grammar->needs[rule] = needs;
        }
    }
}
