/* The manual page and the shell completions, written from the tables that the parser reads. */
#ifndef CLI_REFERENCE_H
#define CLI_REFERENCE_H

#include "cli/command.h"

void cli_print_manual(void);

void cli_print_bash_completion(void);
void cli_print_zsh_completion(void);
void cli_print_fish_completion(void);

#endif
