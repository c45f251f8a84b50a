/* A window that moves over the lines of a file or a pipe. In it every line ends with LF, and
 * UTF-16 and UTF-32 have become UTF-8. Offsets count from the window's start. */
#ifndef CLI_TABLE_SOURCE_H
#define CLI_TABLE_SOURCE_H

#include <iconv.h>

#include "cli/input.h"

enum { CLI_MAX_ROW_MIB = 16, CLI_SOURCE_BLOCK = 16384 };

typedef struct cli_source {
    const char *name;
    uint64_t line; /* the number of the window's first line */
    bool unicode;  /* the first bytes rule out Windows-1252 */

    int file;
    bool ended;
    size_t unit_size; /* of UTF-16 or UTF-32, in bytes; 0 if there is no converter */
    iconv_t converter;
    char raw[CLI_SOURCE_BLOCK]; /* [raw_length]: read, but not yet in the window */
    size_t raw_length;
    char previous; /* the last byte that came, before line ends were changed */
    cli_text text;
    size_t start; /* of the window in `text` */
    uint64_t file_size, bytes_read, bytes_decoded;
} cli_source;

/* Close the source also after a failure. */
saker_status cli_source_open(cli_source *source, const char *path, saker_error *error);
void cli_source_close(cli_source *source);

/* Lent until the source next reads. */
static inline const char *cli_source_text(const cli_source *source) {
    return source->text.data + source->start;
}

static inline size_t cli_source_length(const cli_source *source) {
    return source->text.length - source->start;
}

/* Finds the offset after the first LF from `from` on. It is 0 if the input ends first, or if the
 * window would grow past CLI_MAX_ROW_MIB. */
saker_status cli_source_find_line(cli_source *source, size_t from, size_t *end, saker_error *error);

void cli_source_advance(cli_source *source, size_t length);

/* Advances past the first line, however long it is. */
saker_status cli_source_skip_line(cli_source *source, saker_error *error);

/* As their namesakes in reader.h. */
bool cli_source_would_wait(const cli_source *source);
double cli_source_fraction(const cli_source *source);

#endif
