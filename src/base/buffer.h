/* Growable byte strings and arrays. */
#ifndef SK_BASE_BUFFER_H
#define SK_BASE_BUFFER_H

#include "base/error.h"

/* Borrowed bytes, not always followed by a NUL. */
typedef struct sk_bytes {
    const char *data;
    size_t size;
} sk_bytes;

/* Orders byte strings as a dictionary does. */
int sk_bytes_compare(sk_bytes left, sk_bytes right);

/* Starts as {0}. A failed allocation sets `failed` and turns later appends into nothing, so that
 * a run of appends needs one check at its end. */
typedef struct sk_buffer {
    char *data; /* [size], then a NUL; NULL before the first append; from malloc */
    size_t size, capacity;
    bool failed;
} sk_buffer;

/* Adds `size` uninitialized bytes and returns them, or NULL. */
void *sk_buffer_extend(sk_buffer *buffer, size_t size);
void sk_buffer_append(sk_buffer *buffer, const void *data, size_t size);
void sk_buffer_append_text(sk_buffer *buffer, const char *text);
void sk_buffer_printf(sk_buffer *buffer, const char *format, ...) SK_PRINTF(2);
void sk_buffer_truncate(sk_buffer *buffer, size_t size);
void sk_buffer_free(sk_buffer *buffer);

static inline saker_status sk_buffer_status(const sk_buffer *buffer, saker_error *error) {
    return buffer->failed ? sk_fail_memory(error) : SAKER_OK;
}

/* Makes room for `count` elements in the malloc'd array `items`, whose size_t `capacity` it
 * updates. Yields false, with both unchanged, if memory ran out. */
#define SK_RESERVE(items, capacity, count) sk_reserve(&(items), &(capacity), count, sizeof *(items))
bool sk_reserve(void *items_address, size_t *capacity, size_t count, size_t element_size);

#endif
