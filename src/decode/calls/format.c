/* The public reply format: a layout for the parser, and what makes generation keep to it. */
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/number.h"
#include "decode/calls/reply_grammar.h"
#include "decode/grammar/builder.h"
#include "text/text.h"
#include "text/tokenizer/control.h"
#include "text/tokenizer/pipeline.h"

struct saker_reply_format {
    const sk_tokenizer *tokenizer;
    sk_reply_layout layout;
    saker_grammar *grammar; /* NULL if any text will do */
    sk_token_list spelled_tokens, banned_tokens;
    const char **phrases; /* [phrase_count]; ours are static or in the arena */
    size_t phrase_count, phrase_capacity;
    sk_arena arena;
};

static saker_status add_tokens(sk_token_list *list, const saker_token *tokens, size_t count,
                               saker_error *error) {
    if (count && !tokens)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "a list of %zu tokens is NULL", count);
    for (size_t i = 0; i < count; i++)
        SK_TRY(sk_token_list_add(list, tokens[i], error));
    return SAKER_OK;
}

static saker_status add_phrase(saker_reply_format *format, const char *phrase, saker_error *error) {
    if (!SK_RESERVE(format->phrases, format->phrase_capacity, format->phrase_count + 1))
        return sk_fail_memory(error);
    format->phrases[format->phrase_count++] = phrase;
    return SAKER_OK;
}

static saker_status copy_lists(saker_reply_format *format, const saker_generate_options *from,
                               saker_error *error) {
    if (from->banned_phrase_count && !from->banned_phrases)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the list of banned phrases is NULL");
    for (size_t i = 0; i < from->banned_phrase_count; i++)
        SK_TRY(add_phrase(format, from->banned_phrases[i], error));
    SK_TRY(
        add_tokens(&format->banned_tokens, from->banned_tokens, from->banned_token_count, error));
    return add_tokens(&format->spelled_tokens, from->spelled_tokens, from->spelled_token_count,
                      error);
}

