/* Finds short markers in text that arrives a byte at a time. */
#ifndef SK_TEXT_REPLY_MARKER_SEARCH_H
#define SK_TEXT_REPLY_MARKER_SEARCH_H

#include "base/buffer.h"

enum { SK_MAX_MARKERS = 3, SK_MAX_MARKER_SIZE = 32 };

/* Starts as {0}. The markers may change between bytes. */
typedef struct sk_marker_search {
    const char *markers[SK_MAX_MARKERS]; /* any may be NULL */
    char window[SK_MAX_MARKER_SIZE];     /* the bytes just released, then those held back */
    size_t released, held;
} sk_marker_search;

/* Returns the index of the longest marker that ends with this byte, or -1. `*released` is the text
 * that can no longer be part of one, valid until the next call. */
int sk_marker_next(sk_marker_search *search, char byte, sk_bytes *released);

/* Releases what is held back. */
sk_bytes sk_marker_flush(sk_marker_search *search);

#endif
