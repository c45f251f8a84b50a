/* The --schema file of the decision commands. */
#ifndef CLI_SCHEMA_H
#define CLI_SCHEMA_H

#include "cli/failure.h"

/* Release `*schema` with saker_schema_free. */
saker_status cli_read_schema(const char *path, saker_schema **schema, saker_error *error);

#endif
