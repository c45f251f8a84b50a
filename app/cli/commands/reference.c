#include "cli/reference.h"

typedef struct reference_settings {
    const char *format;
} reference_settings;

static const cli_flag reference_flags[] = {
    {"--format", "NAME", "man, or the shell to complete for: bash, zsh or fish",
     CLI_FIELD(reference_settings, format), .preset = "man", .choices = "man|bash|zsh|fish"},
    {0},
};

static saker_status print_reference(const cli_call *call, saker_error *error) {
    const char *format = ((const reference_settings *)call->settings)->format;
    if (call->json)
        return cli_wrong_call(error, "reference has no --json form");
    if (strcmp(format, "bash") == 0)
        cli_print_bash_completion();
    else if (strcmp(format, "zsh") == 0)
        cli_print_zsh_completion();
    else if (strcmp(format, "fish") == 0)
        cli_print_fish_completion();
    else
        cli_print_manual();
    return SAKER_OK;
}

const cli_command cli_reference_command = {
    .name = "reference",
    .summary = "print the manual page, or completions for a shell",
    .details = "Prints what an installation puts where man and the shells look for it.\n",
    .examples = "  saker reference | man -l -\n"
                "  eval \"$(saker reference --format bash)\"\n",
    .tables = {reference_flags},
    .settings_size = sizeof(reference_settings),
    .run = print_reference,
};
