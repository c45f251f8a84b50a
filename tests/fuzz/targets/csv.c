/* The input: a table, as CSV or JSON Lines in any encoding. */
#include <stdlib.h>

#include "cli/table/writer.h"
#include "harness.h"

static const char *const names[] = {"context", "label"};

static void use_cells(const cli_cell *cells, size_t count) {
    cli_writer writer = {0};
    for (size_t i = 0; i < count; i++) {
        REQUIRE(strlen(cells[i].text) == cells[i].length);
        REQUIRE(fuzz_is_utf8(cells[i].text, cells[i].length));
        cli_put_cell(&writer, cells[i], ',');
        cli_put_fitted(&writer, cells[i].text, 8);
    }
    REQUIRE(!writer.failed);
    free(writer.text.data);
}

void fuzz_csv(sk_bytes input) {
    cli_table *table;
    if (cli_table_open(fuzz_write("table", input).text, names, 2, &table, &fuzz_error) != SAKER_OK)
        return;
    size_t width;
    const cli_cell *columns = cli_table_columns(table, &width);
    use_cells(columns, width);
    cli_row row;
    for (uint64_t line = 0; cli_table_next(table, &row, &fuzz_error) == SAKER_OK && row.line;
         line = row.line) {
        REQUIRE(row.line > line && (row.fault || row.named[0].length));
        REQUIRE(cli_table_is_json(table) || row.cell_count >= width);
        REQUIRE(cli_table_fraction(table) <= 1);
        use_cells(row.named, 2);
        use_cells(row.cells, row.cell_count);
    }
    cli_table_close(table);
}
