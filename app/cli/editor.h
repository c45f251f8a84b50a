/* Reading lines from standard input: on a terminal with editing and history, else plainly. */
#ifndef CLI_EDITOR_H
#define CLI_EDITOR_H

#include "cli/input.h"

typedef struct cli_editor cli_editor;

typedef enum cli_line_end {
    CLI_LINE_READ,
    CLI_LINE_DISCARDED, /* by Ctrl-C on a terminal */
    CLI_LINE_END_OF_INPUT,
} cli_line_end;

saker_status cli_editor_create(cli_editor **editor, saker_error *error);
void cli_editor_free(cli_editor *editor);
bool cli_editor_is_interactive(const cli_editor *editor);

/* Replaces `line` by the next one, as UTF-8 without its line end. What is pasted into a terminal
 * becomes part of the line being edited, newlines and all. */
saker_status cli_editor_read(cli_editor *editor, const char *prompt, cli_text *line,
                             cli_line_end *end, saker_error *error);

#endif
