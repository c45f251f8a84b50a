/* Errors, and the types that every part of the API shares. */
#ifndef SAKER_COMMON_H
#define SAKER_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SAKER_API extern "C" __attribute__((visibility("default")))
#else
#define SAKER_API __attribute__((visibility("default")))
#endif

typedef enum saker_status {
    SAKER_OK = 0,
    SAKER_ERROR_ARGUMENT = 1,    /* the call itself is wrong */
    SAKER_ERROR_MEMORY = 2,      /* an allocation failed */
    SAKER_ERROR_IO = 3,          /* a file could not be read or written */
    SAKER_ERROR_FORMAT = 4,      /* a file or text is damaged, or is not what it should be */
    SAKER_ERROR_UNSUPPORTED = 5, /* valid input that Saker cannot handle */
    SAKER_ERROR_LIMIT = 6,       /* a stated limit was passed */
    SAKER_ERROR_CANCELLED = 7,   /* a callback asked to stop */
    SAKER_ERROR_BUSY = 8,        /* no room now; the same call may succeed later */
} saker_status;

typedef struct saker_error {
    saker_status status;
    char message[1020]; /* one line that names the file, field or limit */
} saker_error;

typedef int32_t saker_token;

/* Polled during long work, on the calling thread. Return true to stop it. */
typedef bool saker_cancel_fn(void *user);

/* A saker_cancel_fn for bindings, which spares them a call into their language at every layer.
 * `flag` points to a bool, which any thread may set with saker_flag_set. */
SAKER_API bool saker_flag_is_set(void *flag);
SAKER_API void saker_flag_set(bool *flag);

SAKER_API const char *saker_version(void);

/* Frees memory that a call handed over. */
SAKER_API void saker_free(void *memory);

#endif
