/* Reading the rows of a CSV or JSON Lines file one at a time, however a spreadsheet saved it.
 * Format, encoding, delimiter and the place of the header are found from the first bytes. */
#ifndef CLI_TABLE_READER_H
#define CLI_TABLE_READER_H

#include <json.h>

#include "cli/failure.h"

typedef struct cli_table cli_table;

typedef struct cli_cell {
    const char *text; /* [length] of UTF-8 without NULs, then a NUL; never NULL */
    size_t length;
} cli_cell;

/* All of it is lent until the next row is read. */
typedef struct cli_row {
    uint64_t line;     /* on which it starts, from 1; 0 after the last row */
    const char *fault; /* why this row cannot be used, or NULL; names neither file nor line */

    /* [name_count]: the cell under each name asked for. It is empty if absent or null, and a JSON
     * value other than a string is given as JSON. Without a fault, the first is not blank. */
    const cli_cell *named;

    const cli_cell *cells; /* CSV: [cell_count], at least as many as the header has */
    size_t cell_count;
    json_object *object; /* JSON Lines: the row, or NULL if it is no object */
    cli_cell json;       /* that object as it was written */
} cli_row;

/* Opens `path`, or standard input for "-". `names`, which must outlive the table, are the columns
 * to look for, in any case and padding. The first one holds the text: a CSV file without it fails
 * here, with a list of the columns that it has. */
saker_status cli_table_open(const char *path, const char *const *names, size_t name_count,
                            cli_table **table, saker_error *error);
void cli_table_close(cli_table *table);

/* Skips blank rows. A bad row is no failure, but has a fault. */
saker_status cli_table_next(cli_table *table, cli_row *row, saker_error *error);

/* Whether the header, or for JSON Lines any row so far, has `names[name]`. */
bool cli_table_has(const cli_table *table, size_t name);

/* The header's cells without padding, or for JSON Lines the keys of the first object. */
const cli_cell *cli_table_columns(const cli_table *table, size_t *count);

bool cli_table_is_json(const cli_table *table);

/* Whether the next row would have to be waited for, as from a slow pipe. */
bool cli_table_would_wait(const cli_table *table);

/* How much of the file has been read, from 0 to 1. Negative if its size is not known. */
double cli_table_fraction(const cli_table *table);

#endif
