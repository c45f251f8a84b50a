/* Telling UTF-8 from Windows-1252, a row at a time. The first row that is not ASCII decides which
 * of them a file is, so that a damaged byte in UTF-8 is not taken for a letter. */
#ifndef CLI_TABLE_ENCODING_H
#define CLI_TABLE_ENCODING_H

#include "cli/input.h"

typedef enum cli_encoding { CLI_ASCII, CLI_UNICODE, CLI_WINDOWS_1252 } cli_encoding;

/* Makes `text` valid UTF-8. Bytes that mean nothing become U+FFFD, and set `*damaged`. */
saker_status cli_make_utf8(cli_text *text, cli_encoding *encoding, bool *damaged,
                           saker_error *error);

#endif
