/* The saker program: picks the command, and turns its outcome into a last line and an exit code. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/output.h"

enum { EXIT_FAILED = 1, EXIT_WRONG_CALL = 2, NAME_WIDTH = 15 };

const cli_command *const cli_commands[] = {
    &cli_run_command,           &cli_chat_command,     &cli_serve_command,     &cli_decide_command,
    &cli_fit_decisions_command, &cli_fit_skip_command, &cli_tokenize_command,  &cli_eval_command,
    &cli_bench_command,         &cli_pull_command,     &cli_list_command,      &cli_rm_command,
    &cli_info_command,          &cli_pack_command,     &cli_reference_command, NULL,
};

static void print_help(void) {
    puts("Saker runs open language models on this machine.\n\n"
         "Usage: saker COMMAND [flags]\n\n"
         "Commands:");
    for (const cli_command *const *command = cli_commands; *command; command++)
        printf("  %-*s%s\n", NAME_WIDTH, (*command)->name, (*command)->summary);
    puts("\nExamples:\n"
         "  saker chat\n"
         "  saker run --prompt 'Why is the sky blue?'\n"
         "  saker run --model HuggingFaceTB/SmolLM2-360M-Instruct --quantize < prompt.txt\n\n"
         "'saker COMMAND --help' lists a command's flags; 'saker --version' gives the version.");
}

/* "fit decisions" is the subcommand "decisions" of the group "fit". NULL if it is not in `group`.
 */
static const char *subcommand_of(const cli_command *command, const char *group) {
    size_t length = strlen(group);
    bool is_in = strncmp(command->name, group, length) == 0 && command->name[length] == ' ';
    return is_in ? command->name + length + 1 : NULL;
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static saker_status run_subcommand(const char *group, char *const *arguments, saker_error *error) {
    const char *word = arguments[0] ? arguments[0] : "", *first = NULL;
    for (const cli_command *const *command = cli_commands; *command; command++) {
        const char *name = subcommand_of(*command, group);
        if (name && strcmp(name, word) == 0)
            return cli_command_execute(*command, arguments + 1, error);
        first = first ? first : name;
    }
    if (!asks_for_help(word))
        return cli_wrong_call(error,
                              "'%s' needs a subcommand, as in 'saker %s %s'; see 'saker %s --help'",
                              group, group, first, group);
    printf("Usage: saker %s SUBCOMMAND [flags]\n\nSubcommands:\n", group);
    for (const cli_command *const *command = cli_commands; *command; command++)
        if (subcommand_of(*command, group))
            printf("  %-*s%s\n", NAME_WIDTH, subcommand_of(*command, group), (*command)->summary);
    printf("\n'saker %s SUBCOMMAND --help' lists its flags.\n", group);
    return SAKER_OK;
}

static saker_status run_command(const char *name, char *const *arguments, saker_error *error) {
    cli_guess guess = {.word = name, .length = strlen(name)};
    for (const cli_command *const *command = cli_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return cli_command_execute(*command, arguments, error);
        if (subcommand_of(*command, name))
            return run_subcommand(name, arguments, error);
        cli_guess_consider(&guess, (*command)->name);
    }
    cli_guess_consider(&guess, "--help");
    cli_guess_consider(&guess, "--version");
    if (guess.best)
        return cli_wrong_call(error, "unknown command '%s'; did you mean '%s'?", name, guess.best);
    return cli_wrong_call(error, "unknown command '%s'; see 'saker --help'", name);
}

static saker_status dispatch(char *const *arguments, saker_error *error) {
    const char *first = arguments[0];
    if (!first) {
        print_help();
        return cli_wrong_call(error, "no command given");
    }
    if (strcmp(first, "--version") == 0) {
        printf("saker %s\n", saker_version());
        return SAKER_OK;
    }
    if (!asks_for_help(first))
        return run_command(first, arguments + 1, error);
    if (arguments[1] && arguments[2] && arguments[2][0] != '-')
        return run_command(arguments[1], (char *[]){arguments[2], "--help", NULL}, error);
    if (arguments[1])
        return run_command(arguments[1], (char *[]){"--help", NULL}, error);
    print_help();
    return SAKER_OK;
}

/* A file opened later must not take the place of a closed stream. Writes to these still fail. */
static void fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return;
}

int main(int argc, char **argv) {
    fill_closed_streams();
    setvbuf(stderr, NULL, _IOLBF, 0);
    cli_catch_signals();

    saker_error error = {0}, flush_error = {0};
    saker_status status = dispatch(argv + (argc > 0), &error);
    saker_status flushed = cli_flush(status == SAKER_OK ? &error : &flush_error);
    if (status == SAKER_OK && flushed == SAKER_OK)
        return 0;
    cli_note("saker: %s", cli_interrupted(NULL) ? "interrupted" : error.message);
    cli_pass_on_signal();
    return status == SAKER_ERROR_ARGUMENT ? EXIT_WRONG_CALL : EXIT_FAILED;
}
