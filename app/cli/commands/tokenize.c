#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/model.h"
#include "cli/object.h"
#include "cli/output.h"

typedef struct tokenize_settings {
    const char *chat;
} tokenize_settings;

static const cli_flag flags[] = {
    {"--chat", "FILE",
     "render a JSON object of messages, and optionally tools and chat_template_kwargs; - is "
     "standard input",
     CLI_FIELD(tokenize_settings, chat)},
    {0},
};

static saker_status read_input(const char *chat, cli_text *text, saker_error *error) {
    if (chat) {
        CLI_TRY(cli_read_text(chat, text, error));
        return cli_clean_text(text, cli_input_name(chat), error);
    }
    if (isatty(STDIN_FILENO))
        cli_note("Type the text, then Ctrl-D.");
    CLI_TRY(cli_read_text("-", text, error));
    if (cli_has_bom(text))
        cli_note("note: the text starts with a byte order mark, which is tokenized too");
    return SAKER_OK;
}

static saker_status load_tokenizer(const cli_call *call, saker_tokenizer **tokenizer,
                                   saker_error *error) {
    char *path = NULL;
    if (cli_named_model(call) || !call->tokenizer_file)
        CLI_TRY(cli_locate_model(cli_model_name(call), HUB_TOKENIZER, false, &path, error));
    saker_tokenizer_options options = {.size = sizeof options,
                                       .tokenizer_file = call->tokenizer_file,
                                       .template_file = call->template_file};
    saker_status status = saker_tokenizer_load(path, &options, tokenizer, error);
    free(path);
    return status;
}

static saker_status encode(const saker_tokenizer *tokenizer, const char *chat, const cli_text *text,
                           saker_prompt *prompt, saker_error *error) {
    if (!chat)
        return saker_encode(tokenizer, text->data, text->length, 0, prompt, error);
    saker_status status = saker_encode_chat(tokenizer, text->data, text->length, prompt, error);
    if (status == SAKER_OK)
        return SAKER_OK;
    /* What the library takes for a wrong argument is here a fault in a file. */
    return cli_fail(error, status == SAKER_ERROR_ARGUMENT ? SAKER_ERROR_FORMAT : status, "%s: %s",
                    cli_input_name(chat), error->message);
}

static saker_status print_json(const saker_tokenizer *tokenizer, const saker_prompt *prompt,
                               saker_error *error) {
    char *decoded;
    size_t length;
    CLI_TRY(saker_decode(tokenizer, prompt->tokens, prompt->count, 0, &decoded, &length, error));
    cli_object result = {0};
    cli_add_tokens(&result, "ids", prompt->tokens, prompt->count);
    cli_add_bytes(&result, "text", prompt->text, prompt->length);
    cli_add_bytes(&result, "decoded", decoded, length);
    saker_free(decoded);
    return cli_print_object(&result, true, error);
}

static void print_ids(const saker_prompt *prompt) {
    for (size_t i = 0; i < prompt->count; i++)
        printf(i ? " %d" : "%d", prompt->tokens[i]);
    putchar('\n');
}

static saker_status tokenize(const cli_call *call, saker_error *error) {
    const tokenize_settings *settings = call->settings;
    cli_text text = {0};
    saker_tokenizer *tokenizer = NULL;
    saker_prompt prompt = {0};
    saker_status status = read_input(settings->chat, &text, error);
    if (status == SAKER_OK)
        status = load_tokenizer(call, &tokenizer, error);
    if (status == SAKER_OK)
        status = encode(tokenizer, settings->chat, &text, &prompt, error);
    if (status == SAKER_OK && call->json)
        status = print_json(tokenizer, &prompt, error);
    else if (status == SAKER_OK)
        print_ids(&prompt);
    saker_prompt_clear(&prompt);
    saker_tokenizer_free(tokenizer);
    free(text.data);
    return status;
}

const cli_command cli_tokenize_command = {
    .name = "tokenize",
    .summary = "print the token ids of a text or a conversation",
    .details = "Prints the ids of standard input, exactly as it is: control tokens in it are\n"
               "parsed, and none is added. Needs no weights.\n",
    .examples = "  printf 'Hello, world' | saker tokenize\n"
                "  saker tokenize --tokenizer tokenizer.json < notes.txt | wc -w\n"
                "  saker tokenize --chat conversation.json --json\n",
    .uses = CLI_USES_MODEL | CLI_USES_TOKENIZER,
    .tables = {flags},
    .settings_size = sizeof(tokenize_settings),
    .run = tokenize,
};
