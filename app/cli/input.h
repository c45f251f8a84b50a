/* Reading text from files and standard input, however an editor or a shell saved it. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "cli/failure.h"

#define CLI_MAX_INPUT_BYTES ((size_t)256 << 20)
#define CLI_UTF8_BOM "\xEF\xBB\xBF"

/* Starts as {0}. */
typedef struct cli_text {
    char *data; /* [length], then a NUL; NULL before the first append; release it with free */
    size_t length, capacity;
} cli_text;

/* Fails beyond CLI_MAX_INPUT_BYTES. `name` says in a message where the text comes from. */
saker_status cli_text_append(cli_text *text, const char *data, size_t length, const char *name,
                             saker_error *error);

typedef struct cli_marked_encoding {
    const char *name, *mark; /* the name is iconv's */
    size_t mark_size;
} cli_marked_encoding;

/* The kind of UTF-16 or UTF-32 whose byte order mark starts `data`, or NULL. */
const cli_marked_encoding *cli_find_marked_encoding(const char *data, size_t length);

/* Fails, naming the line, unless the text is valid UTF-8. */
saker_status cli_check_utf8(const char *data, size_t length, const char *name, saker_error *error);

/* Whether `path`, which may be NULL, is "-". */
bool cli_is_standard_input(const char *path);

/* What messages call `path`. */
const char *cli_input_name(const char *path);

/* Whether writing to `output`, or to standard output for NULL or "-", would change the regular file
 * `input`, which may be NULL. */
bool cli_is_same_file(const char *input, const char *output);

/* Reads all of `path` as UTF-8. UTF-16 and UTF-32 are converted if a byte order mark says so.
 * The caller frees `text->data`, also after a failure. */
saker_status cli_read_text(const char *path, cli_text *text, saker_error *error);

bool cli_has_bom(const cli_text *text);
void cli_drop_bom(cli_text *text);

/* Drops a byte order mark, and turns CRLF and CR into LF. Fails if the text holds a NUL, the sign
 * of a binary file or of UTF-16 without a mark. */
saker_status cli_clean_text(cli_text *text, const char *name, saker_error *error);

/* Reads and cleans standard input, and drops its final newlines unless `raw`. */
saker_status cli_read_piped_text(bool raw, cli_text *text, saker_error *error);

#endif
