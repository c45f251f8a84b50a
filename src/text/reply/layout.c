#include "text/reply/layout.h"

#include <string.h>

#include "text/text.h"
#include "text/tokenizer/pipeline.h"

static saker_token find_token(const sk_tokenizer *tokenizer, const char *spelling) {
    return sk_tokenizer_find(tokenizer, (sk_bytes){spelling, strlen(spelling)});
}

/* Whitespace at the prompt's end is passed over. */
static bool ends_with(const saker_prompt *prompt, const char *marker) {
    size_t end = prompt->length, size = strlen(marker);
    while (end && sk_is_blank(prompt->text[end - 1]))
        end--;
    return end >= size && memcmp(prompt->text + end - size, marker, size) == 0;
}

/* Looks at the prompt's last turn, which a special token starts, for the markers as tokens. */
static sk_reasoning read_last_turn(const sk_tokenizer *tokenizer, const saker_prompt *prompt) {
    saker_token start = find_token(tokenizer, SK_THINK_START);
    saker_token end = find_token(tokenizer, SK_THINK_END);
    for (size_t i = prompt->count; start >= 0 && end >= 0 && i--;) {
        saker_token token = prompt->tokens[i];
        if (token == start || token == end)
            return token == start ? SK_REASONING_OPEN : SK_REASONING_NONE;
        if (sk_image_has(&tokenizer->image, token, SK_TOKEN_SPECIAL))
            break;
    }
    return SK_REASONING_OPTIONAL;
}

static void read_reasoning(const saker_tokenizer *tokenizer, const saker_prompt *prompt,
                           const saker_reply_options *options, sk_reply_layout *layout) {
    bool opens = ends_with(prompt, SK_THINK_START), closes = ends_with(prompt, SK_THINK_END);
    layout->follows_marker = opens || closes;
    layout->reasoning = opens    ? SK_REASONING_OPEN
                        : closes ? SK_REASONING_NONE
                                 : read_last_turn(sk_text_tokenizer(tokenizer), prompt);
    if (layout->reasoning == SK_REASONING_OPTIONAL && (options->raw || options->ban_tools))
        layout->reasoning = SK_REASONING_NONE;
}

static saker_status check_template(const sk_chat_template *chosen, saker_error *error) {
    SK_TRY(sk_chat_template_check(chosen, error));
    const char *problem = !sk_template_reads(chosen->compiled, "tools") ? "ignores them"
                          : !chosen->call_syntax ? "has a call syntax that Saker does not know"
                                                 : NULL;
    if (problem)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "\"tools\" cannot be used, as the model's chat template %s; give another "
                       "with --template",
                       problem);
    return SAKER_OK;
}

static saker_status read_choice(const saker_reply_options *options, sk_reply_layout *layout,
                                saker_error *error) {
    if ((unsigned)options->tool_choice > SAKER_TOOLS_REQUIRED)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "unknown tool_choice %u",
                       (unsigned)options->tool_choice);
    bool is_forbidden = options->tool_choice == SAKER_TOOLS_NONE || options->ban_tools;
    layout->may_call = layout->tools.count && !is_forbidden;
    layout->must_call = options->tool_choice == SAKER_TOOLS_REQUIRED || options->tool_name;
    if (layout->must_call && !layout->may_call)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "\"tool_choice\" requires a call, but %s",
                       is_forbidden ? "calls are banned" : "there are no \"tools\"");
    if (options->tool_name &&
        !(layout->only_tool = sk_tools_find(&layout->tools, options->tool_name)))
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "\"tool_choice\" names \"%.100s\", which is not among the \"tools\"",
                       options->tool_name);
    bool stands_alone = layout->syntax && layout->syntax->stands_alone;
    layout->single_call = options->single_call || layout->only_tool || stands_alone;
    layout->calls_come_first = options->schema || stands_alone;
    return SAKER_OK;
}

saker_status sk_reply_layout_read(const saker_tokenizer *tokenizer, const saker_prompt *prompt,
                                  const saker_reply_options *options, sk_reply_layout *layout,
                                  saker_error *error) {
    sk_bytes list = {options->tools, options->tools ? options->tools_length : 0};
    SK_TRY(sk_tools_read(list, &layout->tools, error));
    const sk_chat_template *chosen = sk_chat_choose(sk_text_chat(tokenizer), layout->tools.count);
    if (layout->tools.count)
        SK_TRY(check_template(chosen, error));
    layout->syntax = chosen->call_syntax;
    if (chosen->has_think_tags || options->raw)
        read_reasoning(tokenizer, prompt, options, layout);
    return read_choice(options, layout, error);
}
