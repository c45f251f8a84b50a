/* Strings: pattern, format and length. */
#include "decode/grammar/schema/compiler.h"

#include <string.h>

#include "decode/grammar/intersect.h"
#include "decode/grammar/regex/regex.h"
#include "text/chat/conversation.h"

sk_rule sk_compile_pattern(sk_compiler *compiler, sk_bytes pattern) {
    sk_builder *builder = compiler->builder;
    uint32_t number;
    if (!sk_builder_spend(builder, pattern.size / 8) ||
        !sk_builder_allocated(
            builder, sk_table_add(&compiler->patterns, pattern.data, pattern.size, &number)))
        return SK_NOTHING;
    sk_rule *rule = &compiler->patterns.entries[number].value;
    if (*rule == SK_NOTHING) {
        sk_rule built = sk_build_regex(builder, pattern);
        *rule = sk_builder_failed(builder) ? SK_NOTHING : built;
    }
    return *rule;
}

/* The texts of both rules; or, if the keyword had to be dropped, those of the first. */
static sk_rule narrow(sk_compiler *compiler, sk_rule content, sk_rule further,
                      const sk_schema *schema, sk_keyword keyword) {
    sk_rule both = sk_build_intersection(compiler->builder, content, further);
    return sk_worked(compiler, schema, keyword) ? both : content;
}

static sk_rule apply_patterns(sk_compiler *compiler, const sk_parts *parts, sk_rule content) {
    SK_EACH_PART(part, parts) {
        json_object *pattern = part->schema->values[SK_PATTERN];
        if (pattern)
            content =
                narrow(compiler, content, sk_compile_pattern(compiler, sk_json_bytes(pattern)),
                       part->schema, SK_PATTERN);
    }
    return content;
}

/* A format is an annotation by the standard, so a pattern that contradicts it prevails. */
static sk_rule apply_formats(sk_compiler *compiler, const sk_parts *parts, sk_rule content) {
    SK_EACH_PART(part, parts) {
        json_object *format = part->schema->values[SK_FORMAT];
        const char *pattern = format ? sk_format_pattern(json_object_get_string(format)) : NULL;
        if (!pattern)
            continue;
        sk_rule formatted = sk_compile_pattern(compiler, (sk_bytes){pattern, strlen(pattern)});
        formatted = narrow(compiler, content, formatted, part->schema, SK_FORMAT);
        if (formatted != SK_NOTHING)
            content = formatted;
    }
    return content;
}

/* These keywords can cost so much that a few dozen tools would use up the limits. A lenient
 * compiler keeps half of those for all else. */
static bool must_economize(const sk_compiler *compiler) {
    const sk_builder *builder = compiler->builder;
    return compiler->source->lenient &&
           (builder->steps > SK_MAX_BUILD_STEPS / 2 || sk_next_rule(builder) > SK_MAX_RULES / 2);
}

static sk_rule compile_content(sk_compiler *compiler, const sk_parts *parts, sk_text_form form,
                               uint32_t least) {
    sk_builder *builder = compiler->builder;
    if (must_economize(compiler))
        return form.within;
    sk_rule content = apply_patterns(compiler, parts, form.within);
    if (!form.ignores_format)
        content = apply_formats(compiler, parts, content);
    if (sk_shortest(builder, content) >= least)
        return content;
    return narrow(compiler, content, sk_build_any_text(builder, least),
                  sk_first_with(parts, SK_KEYWORD_BIT(SK_MIN_LENGTH))->schema, SK_MIN_LENGTH);
}

sk_rule sk_compile_string(sk_compiler *compiler, const sk_parts *parts, sk_text_form form) {
    sk_builder *builder = compiler->builder;
    sk_counts length = sk_counts_of(parts, SK_MIN_LENGTH, SK_MAX_LENGTH);
    sk_rule content = compile_content(compiler, parts, form, length.least);
    sk_rule string = sk_build_string(builder, content, length.most, form.in_json);
    sk_rule quote = form.in_json ? sk_build_literal(builder, "\"") : SK_EMPTY;
    return SK_SEQUENCE(builder, quote, string, quote);
}
