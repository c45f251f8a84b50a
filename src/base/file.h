/* Reading files by mapping them. Errors name the file. */
#ifndef SK_BASE_FILE_H
#define SK_BASE_FILE_H

#include "base/buffer.h"

typedef struct sk_mapping {
    const char *data; /* [size], read-only, page-aligned; never NULL while open */
    size_t size;
    uint64_t identity; /* a hash of the file's size and its times of change, to the nanosecond */
} sk_mapping;

saker_status sk_file_map(const char *path, sk_mapping *mapping, saker_error *error);
void sk_file_unmap(sk_mapping *mapping); /* accepts {0} */

struct stat;
uint64_t sk_file_identity(const struct stat *info); /* as a mapping of that file has it */
saker_status sk_file_require_regular(const char *path, const struct stat *info, saker_error *error);

/* Like sk_file_map, but reads a copy, so the file may be a pipe. Its identity is 0. */
saker_status sk_file_read(const char *path, size_t limit, sk_mapping *mapping, saker_error *error);

/* Takes part of a mapping out of resident memory. It is read again if it is touched. */
void sk_file_evict(const void *data, size_t size);

/* Says that part of a mapping is read in small pieces anywhere, so that nothing is read ahead. */
void sk_file_expect_random(const void *data, size_t size);

/* Starts reading a few bytes of a mapping from the disk, if need be, and does not wait for them. */
void sk_file_request(const void *data, size_t size);

/* Fails with "<path>: cannot <action>: <what errno says>". */
#define sk_fail_file(error, path, action) (sk_file_error_set(error, path, action), SAKER_ERROR_IO)
void sk_file_error_set(saker_error *error, const char *path, const char *action);

#endif
