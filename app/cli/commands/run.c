#include <stdlib.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/session.h"

#define SAMPLE_QUESTION "Why is the sky blue?"

static saker_status read_prompt(bool raw, cli_text *text, saker_error *error) {
    CLI_TRY(cli_read_piped_text(raw, text, error));
    if (text->length == 0)
        return cli_wrong_call(error,
                              "no prompt: standard input is empty, and --prompt is not given");
    return SAKER_OK;
}

static saker_status answer(const cli_call *call, const char *prompt, saker_error *error) {
    cli_session session;
    saker_status status = cli_session_open(&session, call, error);
    if (status == SAKER_OK)
        status = cli_session_answer(&session, prompt, error);
    cli_session_close(&session);
    return status == SAKER_OK ? cli_check_interrupt(error) : status;
}

static saker_status run(const cli_call *call, saker_error *error) {
    const cli_session_settings *settings = call->settings;
    CLI_TRY(cli_session_check(call, error));
    if (settings->prompt)
        return answer(call, settings->prompt, error);
    if (isatty(STDIN_FILENO)) {
        cli_note("note: no --prompt is given, so the question is: %s", SAMPLE_QUESTION);
        return answer(call, SAMPLE_QUESTION, error);
    }
    cli_text prompt = {0};
    saker_status status = read_prompt(settings->raw, &prompt, error);
    if (status == SAKER_OK)
        status = answer(call, prompt.data, error);
    free(prompt.data);
    return status;
}

const cli_command cli_run_command = {
    .name = "run",
    .summary = "answer one prompt",
    .details = "Answers --prompt, or else standard input. The reply streams to standard output;\n"
               "the model's shape and the rates go to standard error.\n",
    .examples = "  saker run --prompt 'Name three falcons.'\n"
                "  saker run --system 'Summarize in one line.' < notes.txt\n"
                "  saker run --raw --prompt 'Once upon a time' --temp 0.8 --seed 7 --stop .\n"
                "  saker run --prompt 'Describe a falcon.' --ban majestic --ban 'bird of prey'\n"
                "  saker run --prompt 'Invent a falconer.' --json-schema person.json\n"
                "  saker run --ngram --system 'Fix the spelling.' < letter.txt\n",
    .uses = CLI_USES_ALL,
    .tables = {cli_session_flags, cli_speculation_flags},
    .settings_size = sizeof(cli_session_settings),
    .run = run,
};
