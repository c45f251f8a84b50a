#include <stdio.h>
#include <stdlib.h>

#include "cli/editor.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/resume.h"

#define BLOCK_MARK "\"\"\""

#define KEYS                                                                                       \
    "  /clear    start a new conversation\n"                                                       \
    "  /exit     leave; so does Ctrl-D\n"                                                          \
    "  /help     show this list\n"                                                                 \
    "  Ctrl-C    stop the reply, or drop what is typed\n"                                          \
    "For several lines, paste them, end a line with \\, or put them between two\n"                 \
    "lines of " BLOCK_MARK ".\n"

typedef struct chat_settings {
    cli_session_settings session; /* first, where its own flags expect it */
    const char *resume;
} chat_settings;

static const cli_flag chat_flags[] = {
    {"--resume", "FILE", "go on with the conversation in this file, and save each turn there",
     CLI_FIELD(chat_settings, resume)},
    {0},
};

typedef struct chat {
    cli_session session;
    cli_resume resume;
    cli_editor *editor;
    cli_text line, message;
    bool ended;
    saker_error failure; /* of the latest turn that failed */
} chat;

static saker_status add_to_message(chat *c, const char *text, size_t length, saker_error *error) {
    return cli_text_append(&c->message, text, length, "the message", error);
}

/* Reads lines until they make a message. It is empty if they were discarded. */
static saker_status read_message(chat *c, saker_error *error) {
    c->message.length = 0;
    bool in_block = false;
    for (size_t lines = 0;;) {
        cli_line_end end;
        bool first = !lines && !in_block;
        CLI_TRY(cli_editor_read(c->editor, first ? "> " : ". ", &c->line, &end, error));
        c->ended = end == CLI_LINE_END_OF_INPUT;
        if (end == CLI_LINE_DISCARDED)
            c->message.length = 0;
        if (end != CLI_LINE_READ)
            return SAKER_OK;
        if ((first || in_block) && strcmp(c->line.data, BLOCK_MARK) == 0) {
            if (in_block)
                return SAKER_OK;
            in_block = true;
            continue;
        }
        size_t length = c->line.length;
        bool continued = !in_block && length && c->line.data[length - 1] == '\\';
        if (lines++)
            CLI_TRY(add_to_message(c, "\n", 1, error));
        CLI_TRY(add_to_message(c, c->line.data, length - continued, error));
        if (!in_block && !continued)
            return SAKER_OK;
    }
}

static bool is_blank(const char *text) {
    return text[strspn(text, " \t\n")] == '\0';
}

/* Only a lone word is a command, so that a message may start with a path. */
static bool is_command(const char *text) {
    return text[0] == '/' && is_blank(text + 1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz?"));
}

static saker_status clear(chat *c, saker_error *error) {
    cli_session_clear(&c->session);
    if (c->resume.path) /* the old conversation's state must leave the disk too */
        CLI_TRY(saker_sequence_rewind(c->session.sequence, 0, NULL, error));
    CLI_TRY(cli_resume_save(&c->resume, &c->session, error));
    cli_note("The conversation is cleared.");
    return SAKER_OK;
}

static saker_status obey(chat *c, char *text, saker_error *error) {
    text[strcspn(text, " \t\n")] = '\0';
    if (strcmp(text, "/exit") == 0 || strcmp(text, "/quit") == 0) {
        c->ended = true;
    } else if (strcmp(text, "/clear") == 0) {
        return clear(c, error);
    } else if (strcmp(text, "/help") == 0 || strcmp(text, "/?") == 0) {
        fputs(KEYS, stderr);
    } else {
        cli_note("There is no command %s; /help lists them.", text);
    }
    return SAKER_OK;
}

static saker_status answer(chat *c, const char *text, saker_error *error) {
    saker_status status = cli_session_answer(&c->session, text, error);
    if (status == SAKER_ERROR_IO || status == SAKER_ERROR_MEMORY)
        return status;
    if (status != SAKER_OK) {
        cli_note("error: %s; the message is forgotten", error->message);
        c->failure = *error;
        c->failure.status = status;
    }
    cli_take_ctrl_c();
    CLI_TRY(cli_resume_save(&c->resume, &c->session, error));
    if (cli_editor_is_interactive(c->editor))
        fputc('\n', stderr);
    return SAKER_OK;
}

static saker_status converse(chat *c, saker_error *error) {
    CLI_TRY(cli_resume_restore(&c->resume, &c->session, error));
    CLI_TRY(cli_editor_create(&c->editor, error));
    if (cli_editor_is_interactive(c->editor))
        fputs("Ctrl-C stops a reply, Ctrl-D leaves, and /help says more.\n\n", stderr);
    if (c->session.settings->prompt)
        CLI_TRY(answer(c, c->session.settings->prompt, error));
    while (!c->ended) {
        CLI_TRY(read_message(c, error));
        char *text = c->message.data;
        if (c->message.length && !is_blank(text))
            CLI_TRY(is_command(text) ? obey(c, text, error) : answer(c, text, error));
    }
    /* A person has seen the failure, but a script goes by the exit status. */
    *error = c->failure;
    return cli_editor_is_interactive(c->editor) ? SAKER_OK : c->failure.status;
}

static saker_status run_chat(const cli_call *call, saker_error *error) {
    CLI_TRY(cli_session_check(call, error));
    chat c = {0};
    chat_settings *settings = call->settings;
    saker_status status = cli_resume_open(&c.resume, settings->resume, &settings->session, error);
    if (status == SAKER_OK)
        status = cli_session_open(&c.session, call, error);
    if (status == SAKER_OK)
        status = converse(&c, error);
    free(c.message.data);
    free(c.line.data);
    cli_editor_free(c.editor);
    cli_session_close(&c.session);
    cli_resume_close(&c.resume);
    return status;
}

const cli_command cli_chat_command = {
    .name = "chat",
    .summary = "hold a conversation",
    .details = "Holds a conversation, in which a turn computes only its new tokens. Piped input\n"
               "is a message a line, and --json prints an object a reply.\n\n" KEYS,
    .examples = "  saker chat\n"
                "  saker chat --system 'Answer like a pirate.' --temp 0.7 --max-tokens 1000\n"
                "  saker chat --resume falcons.json\n"
                "  printf 'Name a falcon.\\nAnd another?\\n' | saker chat --json\n",
    .uses = CLI_USES_ALL,
    .tables = {cli_session_flags, cli_speculation_flags, chat_flags},
    .settings_size = sizeof(chat_settings),
    .run = run_chat,
};
