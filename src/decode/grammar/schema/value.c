/* Values of any type, and the ways into the compiler. */
#include "decode/grammar/schema/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

/* In `compiled`, a list that is under way has zero, or the forward rule that stands for it. */
#define FINISHED ((uint32_t)1 << 31)

sk_rule sk_compile_types(sk_compiler *compiler, const sk_parts *parts, unsigned types) {
    sk_builder *builder = compiler->builder;
    sk_rule rules[7] = {SK_NOTHING};
    if (types & SK_TYPE_NULL)
        rules[0] = sk_build_literal(builder, "null");
    if (types & SK_TYPE_BOOLEAN) {
        rules[1] = sk_build_literal(builder, "true");
        rules[2] = sk_build_literal(builder, "false");
    }
    if (types & SK_TYPE_NUMBER)
        rules[3] = sk_compile_number(compiler, parts, !(types & SK_TYPE_FRACTION));
    if (types & SK_TYPE_STRING)
        rules[4] = sk_compile_string(compiler, parts,
                                     (sk_text_form){.within = compiler->within, .in_json = true});
    if (types & SK_TYPE_ARRAY)
        rules[5] = sk_compile_array(compiler, parts);
    if (types & SK_TYPE_OBJECT)
        rules[6] = sk_compile_object(compiler, parts);
    return sk_build_choice(builder, rules, SK_COUNT(rules));
}

/* With a form, only strings are compiled. */
static sk_rule compile_branches(sk_compiler *compiler, const sk_parts *parts, sk_fork fork,
                                const sk_text_form *form) {
    if (fork.keyword == SK_ONE_OF && !compiler->source->lenient)
        sk_check_exclusive(compiler, parts, fork);
    sk_rule rule = SK_NOTHING;
    for (size_t i = 0; i < fork.branch_count && !sk_builder_failed(compiler->builder); i++) {
        sk_parts branch = sk_take_branch(compiler, parts, fork, i);
        sk_rule taken =
            form ? sk_compile_text(compiler, &branch, *form) : sk_compile_value(compiler, &branch);
        rule = SK_CHOICE(compiler->builder, taken, rule);
    }
    return rule;
}

static sk_rule compile(sk_compiler *compiler, const sk_parts *parts, const sk_text_form *form) {
    unsigned types = sk_types_of(parts) & (form ? SK_TYPE_STRING : SK_TYPE_ANY);
    if (!types || !sk_descend(compiler))
        return SK_NOTHING;
    sk_fork fork;
    sk_rule rule = sk_find_fork(parts, &fork) ? compile_branches(compiler, parts, fork, form)
                   : sk_first_with(parts, SK_LISTING_KEYWORDS)
                       ? sk_compile_listed(compiler, parts, form)
                   : form ? sk_compile_string(compiler, parts, *form)
                          : sk_compile_types(compiler, parts, types);
    compiler->depth--;
    return rule;
}

sk_rule sk_compile_text(sk_compiler *compiler, const sk_parts *parts, sk_text_form form) {
    return compile(compiler, parts, &form);
}

/* Lists that ask the same get one number, whatever references led to them. */
static sk_table_result number_parts(sk_compiler *compiler, const sk_parts *parts,
                                    uint32_t *number) {
    uint64_t *key = sk_compiler_alloc(compiler, 2 * parts->count + 1, sizeof *key);
    if (!key)
        return SK_TABLE_FULL;
    size_t count = 0;
    SK_EACH_PART(part, parts) {
        if (part->open) {
            key[count++] = (uintptr_t)part->schema;
            key[count++] = part->open;
        }
    }
    return sk_table_add(&compiler->compiled, key, count * sizeof *key, number);
}

sk_rule sk_compile_value(sk_compiler *compiler, const sk_parts *parts) {
    sk_builder *builder = compiler->builder;
    uint32_t number = 0;
    sk_table_result result = number_parts(compiler, parts, &number);
    if (!sk_builder_allocated(builder, result))
        return SK_NOTHING;
    if (result == SK_TABLE_FOUND) {
        uint32_t *known = &compiler->compiled.entries[number].value;
        if (!*known)
            *known = sk_build_forward(builder);
        return *known & ~FINISHED;
    }
    sk_rule rule = compile(compiler, parts, NULL);
    sk_define_forward(builder, compiler->compiled.entries[number].value, rule);
    compiler->compiled.entries[number].value = rule | FINISHED;
    return rule;
}

