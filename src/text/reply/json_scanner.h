/* Checks JSON a byte at a time, so that it can be passed on before it is whole. json-c takes more
 * than JSON, and would build a tree that nobody needs. */
#ifndef SK_TEXT_REPLY_JSON_SCANNER_H
#define SK_TEXT_REPLY_JSON_SCANNER_H

#include "base/buffer.h"

/* Starts as {0}; free `closers`, whose failure makes every byte a bad one. */
typedef struct sk_json_scanner {
    int state;
    bool in_key;
    const char *rest;  /* of true, false or null */
    int digits;        /* that a \u escape still needs */
    sk_buffer closers; /* a } or ] for each open container */
} sk_json_scanner;

/* False if no JSON text goes on with this byte. */
bool sk_json_scan(sk_json_scanner *scanner, char byte);

/* Whether one whole value has been read. A number is whole only after a space. */
bool sk_json_is_whole(const sk_json_scanner *scanner);

bool sk_json_is_in_string(const sk_json_scanner *scanner);

void sk_json_restart(sk_json_scanner *scanner);

#endif
