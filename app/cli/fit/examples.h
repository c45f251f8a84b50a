/* The labelled rows of a table, as saker_profile_fit takes them. */
#ifndef CLI_FIT_EXAMPLES_H
#define CLI_FIT_EXAMPLES_H

#include "cli/failure.h"

/* Starts with only its name set. */
typedef struct cli_examples {
    const char *name;  /* of the file, for messages */
    saker_text *texts; /* [count] */
    int32_t *labels;   /* [count][fields] */
    uint64_t *lines;   /* [count] */
    size_t count, capacity;
    size_t skipped_rows, unknown_labels;
} cli_examples;

/* Notes each bad row, and each bad label once, with its line, and goes on. Free the examples even
 * if this fails. */
saker_status cli_read_examples(const char *path, const char *column, const saker_schema *schema,
                               cli_examples *examples, saker_error *error);
void cli_examples_free(cli_examples *examples);

/* Notes and counts a row that is left out. */
void cli_skip_example(cli_examples *examples, uint64_t line, const char *reason);

#endif