static sk_parts open_source(sk_compiler *compiler) {
    const sk_schema_source *source = compiler->source;
    compiler->within =
        source->within == SK_NOTHING ? sk_build_any_text(compiler->builder, 0) : source->within;
    sk_schema *typed = source->ruled_out ? sk_compiler_alloc(compiler, 1, sizeof *typed) : NULL;
    sk_parts parts = {.items = typed ? sk_compiler_alloc(compiler, 1, sizeof *parts.items) : NULL};
    if (parts.items) {
        *typed = (sk_schema){.path = "#",
                             .types = SK_TYPE_ANY & ~source->ruled_out,
                             .keywords = SK_KEYWORD_BIT(SK_TYPE)};
        parts.items[parts.count++] = (sk_part){typed, typed->keywords, 0};
    }
    if (compiler->source->schema)
        sk_add_root(compiler, &parts, compiler->source->schema, "#");
    return parts;
}

/* Names the schema in a failure that has no keyword's path. */
static sk_rule close_source(sk_compiler *compiler, sk_rule rule) {
    saker_error *error = &compiler->builder->error;
    const char *path = compiler->source->path;
    if (!compiler->failure_has_path && path)
        sk_error_context(error->status, error, "%s", path);
    sk_arena_free(&compiler->arena);
    sk_table_free(&compiler->addresses);
    sk_table_free(&compiler->compiled);
    sk_table_free(&compiler->patterns);
    free(compiler->schemas);
    return sk_builder_failed(compiler->builder) ? SK_NOTHING : rule;
}

sk_rule sk_build_json(sk_builder *builder, const sk_schema_source *source) {
    if (sk_builder_failed(builder))
        return SK_NOTHING;
    sk_compiler compiler = {.builder = builder, .source = source};
    sk_rule first_new = sk_next_rule(builder);
    sk_parts parts = open_source(&compiler);
    sk_rule rule = sk_compile_value(&compiler, &parts);
    sk_settle(builder, first_new);
    uint32_t depth = builder->grammar->needs[rule].depth;
    if (depth == SK_UNBOUNDED && source->may_be_nothing)
        return close_source(&compiler, SK_NOTHING);
    if (depth == SK_UNBOUNDED && !sk_builder_failed(builder)) {
        sk_builder_fail(builder, SAKER_ERROR_UNSUPPORTED,
                        "%s%s: the schema allows no value that can be written",
                        source->path ? source->path : "",
                        compiler.dead_end ? compiler.dead_end : "#");
        compiler.failure_has_path = true;
    }
    if (depth > SK_MAX_VALUE_DEPTH)
        sk_builder_fail(builder, SAKER_ERROR_LIMIT, "a value is limited to %d levels of nesting",
                        SK_MAX_VALUE_DEPTH);
    return close_source(&compiler, rule);
}

sk_rule sk_build_raw_string(sk_builder *builder, const sk_schema_source *source) {
    if (sk_builder_failed(builder))
        return SK_NOTHING;
    sk_compiler compiler = {.builder = builder, .source = source};
    sk_parts parts = open_source(&compiler);
    sk_text_form form = {.within = compiler.within};
    return close_source(&compiler, sk_compile_text(&compiler, &parts, form));
}

saker_status sk_schema_parse(sk_bytes text, json_object **schema, saker_error *error) {
    sk_bytes word = text;
    while (word.size && strchr(" \t\r\n", word.data[word.size - 1]))
        word.size--;
    bool is_true = sk_bytes_compare(word, (sk_bytes){"true", 4}) == 0;
    if (!is_true && sk_bytes_compare(word, (sk_bytes){"false", 5}) != 0)
        return sk_json_parse(text, "the schema", schema, error);
    *schema = json_object_new_boolean(is_true);
    return *schema ? SAKER_OK : sk_fail_memory(error);
}

saker_status saker_grammar_from_schema(const saker_tokenizer *tokenizer, const char *schema,
                                       size_t length, saker_grammar **grammar, saker_error *error) {
    *grammar = NULL;
    if (!schema)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a schema is needed");
    sk_schema_source source = {0};
    SK_TRY(sk_schema_parse((sk_bytes){schema, length}, &source.schema, error));
    sk_builder *builder;
    saker_status status = sk_builder_create(tokenizer, &builder, error);
    if (status == SAKER_OK)
        status = sk_builder_finish(builder, sk_build_json(builder, &source), grammar, error);
    json_object_put(source.schema);
    return status;
}
