/* Finding stop strings in a text that grows. Immutable: the caller keeps the position. */
#ifndef SK_DECODE_STOPS_H
#define SK_DECODE_STOPS_H

#include "base/arena.h"
#include "base/buffer.h"

typedef struct sk_stops {
    sk_bytes *strings; /* [count] */
    size_t count;
    sk_arena arena;
} sk_stops;

/* Checks and copies the strings. Call sk_stops_free even if it fails. */
saker_status sk_stops_init(sk_stops *stops, const char *const *strings, size_t count,
                           saker_error *error);
void sk_stops_free(sk_stops *stops);

/* `*clear` counts the bytes at the start of `text` where no stop string can begin, and is
 * advanced. Returns true if a whole stop string is in the text; the earliest begins at `*clear`. */
bool sk_stops_scan(const sk_stops *stops, sk_bytes text, size_t *clear);

/* Which stop string `text` starts with: the shortest, since that was complete first. */
size_t sk_stops_index(const sk_stops *stops, sk_bytes text);

#endif
