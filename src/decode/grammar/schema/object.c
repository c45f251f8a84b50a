/* Objects: their declared members, and whether there may be others. */
#include "decode/grammar/schema/compiler.h"

#include <string.h>

#include "text/reply/value_text.h"

typedef struct object {
    sk_compiler *compiler;
    const sk_parts *parts;
    sk_table names;        /* each with its NUL; the value says whether it is required */
    bool lists_properties; /* one or more */
    sk_counts counts;
    sk_rule other;         /* one member that is not declared */
    sk_rule allowed_names; /* by propertyNames */
} object;

static void declare(object *self, const char *name, bool is_required) {
    sk_builder *builder = self->compiler->builder;
    size_t size = strlen(name) + 1;
    uint32_t number;
    if (sk_builder_spend(builder, 1 + size / 8) &&
        sk_builder_allocated(builder, sk_table_add(&self->names, name, size, &number)))
        self->names.entries[number].value |= is_required;
}

static void declare_all(object *self) {
    SK_EACH_PART(part, self->parts) {
        if (!part->schema->values[SK_PROPERTIES])
            continue;
        json_object_object_foreach(part->schema->values[SK_PROPERTIES], name, schema) {
            (void)schema;
            declare(self, name, false);
        }
    }
    self->lists_properties = self->names.count > 0;
    SK_EACH_PART(part, self->parts) {
        const char *name;
        for (size_t i = 0; (name = sk_required_name(part->schema, i, true)); i++)
            declare(self, name, true);
    }
}

/* A schema that lists its properties, and is silent on others, gets no others: its author hardly
 * wants the model to invent some. */
static bool invites_others(const object *self) {
    return !self->lists_properties ||
           sk_first_with(self->parts, SK_KEYWORD_BIT(SK_ADDITIONAL_PROPERTIES) |
                                          SK_KEYWORD_BIT(SK_PATTERN_PROPERTIES)) ||
           self->counts.least > self->names.count;
}

static sk_rule compile_declared(object *self, const char *name) {
    sk_compiler *compiler = self->compiler;
    sk_builder *builder = compiler->builder;
    sk_bytes bytes = {name, strlen(name)};
    if (sk_first_with(self->parts, SK_KEYWORD_BIT(SK_PROPERTY_NAMES)) &&
        !sk_rule_matches(builder, self->allowed_names, bytes))
        return SK_NOTHING;
    sk_buffer quoted = {0};
    sk_append_string(&quoted, bytes);
    sk_builder_allocated(builder, !quoted.failed);
    sk_rule key = sk_build_bytes(builder, (sk_bytes){quoted.data, quoted.size});
    sk_buffer_free(&quoted);
    sk_parts value = sk_parts_of_member(compiler, self->parts, name);
    sk_rule rule = sk_compile_value(compiler, &value);
    if (rule == SK_NOTHING && !compiler->dead_end && value.count)
        compiler->dead_end = value.items->schema->path;
    return sk_build_key_and_value(builder, key, rule);
}

static sk_rule compile_members(object *self) {
    sk_entry_list list = {"{", "}", .count = self->names.count, .other = self->other,
                          .counts = self->counts};
    list.entries = sk_compiler_alloc(self->compiler, list.count + 1, sizeof *list.entries);
    if (!list.entries)
        return SK_NOTHING;
    for (uint32_t i = 0; i < list.count; i++) {
        sk_list_entry *entry = list.entries + i;
        self->compiler->dead_end = NULL;
        *entry = (sk_list_entry){compile_declared(self, sk_table_key(&self->names, i)),
                                 self->names.entries[i].value};
        if (entry->rule == SK_NOTHING && entry->is_required)
            return SK_NOTHING;
    }
    self->compiler->dead_end = NULL;
    return sk_compile_list(self->compiler, &list);
}

sk_rule sk_compile_object(sk_compiler *compiler, const sk_parts *parts) {
    sk_builder *builder = compiler->builder;
    object self = {.compiler = compiler,
                   .parts = parts,
                   .counts = sk_counts_of(parts, SK_MIN_PROPERTIES, SK_MAX_PROPERTIES)};
    declare_all(&self);
    sk_parts names = sk_parts_of_names(compiler, parts);
    self.allowed_names =
        sk_compile_text(compiler, &names, (sk_text_form){.within = sk_build_any_text(builder, 0)});
    if (invites_others(&self))
        self.other = sk_compile_other_member(compiler, parts, &self.names);
    if (self.other != SK_NOTHING && self.counts.least > self.names.count + 1) {
        sk_refuse(compiler, sk_first_with(parts, SK_KEYWORD_BIT(SK_MIN_PROPERTIES))->schema,
                  "minProperties", SAKER_ERROR_UNSUPPORTED,
                  "cannot be enforced if it needs several members that are not declared");
        self.counts.least = 0;
    }
    sk_rule rule = compile_members(&self);
    sk_table_free(&self.names);
    return rule;
}