/* Adds the control tokens that a piece of syntax, which may be NULL, is written with. */
static saker_status add_control_tokens(const saker_reply_format *format, const char *piece,
                                       sk_token_list *list, saker_error *error) {
    if (!piece)
        return SAKER_OK;
    size_t kept = list->count;
    sk_encode_input input = {.text = {piece, strlen(piece)}};
    SK_TRY(sk_tokenizer_encode(format->tokenizer, &input, list, error));
    for (size_t i = kept; i < list->count; i++)
        if (sk_is_control_token(&format->tokenizer->image, list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept;
    return SAKER_OK;
}

static saker_status spell_markers(saker_reply_format *format, saker_error *error) {
    sk_token_list *spelled = &format->spelled_tokens;
    if (format->layout.reasoning != SK_REASONING_NONE)
        SK_TRY(add_control_tokens(format, SK_THINK_START SK_THINK_END, spelled, error));
    if (!format->layout.may_call)
        return SAKER_OK;
    const sk_call_syntax *syntax = format->layout.syntax;
    const char *pieces[] = {
        syntax->openings[0].trigger, syntax->openings[0].before_name, syntax->before_key,
        syntax->after_key,           syntax->value_ends[0],           syntax->quote_start,
        syntax->quote_end,           syntax->arguments_end,           syntax->closing};
    for (size_t i = 0; i < SK_COUNT(pieces); i++)
        SK_TRY(add_control_tokens(format, pieces[i], spelled, error));
    return SAKER_OK;
}

/* A model that is denied a marker's token tends to spell it out, so the phrase is banned too. */
static saker_status ban_marker(saker_reply_format *format, const char *marker, saker_error *error) {
    SK_TRY(add_control_tokens(format, marker, &format->banned_tokens, error));
    return add_phrase(format, marker, error);
}

/* Where a call opens as any JSON might, only the tools' names tell the two apart. The phrase
 * leaves out the opening brace, since other members may come first. */
static saker_status ban_names(saker_reply_format *format, saker_error *error) {
    const sk_tools *tools = &format->layout.tools;
    const sk_call_opening *opening = &format->layout.syntax->openings[0];
    for (size_t i = 0; i < tools->count; i++) {
        sk_buffer text = {0};
        sk_buffer_printf(&text, "%s%s%s\"", opening->trigger + 1, opening->before_name,
                         tools->items[i].name);
        const char *phrase =
            text.failed ? NULL : sk_arena_copy(&format->arena, text.data, text.size);
        sk_buffer_free(&text);
        SK_TRY(phrase ? add_phrase(format, phrase, error) : sk_fail_memory(error));
    }
    return SAKER_OK;
}

static saker_status ban_calls(saker_reply_format *format, saker_error *error) {
    const sk_call_syntax *syntax = format->layout.syntax;
    SK_TRY(add_control_tokens(format, syntax->lead_token, &format->banned_tokens, error));
    if (syntax->stands_alone)
        return ban_names(format, error);
    for (size_t i = 0; i < SK_MAX_OPENINGS && syntax->openings[i].trigger; i++)
        SK_TRY(ban_marker(format, syntax->openings[i].trigger, error));
    return SAKER_OK;
}

static saker_status add_bans(saker_reply_format *format, const saker_reply_options *options,
                             saker_error *error) {
    if (options->ban_tools) {
        SK_TRY(ban_marker(format, SK_THINK_START, error));
        SK_TRY(ban_marker(format, "<tool_call>", error));
    }
    bool is_forbidden = options->ban_tools || format->layout.tools.count;
    return is_forbidden && format->layout.syntax ? ban_calls(format, error) : SAKER_OK;
}

static saker_status enforce(saker_reply_format *format, const saker_tokenizer *tokenizer,
                            const saker_reply_options *options, saker_generate_options *generation,
                            saker_error *error) {
    saker_generate_options ours;
    SK_TRY(sk_options_read(&ours, sizeof ours, generation, error));
    if (generation->size < offsetof(saker_generate_options, logprobs))
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "the generation options are too old to hold a grammar");
    SK_TRY(copy_lists(format, &ours, error));
    SK_TRY(spell_markers(format, error));
    if (!options->schema && !format->layout.may_call) {
        SK_TRY(add_bans(format, options, error));
    } else if (ours.grammar) {
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a grammar of the caller's cannot be joined with tools or a schema");
    } else {
        sk_bytes schema = {options->schema, options->schema_length};
        SK_TRY(sk_reply_grammar(tokenizer, &format->layout, schema, &format->grammar, error));
        generation->grammar = format->layout.tools.grammar = format->grammar;
        format->layout.tools.try_rule = sk_grammar_try_rule;
    }
    generation->banned_phrases = format->phrases;
    generation->banned_phrase_count = format->phrase_count;
    generation->banned_tokens = format->banned_tokens.items;
    generation->banned_token_count = format->banned_tokens.count;
    generation->spelled_tokens = format->spelled_tokens.items;
    generation->spelled_token_count = format->spelled_tokens.count;
    return SAKER_OK;
}

saker_status saker_reply_format_create(const saker_tokenizer *tokenizer, const saker_prompt *prompt,
                                       const saker_reply_options *options,
                                       saker_generate_options *generation,
                                       saker_reply_format **format, saker_error *error) {
    *format = NULL;
    saker_reply_options chosen;
    SK_TRY(sk_options_read(&chosen, sizeof chosen, options, error));
    saker_reply_format *made = calloc(1, sizeof *made);
    if (!made)
        return sk_fail_memory(error);
    made->tokenizer = sk_text_tokenizer(tokenizer);
    saker_status status = sk_reply_layout_read(tokenizer, prompt, &chosen, &made->layout, error);
    if (status == SAKER_OK && generation)
        status = enforce(made, tokenizer, &chosen, generation, error);
    if (status == SAKER_OK)
        *format = made;
    else
        saker_reply_format_free(made);
    return status;
}

void saker_reply_format_free(saker_reply_format *format) {
    if (!format)
        return;
    saker_grammar_free(format->grammar);
    sk_tools_free(&format->layout.tools);
    free(format->spelled_tokens.items);
    free(format->banned_tokens.items);
    free((void *)format->phrases);
    sk_arena_free(&format->arena);
    free(format);
}

saker_status saker_reply_parser_create(const saker_reply_format *format, saker_reply_fn *on_event,
                                       void *user, saker_reply_parser **parser,
                                       saker_error *error) {
    return sk_reply_parser_create(&format->layout, on_event, user, parser, error);
}
