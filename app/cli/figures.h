/* What is said of a finished reply: its counts and speeds. */
#ifndef CLI_FIGURES_H
#define CLI_FIGURES_H

#include "cli/failure.h"

/* The reply and its figures as one object, on standard output. */
saker_status cli_print_reply_json(const saker_generation *reply, const saker_memory_info *memory,
                                  saker_error *error);

void cli_note_figures(const saker_generation *reply);

#endif
