/* Where the results of rows go. Those for a file grow in FILE.partial, which takes its place when
 * they are whole, and FILE.resume says how much of that a later run can build on. */
#ifndef CLI_TABLE_SINK_H
#define CLI_TABLE_SINK_H

#include <limits.h>

#include "cli/table/checkpoint.h"
#include "cli/table/writer.h"

/* Starts as {0}. */
typedef struct cli_sink {
    const char *name;    /* NULL for standard output */
    cli_checkpoint done; /* after opening: where the run that is resumed stopped, else zero */

    int file;
    bool opened, staged; /* a pipe or a device is written directly */
    bool resume, started;
    bool from_finished; /* the earlier results are in FILE itself */
    char path[PATH_MAX], partial[PATH_MAX + 8], checkpoint[PATH_MAX + 8];
    uint64_t saved_rows;
} cli_sink;

/* Claims `path`, which is NULL or "-" for standard output, and changes nothing that it holds.
 * Close the sink also after a failure. */
saker_status cli_sink_open(cli_sink *sink, const char *path, bool resume, saker_error *error);

/* Fails, naming the part, if the run that is resumed had another identity. */
saker_status cli_sink_check_identity(cli_sink *sink, const cli_identity *identity,
                                     saker_error *error);

/* Fails unless the rows that the caller has passed over are those of the run that is resumed. Then
 * takes over their results; a new run starts with `header`. */
saker_status cli_sink_start(cli_sink *sink, const cli_position *position, const cli_writer *header,
                            saker_error *error);

/* Adds the results that bring the run to `position`. */
saker_status cli_sink_write(cli_sink *sink, const cli_writer *results, const cli_position *position,
                            saker_error *error);

/* Makes what has been written outlast a kill or a power cut. */
saker_status cli_sink_save(cli_sink *sink, saker_error *error);

/* Puts the file in place if `status` is SAKER_OK, else keeps its rows. Returns the outcome. */
saker_status cli_sink_close(cli_sink *sink, saker_status status, saker_error *error);

#endif
