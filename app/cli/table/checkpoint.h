/* The file that says how far a run over a table has come; docs/formats.md describes it. */
#ifndef CLI_TABLE_CHECKPOINT_H
#define CLI_TABLE_CHECKPOINT_H

#include "cli/failure.h"

/* Hashes of all that the results depend on, but for the rows. */
typedef struct cli_identity {
    uint64_t schema, flags, profile, model;
} cli_identity;

typedef struct cli_position {
    uint64_t rows, bad_rows; /* the first count includes the second */
    uint64_t input;          /* a hash of those rows */
} cli_position;

typedef struct cli_checkpoint {
    cli_identity identity;
    cli_position position;
    uint64_t bytes, output; /* the length of their results, and a hash of them */
} cli_checkpoint;

saker_status cli_read_checkpoint(const char *path, cli_checkpoint *checkpoint, saker_error *error);

/* Replaces the file atomically. */
saker_status cli_write_checkpoint(const char *path, const cli_checkpoint *checkpoint,
                                  saker_error *error);

#endif
