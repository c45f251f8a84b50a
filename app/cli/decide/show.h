/* A decision as people read it: a line for each field. */
#ifndef CLI_DECIDE_SHOW_H
#define CLI_DECIDE_SHOW_H

#include "cli/table/writer.h"

void cli_show_decision(cli_writer *out, const saker_schema *schema, const saker_decision *decision);

/* The choices in an answer's conformal set, in the schema's order. */
void cli_put_set(cli_writer *out, const saker_field *field, const saker_answer *answer,
                 const char *separator);

#endif
