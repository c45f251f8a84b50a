/* Putting the lines of a table together in memory. */
#ifndef CLI_TABLE_WRITER_H
#define CLI_TABLE_WRITER_H

#include "cli/input.h"
#include "cli/table/reader.h"

/* Starts as {0}; free `text.data`. After a failure, which `failed` keeps, writes do nothing. */
typedef struct cli_writer {
    cli_text text;
    bool failed;
} cli_writer;

void cli_put(cli_writer *writer, const char *text, size_t length);
void cli_put_text(cli_writer *writer, const char *text);

/* For numbers and fixed words: at most 255 bytes. */
void cli_put_format(cli_writer *writer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A CSV cell and the delimiter after it. Text that a spreadsheet would run as a formula gets an
 * apostrophe in front. */
void cli_put_cell(cli_writer *writer, cli_cell cell, char delimiter);

/* Shows text on one line of exactly `width` columns, padded or cut. */
void cli_put_fitted(cli_writer *writer, const char *text, size_t width);

/* The columns that it needs to show all of a text. */
size_t cli_text_width(const char *text);

#endif
