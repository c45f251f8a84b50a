/* The life of a builder and its grammar, and the rules for markers and free text. */
#include "decode/grammar/builder.h"

#include <stdlib.h>
#include <string.h>

#include "decode/grammar/intersect.h"
#include "decode/grammar/matcher.h"
#include "text/text.h"

enum { MAX_INDENT = 64 };

static const sk_tokenizer *tokenizer_of(const sk_builder *builder) {
    return sk_text_tokenizer(builder->grammar->tokenizer);
}

static saker_status start(sk_builder *builder, const saker_tokenizer *tokenizer,
                          saker_error *error) {
    builder->grammar = calloc(1, sizeof *builder->grammar);
    if (!builder->grammar)
        return sk_fail_memory(error);
    builder->grammar->tokenizer = tokenizer;
    sk_build_shape(builder, (sk_rule_shape){.kind = SK_RULE_NOTHING});
    sk_build_shape(builder, (sk_rule_shape){.kind = SK_RULE_EMPTY});
    if (sk_builder_failed(builder))
        return sk_fail_memory(error);
    return sk_tokenizer_index(tokenizer_of(builder), &builder->grammar->index, error);
}

saker_status sk_builder_create(const saker_tokenizer *tokenizer, sk_builder **builder,
                               saker_error *error) {
    *builder = NULL;
    if (!tokenizer)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a grammar needs a tokenizer");
    sk_builder *created = calloc(1, sizeof *created);
    saker_status status = created ? start(created, tokenizer, error) : sk_fail_memory(error);
    if (status == SAKER_OK)
        *builder = created;
    else
        sk_builder_free(created);
    return status;
}

saker_status sk_builder_status(const sk_builder *builder, saker_error *error) {
    if (sk_builder_failed(builder) && error)
        *error = builder->error;
    return builder->error.status;
}

saker_status sk_builder_finish(sk_builder *builder, sk_rule root, saker_grammar **grammar,
                               saker_error *error) {
    *grammar = NULL;
    sk_settle(builder, 0);
    if (builder->grammar->needs[root].depth > SK_MAX_VALUE_DEPTH)
        sk_builder_fail(builder, SAKER_ERROR_ARGUMENT, "the grammar allows no text");
    saker_status status = sk_builder_status(builder, error);
    if (status == SAKER_OK) {
        builder->grammar->root = root;
        *grammar = builder->grammar;
        builder->grammar = NULL;
    }
    sk_builder_free(builder);
    return status;
}

void sk_builder_free(sk_builder *builder) {
    if (!builder)
        return;
    saker_grammar_free(builder->grammar);
    free(builder->category_runs);
    free(builder);
}

void saker_grammar_free(saker_grammar *grammar) {
    if (!grammar)
        return;
    sk_table_free(&grammar->shapes);
    sk_table_free(&grammar->texts);
    sk_table_free(&grammar->set_ranges);
    sk_arena_free(&grammar->arena);
    free(grammar->needs);
    free(grammar->sets);
    free(grammar);
}

const saker_tokenizer *sk_grammar_tokenizer(const saker_grammar *grammar) {
    return grammar->tokenizer;
}

sk_rule sk_build_token(sk_builder *builder, saker_token token) {
    if (!sk_tokenizer_is_control(tokenizer_of(builder), token))
        sk_builder_fail(builder, SAKER_ERROR_ARGUMENT, "token %d is not a control token", token);
    return sk_build_shape(builder,
                          (sk_rule_shape){.kind = SK_RULE_TOKEN, .first = (uint32_t)token});
}

/* The longest control token that `text` starts with, or -1. */
static saker_token leading_control_token(const sk_tokenizer *tokenizer, const char *text,
                                         size_t *size) {
    for (*size = strlen(text); *size > 0; --*size) {
        saker_token token = sk_tokenizer_find(tokenizer, (sk_bytes){text, *size});
        if (sk_tokenizer_is_control(tokenizer, token))
            return token;
    }
    return -1;
}

sk_rule sk_build_marker(sk_builder *builder, const char *text) {
    for (size_t plain = 0, size; text[plain]; plain++) {
        saker_token token = leading_control_token(tokenizer_of(builder), text + plain, &size);
        if (token >= 0)
            return SK_SEQUENCE(builder, sk_build_bytes(builder, (sk_bytes){text, plain}),
                               sk_build_token(builder, token),
                               sk_build_marker(builder, text + plain + size));
    }
    return sk_build_literal(builder, text);
}

sk_rule sk_build_space(sk_builder *builder) {
    sk_rule spaces = sk_build_repeat(builder, sk_build_range(builder, ' ', ' '), 1, MAX_INDENT);
    sk_rule tabs = sk_build_repeat(builder, sk_build_range(builder, '\t', '\t'), 1, MAX_INDENT / 4);
    sk_rule line = SK_SEQUENCE(builder, sk_build_literal(builder, "\n"),
                               SK_CHOICE(builder, SK_EMPTY, spaces, tabs));
    return SK_CHOICE(builder, SK_EMPTY, sk_build_literal(builder, " "), line);
}

/* The texts that end with one of the markers. */
static sk_rule build_ending_with(sk_builder *builder, const char *const *markers, size_t count) {
    sk_rule any_marker = SK_NOTHING;
    for (size_t i = 0; i < count; i++) {
        sk_rule marker = sk_build_characters(builder, (sk_bytes){markers[i], strlen(markers[i])});
        any_marker = SK_CHOICE(builder, marker, any_marker);
    }
    return SK_SEQUENCE(builder, sk_build_any_text(builder, 0), any_marker);
}

sk_rule sk_build_text_without(sk_builder *builder, const char *const *markers, size_t count) {
    sk_rule any = sk_build_any_text(builder, 0);
    return sk_build_difference(
        builder, any, SK_SEQUENCE(builder, build_ending_with(builder, markers, count), any));
}

sk_rule sk_build_text_through(sk_builder *builder, const char *marker) {
    sk_rule ending = build_ending_with(builder, &marker, 1);
    sk_rule spelled_out = sk_build_difference(
        builder, ending, SK_SEQUENCE(builder, ending, sk_build_any_text(builder, 1)));
    sk_rule as_written = sk_build_marker(builder, marker);
    if (as_written == sk_build_literal(builder, marker))
        return spelled_out;
    return SK_CHOICE(builder, spelled_out,
                     SK_SEQUENCE(builder, sk_build_text_without(builder, &marker, 1), as_written));
}
