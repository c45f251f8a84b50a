/* Finding out from its first lines what kind of table a source holds. */
#ifndef CLI_TABLE_LAYOUT_H
#define CLI_TABLE_LAYOUT_H

#include "cli/table/csv.h"

enum { CLI_MAX_TITLE_LINES = 100, CLI_MAX_COLUMNS = 16384 };

typedef struct cli_layout {
    bool is_json;        /* also of an empty source */
    cli_dialect dialect; /* CSV */
    size_t header_start; /* CSV: an offset */
    size_t title_lines;  /* CSV: the lines above the header that hold something */
} cli_layout;

/* The header is the first record with a cell named `column`. Does not advance the source. */
saker_status cli_find_layout(cli_source *source, const char *column, cli_layout *layout,
                             saker_error *error);

#endif
