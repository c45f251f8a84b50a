/* Deciding every row of a table, a batch at a time. */
#ifndef CLI_DECIDE_BULK_H
#define CLI_DECIDE_BULK_H

#include "cli/decide/judge.h"

/* Loads the judge once the input and the output have been found usable. Bad rows make it fail,
 * but only after all others are done. */
saker_status cli_decide_table(cli_judge *judge, saker_error *error);

#endif
