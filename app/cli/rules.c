#include "cli/rules.h"

#include <stdlib.h>

static saker_status read_file(const char *path, cli_text *text, saker_error *error) {
    CLI_TRY(cli_read_text(path, text, error));
    return cli_clean_text(text, cli_input_name(path), error);
}

/* Cuts off the first line of `*rest`, and returns it without the blanks round it. */
static char *take_line(char **rest) {
    char *start = *rest + strspn(*rest, " \t"), *end = start + strcspn(start, "\n");
    *rest = end + (*end == '\n');
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return start;
}

static saker_status read_ban_file(cli_rules *rules, const char *path, saker_error *error) {
    CLI_TRY(read_file(path, &rules->ban_text, error));
    char *rest = rules->ban_text.data;
    for (size_t line = 1; *rest; line++) {
        const char *phrase = take_line(&rest);
        if (strlen(phrase) > SAKER_MAX_PHRASE_BYTES)
            return cli_fail(error, SAKER_ERROR_LIMIT,
                            "%s: line %zu is longer than the limit of %d bytes for a phrase",
                            cli_input_name(path), line, SAKER_MAX_PHRASE_BYTES);
        if (*phrase && rules->phrases.count == SAKER_MAX_BANNED_PHRASES)
            return cli_fail(error, SAKER_ERROR_LIMIT, "%s: more phrases than the limit of %d",
                            cli_input_name(path), SAKER_MAX_BANNED_PHRASES);
        if (*phrase)
            CLI_TRY(cli_list_add(&rules->phrases, phrase, error));
    }
    return SAKER_OK;
}

saker_status cli_rules_read(cli_rules *rules, const cli_rule_settings *settings,
                            saker_error *error) {
    rules->settings = settings;
    for (size_t i = 0; i < settings->ban.count; i++)
        CLI_TRY(cli_list_add(&rules->phrases, settings->ban.items[i], error));
    if (settings->ban_file)
        CLI_TRY(read_ban_file(rules, settings->ban_file, error));
    if (settings->schema_file)
        CLI_TRY(read_file(settings->schema_file, &rules->schema, error));
    return SAKER_OK;
}

static void forget_reply(cli_rules *rules) {
    saker_reply_format_free(rules->format);
    rules->format = NULL;
    for (size_t i = 0; i < CLI_RECENT_REPLIES; i++)
        saker_prompt_clear(&rules->replies[i]);
}

void cli_rules_free(cli_rules *rules) {
    forget_reply(rules);
    free(rules->phrases.items);
    free(rules->ban_text.data);
    free(rules->schema.data);
}

static void add_recent(cli_rules *rules, const saker_prompt *text,
                       saker_generate_options *options) {
    rules->recent[options->recent_reply_count++] = (saker_token_span){text->tokens, text->count};
    options->recent_replies = rules->recent;
}

/* The replies are encoded from the messages, so a restored conversation goes on the same way. */
static saker_status add_recent_replies(cli_rules *rules, const saker_tokenizer *tokenizer,
                                       const cli_object *chat, saker_generate_options *options,
                                       saker_error *error) {
    json_object *messages = json_object_object_get(chat->json, "messages");
    for (size_t i = json_object_array_length(messages);
         i > 0 && options->recent_reply_count < CLI_RECENT_REPLIES; i--) {
        json_object *message = json_object_array_get_idx(messages, i - 1);
        const char *role = json_object_get_string(json_object_object_get(message, "role"));
        json_object *content = json_object_object_get(message, "content");
        if (!role || strcmp(role, "assistant") != 0 || !json_object_get_string_len(content))
            continue;
        saker_prompt *reply = &rules->replies[options->recent_reply_count];
        CLI_TRY(saker_encode(tokenizer, json_object_get_string(content),
                             (size_t)json_object_get_string_len(content), SAKER_ENCODE_PLAIN, reply,
                             error));
        add_recent(rules, reply, options);
    }
    return SAKER_OK;
}

static saker_status add_format(cli_rules *rules, const saker_tokenizer *tokenizer,
                               const saker_prompt *prompt, bool raw,
                               saker_generate_options *options, saker_error *error) {
    const cli_rule_settings *settings = rules->settings;
    saker_reply_options format = {.size = sizeof format,
                                  .schema = rules->schema.data,
                                  .schema_length = rules->schema.length,
                                  .ban_tools = settings->ban_tools,
                                  .raw = raw};
    saker_status status =
        saker_reply_format_create(tokenizer, prompt, &format, options, &rules->format, error);
    if (status == SAKER_OK || !settings->schema_file)
        return status;
    /* The fault is in the file, not in the call. */
    return cli_fail(error, status == SAKER_ERROR_ARGUMENT ? SAKER_ERROR_FORMAT : status, "%s: %s",
                    cli_input_name(settings->schema_file), error->message);
}

saker_status cli_rules_apply(cli_rules *rules, const saker_tokenizer *tokenizer,
                             const saker_prompt *prompt, const cli_object *chat,
                             saker_generate_options *options, saker_error *error) {
    const cli_rule_settings *settings = rules->settings;
    forget_reply(rules);
    options->banned_phrases = rules->phrases.items;
    options->banned_phrase_count = rules->phrases.count;
    options->no_repeat = settings->no_repeat;
    if (settings->no_repeat && chat)
        CLI_TRY(add_recent_replies(rules, tokenizer, chat, options, error));
    else if (settings->no_repeat)
        add_recent(rules, prompt, options);
    if (settings->schema_file || settings->ban_tools)
        CLI_TRY(add_format(rules, tokenizer, prompt, !chat, options, error));
    return SAKER_OK;
}
