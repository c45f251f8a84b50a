/* Which schemas apply to a member of an object: by its name, by a pattern, or for want of both. */
#include "decode/grammar/schema/compiler.h"

#include <string.h>

#include "decode/grammar/intersect.h"

sk_rule sk_build_key_and_value(sk_builder *builder, sk_rule key, sk_rule value) {
    return SK_SEQUENCE(builder, key, sk_build_literal(builder, ":"),
                       sk_build_optional(builder, sk_build_literal(builder, " ")), value);
}

sk_parts sk_parts_of_names(sk_compiler *compiler, const sk_parts *parts) {
    sk_parts names = {0};
    SK_EACH_PART(part, parts) {
        sk_add_value(compiler, &names, part, SK_PROPERTY_NAMES);
    }
    return names;
}

/* The patterns of patternProperties are the members of this list. */
static struct lh_entry *first_pattern(const sk_part *part) {
    json_object *patterns = part->schema->values[SK_PATTERN_PROPERTIES];
    return patterns ? lh_table_head(json_object_get_object(patterns)) : NULL;
}

static sk_rule keys_of(sk_compiler *compiler, const sk_part *part, const char *pattern) {
    sk_rule keys = sk_compile_pattern(compiler, (sk_bytes){pattern, strlen(pattern)});
    sk_worked(compiler, part->schema, SK_PATTERN_PROPERTIES);
    return keys;
}

sk_parts sk_parts_of_member(sk_compiler *compiler, const sk_parts *parts, const char *name) {
    sk_parts value = {0};
    SK_EACH_PART(part, parts) {
        if (!sk_builder_spend(compiler->builder, 1 + strlen(name) / 8))
            break;
        bool is_covered = sk_add_member(compiler, &value, part, SK_PROPERTIES, name);
        for (struct lh_entry *entry = first_pattern(part); entry; entry = lh_entry_next(entry)) {
            const char *pattern = lh_entry_k(entry);
            if (sk_rule_matches(compiler->builder, keys_of(compiler, part, pattern),
                                (sk_bytes){name, strlen(name)}))
                is_covered |= sk_add_member(compiler, &value, part, SK_PATTERN_PROPERTIES, pattern);
        }
        if (!is_covered)
            sk_add_value(compiler, &value, part, SK_ADDITIONAL_PROPERTIES);
    }
    return value;
}

/* Keys that the patterns so far have treated alike, with what their values must satisfy. */
typedef struct key_class {
    const sk_part *part;      /* whose patterns are being tried */
    struct lh_entry *pattern; /* the next of them */
    bool is_covered;          /* by one of this part's patterns */
    sk_rule keys;
    sk_parts value;
} key_class;

typedef struct others {
    sk_compiler *compiler;
    const sk_parts *parts;
    const sk_table *declared;
} others;

static sk_rule without_declared(const others *self, sk_rule keys) {
    sk_builder *builder = self->compiler->builder;
    sk_rule declared = SK_NOTHING;
    for (uint32_t i = 0; i < self->declared->count; i++) {
        const char *name = sk_table_key(self->declared, i);
        declared = SK_CHOICE(builder, sk_build_characters(builder, (sk_bytes){name, strlen(name)}),
                             declared);
    }
    return sk_build_difference(builder, keys, declared);
}

static sk_rule compile_member(const others *self, key_class class) {
    sk_compiler *compiler = self->compiler;
    sk_rule value = sk_compile_value(compiler, &class.value);
    if (value == SK_NOTHING)
        return SK_NOTHING;
    sk_parts names = sk_parts_of_names(compiler, self->parts);
    sk_text_form form = {.within = without_declared(self, class.keys), .in_json = true};
    if (self->parts->count)
        sk_worked(compiler, self->parts->items->schema, SK_ADDITIONAL_PROPERTIES);
    return sk_build_key_and_value(compiler->builder, sk_compile_text(compiler, &names, form),
                                  value);
}

static sk_rule compile_class(const others *self, key_class class);

/* Splits a class into the keys that match its next pattern, and those that do not. */
static sk_rule split_class(const others *self, key_class class) {
    sk_compiler *compiler = self->compiler;
    const char *pattern = lh_entry_k(class.pattern);
    sk_rule keys = keys_of(compiler, class.part, pattern);
    class.pattern = lh_entry_next(class.pattern);
    class.value.capacity = 0; /* so that each half adds to a copy */
    key_class matching = class;
    matching.keys = sk_build_intersection(compiler->builder, class.keys, keys);
    matching.is_covered =
        sk_add_member(compiler, &matching.value, class.part, SK_PATTERN_PROPERTIES, pattern);
    class.keys = sk_build_difference(compiler->builder, class.keys, keys);
    sk_worked(compiler, class.part->schema, SK_PATTERN_PROPERTIES);
    sk_rule matched = compile_class(self, matching);
    return SK_CHOICE(compiler->builder, matched, compile_class(self, class));
}

static sk_rule compile_class(const others *self, key_class class) {
    if (class.keys == SK_NOTHING || !sk_descend(self->compiler))
        return SK_NOTHING;
    const sk_part *last = self->parts->items + self->parts->count - 1;
    while (!class.pattern) {
        if (!class.is_covered)
            sk_add_value(self->compiler, &class.value, class.part, SK_ADDITIONAL_PROPERTIES);
        if (class.part == last)
            break;
        class.pattern = first_pattern(++class.part);
        class.is_covered = false;
    }
    sk_rule rule = class.pattern ? split_class(self, class) : compile_member(self, class);
    self->compiler->depth--;
    return rule;
}

sk_rule sk_compile_other_member(sk_compiler *compiler, const sk_parts *parts,
                                const sk_table *declared) {
    others self = {compiler, parts, declared};
    key_class all = {.part = parts->items, .keys = compiler->within};
    if (!parts->count)
        return compile_member(&self, all);
    all.pattern = first_pattern(all.part);
    return compile_class(&self, all);
}
