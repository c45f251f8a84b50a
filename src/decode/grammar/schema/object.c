/* Objects. The declared members come in their order, and any others after them. */
#include "decode/grammar/schema/compiler.h"

#include <string.h>

#include "base/number.h"
#include "decode/grammar/intersect.h"

typedef struct object {
    sk_compiler *compiler;
    const sk_parts *parts;
    sk_table names; /* each with its NUL; the value says whether it is required */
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
    SK_EACH_PART(part, self->parts) {
        json_object *required = part->schema->values[SK_REQUIRED];
        for (size_t i = 0; required && i < json_object_array_length(required); i++)
            declare(self, json_object_get_string(json_object_array_get_idx(required, i)), true);
    }
}

/* A schema that lists its properties, and is silent on others, gets no others: its author hardly
 * wants the model to invent some. */
static bool invites_others(const object *self) {
    return !sk_first_with(self->parts, SK_KEYWORD_BIT(SK_PROPERTIES)) ||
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
    sk_write_string(bytes, &quoted);
    sk_builder_allocated(builder, !quoted.failed);
    sk_rule key = sk_build_bytes(builder, (sk_bytes){quoted.data, quoted.size});
    sk_buffer_free(&quoted);
    sk_parts value = sk_parts_of_member(compiler, self->parts, name);
    return sk_build_key_and_value(builder, key, sk_compile_value(compiler, &value));
}

/* What may follow at some place in the list of members. */
typedef struct ending {
    sk_rule members; /* one or more, and the close */
    sk_rule close;   /* SK_NOTHING if more members are needed */
} ending;

/* After all declared members, of which `written` are there. Other members might repeat a key, so
 * only one of them counts towards the least. */
static ending end_with_others(const object *self, uint32_t written, sk_rule comma, sk_rule close) {
    sk_builder *builder = self->compiler->builder;
    sk_counts counts = self->counts;
    ending end = {SK_NOTHING, written >= counts.least ? close : SK_NOTHING};
    if (written < counts.most && written + 1 >= counts.least) {
        uint32_t most = counts.most == SK_UNBOUNDED ? SK_UNBOUNDED : counts.most - written - 1;
        sk_rule more = sk_build_repeat(builder, SK_SEQUENCE(builder, comma, self->other), 0, most);
        end.members = SK_SEQUENCE(builder, self->other, more, close);
    }
    return end;
}

/* Works from the last member to the first, with one ending for each number of members written. */
static sk_rule build_members(object *self) {
    sk_builder *builder = self->compiler->builder;
    sk_counts counts = self->counts;
    size_t count = self->names.count;
    size_t top = SK_MIN(counts.most == SK_UNBOUNDED ? counts.least : counts.most, count);
    sk_rule *members = sk_compiler_alloc(self->compiler, count + 1, sizeof *members);
    ending *ends = sk_compiler_alloc(self->compiler, top + 1, sizeof *ends);
    if (!members || !ends || !sk_builder_spend(builder, top * count))
        return SK_NOTHING;
    for (uint32_t i = 0; i < count; i++)
        members[i] = compile_declared(self, sk_table_key(&self->names, i));
    sk_rule comma = sk_build_comma(builder), space = sk_build_space(builder);
    sk_rule close = SK_SEQUENCE(builder, space, sk_build_literal(builder, "}"));
    for (uint32_t written = 0; written <= top; written++)
        ends[written] = end_with_others(self, written, comma, close);
    for (size_t i = count; i-- > 0;) {
        for (size_t written = 0; written <= top; written++) {
            ending next = ends[SK_MIN(written + 1, top)];
            sk_rule rest =
                SK_CHOICE(builder, SK_SEQUENCE(builder, comma, next.members), next.close);
            sk_rule with =
                written < counts.most ? SK_SEQUENCE(builder, members[i], rest) : SK_NOTHING;
            if (self->names.entries[i].value)
                ends[written] = (ending){with, SK_NOTHING};
            else
                ends[written].members = SK_CHOICE(builder, with, ends[written].members);
        }
    }
    return SK_CHOICE(builder, SK_SEQUENCE(builder, space, ends[0].members), ends[0].close);
}

sk_rule sk_compile_object(sk_compiler *compiler, const sk_parts *parts) {
    sk_builder *builder = compiler->builder;
    object self = {.compiler = compiler,
                   .parts = parts,
                   .counts = sk_counts_of(parts, SK_MIN_PROPERTIES, SK_MAX_PROPERTIES)};
    declare_all(&self);
    sk_parts names = sk_parts_of_names(compiler, parts);
    self.allowed_names =
        sk_compile_text(compiler, &names, (sk_text_form){sk_build_any_text(builder, 0), false});
    if (invites_others(&self))
        self.other = sk_compile_other_member(compiler, parts, &self.names);
    if (self.other != SK_NOTHING && self.counts.least > self.names.count + 1) {
        sk_refuse(compiler, sk_first_with(parts, SK_KEYWORD_BIT(SK_MIN_PROPERTIES))->schema,
                  "minProperties", SAKER_ERROR_UNSUPPORTED,
                  "cannot be enforced if it needs several members that are not declared");
        self.counts.least = 0;
    }
    sk_rule members = build_members(&self);
    sk_table_free(&self.names);
    return sk_build_nested(builder, SK_SEQUENCE(builder, sk_build_literal(builder, "{"), members));
}
