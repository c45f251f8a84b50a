#include <stdio.h>

#include "cli/reference.h"

/* Prints text so that roff takes none of it for markup, also at the start of a line. */
static void print_text(const char *text) {
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        switch (*at) {
        case '\\': fputs("\\e", stdout); break;
        case '-': fputs("\\-", stdout); break;
        case '\'': fputs("\\(aq", stdout); break;
        default: putchar(*at);
        }
    }
}

static void print_lines(const char *text) {
    puts(".PP\n.nf");
    print_text(text);
    puts(".fi");
}

static void print_flag(const cli_flag *flag) {
    fputs(".TP\n\\fB", stdout);
    print_text(flag->name);
    fputs(flag->value ? " \\fI" : "", stdout);
    print_text(flag->value ? flag->value : "");
    puts("\\fR");
    print_text(flag->help);
    if (flag->preset)
        printf(" (%s)", flag->preset);
    putchar('\n');
}

static void print_command(const cli_command *command) {
    printf(".SS saker %s %s\n", command->name, command->operand ? command->operand : "");
    print_lines(command->details);
    cli_tables tables = cli_tables_of(command);
    for (const cli_flag *const *table = tables.items; *table; table++)
        for (const cli_flag *flag = *table; flag->name; flag++)
            print_flag(flag);
    print_lines(command->examples);
}

void cli_print_manual(void) {
    printf(".TH SAKER 1 \"\" \"Saker %s\"\n", saker_version());
    puts(".ad l\n.nh\n"
         ".SH NAME\nsaker \\- run open language models on this machine\n"
         ".SH SYNOPSIS\n.B saker\n.I COMMAND\n[flags]\n"
         ".SH DESCRIPTION\n"
         "Results go to standard output; progress and figures go to standard error.\n"
         "The defaults of flags stand in brackets.");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        printf(".TP\n.B %s\n", (*command)->name);
        print_text((*command)->summary);
        putchar('\n');
    }
    puts(".SH COMMANDS");
    for (const cli_command *const *command = cli_commands; *command; command++)
        print_command(*command);
    puts(".SH ENVIRONMENT\n"
         ".TP\n.B SAKER_MODEL\nthe model, if none is named\n"
         ".TP\n.B SAKER_CACHE\nwhere quantized models are kept ($XDG_CACHE_HOME/saker)\n"
         ".TP\n.B SAKER_API_KEY\nthe key that the server asks for\n"
         ".TP\n.B HF_HOME, HF_HUB_CACHE, HF_TOKEN, HF_ENDPOINT, HF_HUB_OFFLINE\n"
         "as for Hugging Face's own tools, whose cache of downloads is shared\n"
         ".SH EXIT STATUS\n0 on success, 2 for a wrong call, and 1 for any other failure.");
}
