/* A command's name is one word, or a group's and its own. Every script reads it from the first two
 * words of the line, and completes a flag's value from its choices, or else as a file. */
#include <stdio.h>

#include "cli/reference.h"

static int first_word_length(const cli_command *command) {
    return (int)strcspn(command->name, " ");
}

/* NULL if the name has one word. */
static const char *second_word(const cli_command *command) {
    const char *space = strchr(command->name, ' ');
    return space ? space + 1 : NULL;
}

static void print_choices(const cli_flag *flag) {
    for (const char *at = flag->choices; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
}

/* For the inside of single quotes. Each of `specials` gets a backslash. */
static void print_quoted(const char *text, const char *specials) {
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(specials, *text) ? "\\" : "", *text);
}

static void print_each_flag(const cli_command *command,
                            void (*print)(const cli_command *command, const cli_flag *flag)) {
    cli_tables tables = cli_tables_of(command);
    for (const cli_flag *const *table = tables.items; *table; table++)
        for (const cli_flag *flag = *table; flag->name; flag++)
            print(command, flag);
}

/* Prints the names of the commands, as bash and zsh both read them. */
static void print_names(void) {
    fputs("    local name names=(", stdout);
    for (const cli_command *const *command = cli_commands; *command; command++)
        printf(" '%s'", (*command)->name);
    puts(" )");
}

static void print_bash_name(const cli_command *command, const cli_flag *flag) {
    (void)command;
    printf(" %s", flag->name);
}

static void print_bash_value(const cli_command *command, const cli_flag *flag) {
    (void)command;
    if (!flag->value)
        return;
    printf("        %s) offered='", flag->name);
    if (flag->choices)
        print_choices(flag);
    puts("' ;;");
}

void cli_print_bash_completion(void) {
    puts("_saker() {\n    local offered=");
    print_names();
    puts("    for name in \"${names[@]}\"; do\n"
         "        [[ $COMP_CWORD == 1 ]] && offered+=\" ${name% *}\"\n"
         "        [[ $COMP_CWORD == 2 && $name == \"${COMP_WORDS[1]} \"* ]] &&\n"
         "            offered+=\" ${name#* }\"\n"
         "    done\n"
         "    [[ $offered ]] || case \"${COMP_WORDS[*]:1:2} \" in");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        printf("    '%s '*) case $3 in\n", (*command)->name);
        print_each_flag(*command, print_bash_value);
        fputs("        *) offered='", stdout);
        print_each_flag(*command, print_bash_name);
        puts("' ;;\n        esac ;;");
    }
    puts("    esac\n"
         "    COMPREPLY=($(compgen -W \"$offered\" -- \"$2\"))\n"
         "}\n"
         "complete -o default -F _saker saker");
}

static void print_zsh_flag(const cli_command *command, const cli_flag *flag) {
    (void)command;
    printf(" \\\n        '%s%s[", flag->type == CLI_LIST ? "*" : "", flag->name);
    print_quoted(flag->help, "[]:\\");
    putchar(']');
    if (flag->choices) {
        fputs(":value:(", stdout);
        print_choices(flag);
        putchar(')');
    } else if (flag->value) {
        fputs(":value:_files", stdout);
    }
    putchar('\'');
}

void cli_print_zsh_completion(void) {
    puts("#compdef saker\n\n_saker() {");
    print_names();
    puts("    (( CURRENT == 2 )) && { compadd -- ${names% *}; return }\n"
         "    (( CURRENT == 3 )) && compadd -- ${${(M)names:#$words[2] *}#* } && return\n"
         "    case \"$words[2,3] \" in");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        printf("    '%s '*) _arguments '*:argument:_files'", (*command)->name);
        print_each_flag(*command, print_zsh_flag);
        puts(" ;;");
    }
    puts("    esac\n}\n\n_saker \"$@\"");
}

static void print_fish_flag(const cli_command *command, const cli_flag *flag) {
    printf("complete -c saker -n '__saker_is %s' -l %s%s", command->name, flag->name + 2,
           flag->choices ? " -x -a '"
           : flag->value ? " -r"
                         : "");
    if (flag->choices) {
        print_choices(flag);
        putchar('\'');
    }
    fputs(" -d '", stdout);
    print_quoted(flag->help, "\\");
    puts("'");
}

static void print_fish_word(const char *before, int before_length, const char *word, int length,
                            const char *summary) {
    printf("complete -c saker -n '__saker_is_only %.*s' -f -a %.*s -d '", before_length, before,
           length, word);
    print_quoted(summary, "\\");
    puts("'");
}

void cli_print_fish_completion(void) {
    puts("function __saker_is\n"
         "    set -l words (commandline -opc)\n"
         "    string match -q -- \"$argv *\" \"$words[2..3] \"\n"
         "end\n"
         "function __saker_is_only\n"
         "    set -l words (commandline -opc)\n"
         "    set -e words[1]\n"
         "    test \"$words\" = \"$argv\"\n"
         "end");
    for (const cli_command *const *each = cli_commands; *each; each++) {
        const char *name = (*each)->name, *second = second_word(*each);
        int length = first_word_length(*each);
        print_fish_word("", 0, name, length, second ? "" : (*each)->summary);
        if (second)
            print_fish_word(name, length, second, (int)strlen(second), (*each)->summary);
        print_each_flag(*each, print_fish_flag);
    }
}
