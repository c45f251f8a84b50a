/* Results on standard output; notes and progress on standard error. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "cli/failure.h"

/* Writes text that comes from a model or a file to standard output, as valid UTF-8. On a terminal,
 * control characters are shown as symbols, so that the text cannot drive it. */
void cli_write(const char *text, size_t length);

/* Flushes standard output. Fails if that, or any write before it, did. */
saker_status cli_flush(saker_error *error);

/* Writes one line to standard error, with control characters shown as symbols. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether standard error is a terminal that takes escape sequences. */
bool cli_can_draw(void);

/* Shows how far a stage has come, from 0 to 1: as a bar on a terminal, else as a few lines. A
 * negative fraction means that its end is not known, and shows the detail alone. */
void cli_progress(const char *stage, double fraction, const char *detail);

typedef struct cli_size {
    char text[16];
} cli_size;

/* Such as "1.06 GB". */
cli_size cli_format_size(uint64_t bytes);

#endif
