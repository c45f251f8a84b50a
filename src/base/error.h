/* Reporting failures, and reading the caller's option structs. */
#ifndef SK_BASE_ERROR_H
#define SK_BASE_ERROR_H

#include "saker/common.h"

#define SK_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the enclosing function if `call` fails. */
#define SK_TRY(call)                                                                               \
    do {                                                                                           \
        saker_status tried = (call);                                                               \
        if (tried != SAKER_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

/* Records a failure in `error`, which may be NULL, and yields `status`. A macro, so that static
 * analysis sees the value. Control characters are blanked: a message is always one line. */
#define sk_fail(error, status, ...) (sk_error_set(error, status, __VA_ARGS__), (status))
#define sk_fail_memory(error) sk_fail(error, SAKER_ERROR_MEMORY, "out of memory")

void sk_error_set(saker_error *error, saker_status status, const char *format, ...) SK_PRINTF(3);

/* Puts "<context>: " before the message if `status` is a failure. Returns `status`. */
saker_status sk_error_context(saker_status status, saker_error *error, const char *format, ...)
    SK_PRINTF(3);

/* Copies a caller's struct, which starts with its size and may be NULL, older or newer, into
 * ours. Fields that it lacks become zero; fields that we lack must be zero. */
saker_status sk_options_read(void *ours, size_t size, const void *theirs, saker_error *error);

/* Copies as much of our struct as the caller's, which starts with its size, has room for. */
void sk_info_write(void *theirs, const void *ours, size_t size);

#endif
