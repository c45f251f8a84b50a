/* The lines that `decide --input` writes. Each has two parts: what its row carries over, which is
 * put while the reader still lends the row, and the outcome. */
#ifndef CLI_DECIDE_RESULTS_H
#define CLI_DECIDE_RESULTS_H

#include "cli/decide/judge.h"
#include "cli/object.h"
#include "cli/table/writer.h"

typedef enum cli_format { CLI_JSONL, CLI_CSV, CLI_TSV, CLI_EXCEL, CLI_TEXT } cli_format;

typedef struct cli_results {
    const cli_judge *judge;
    cli_format format;
    bool from_json;
    const cli_cell *columns; /* [column_count] of the input */
    size_t column_count;
    cli_list keys;     /* owned: a name for each column that is neither blank nor repeated */
    cli_object taken;  /* the names in use, as a set */
    cli_writer header; /* the line that starts the output, if the format has one */
} cli_results;

/* Reads a name that --format takes. */
bool cli_find_format(const char *name, cli_format *format);

/* Free the results also after a failure. */
saker_status cli_results_plan(cli_results *results, const cli_judge *judge, const cli_table *table,
                              cli_format format, saker_error *error);
void cli_results_free(cli_results *results);

void cli_put_carried(cli_writer *out, const cli_results *results, const cli_row *row);

/* Each of these ends the line. The last is for CLI_JSONL alone. */
void cli_put_decision(cli_writer *out, const cli_results *results, const saker_decision *decision);
void cli_put_fault(cli_writer *out, const cli_results *results, const char *message);
void cli_put_members(cli_writer *out, const char *json_object_text);

#endif
