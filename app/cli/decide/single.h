/* Deciding one text. */
#ifndef CLI_DECIDE_SINGLE_H
#define CLI_DECIDE_SINGLE_H

#include "cli/decide/judge.h"

/* Loads the judge, and prints its result for `text`. */
saker_status cli_decide_text(cli_judge *judge, const char *text, saker_error *error);

#endif
