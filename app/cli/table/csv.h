/* Splitting one CSV record into cells. It only looks at the source's window, so the caller can try
 * again with another delimiter, or give up on a quote without losing the lines after it. */
#ifndef CLI_TABLE_CSV_H
#define CLI_TABLE_CSV_H

#include "cli/table/encoding.h"
#include "cli/table/reader.h"
#include "cli/table/source.h"

typedef struct cli_dialect {
    char delimiter; /* LF in a table of one column */
    bool padded;    /* spaces around a cell that has no quotes are no part of it */
    bool one_line;  /* a quote must close on its own line */
} cli_dialect;

/* Starts as {0}, and can be used again. */
typedef struct cli_record {
    cli_cell *cells; /* [count] */
    size_t count, capacity;
    cli_text packed; /* the cells, each with its NUL */
    size_t end;      /* the offset after the record; 0 if the source found no line */
    bool spans_lines, has_padding;
    bool open_quote, has_nul, damaged;
} cli_record;

void cli_record_free(cli_record *record);

/* Splits the record at offset `from`, and adds empty cells until it has `least_cells`, which
 * `count` leaves out. The cells are made UTF-8, which may settle `*encoding`. */
saker_status cli_split_record(cli_source *source, size_t from, cli_dialect dialect,
                              size_t least_cells, cli_encoding *encoding, cli_record *record,
                              saker_error *error);

/* The number of cells from `first` on that are not blank. */
size_t cli_count_filled(const cli_record *record, size_t first);

#endif
