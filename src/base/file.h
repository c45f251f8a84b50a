/* Reading files by mapping them, and replacing them atomically. Errors name the file. */
#ifndef SK_BASE_FILE_H
#define SK_BASE_FILE_H

#include "base/buffer.h"

typedef struct sk_mapping {
    const char *data; /* [size], read-only, page-aligned; never NULL while open */
    size_t size;
} sk_mapping;

saker_status sk_file_map(const char *path, sk_mapping *mapping, saker_error *error);
void sk_file_unmap(sk_mapping *mapping); /* accepts {0} */

/* Takes part of a mapping out of resident memory. It is read again if it is touched. */
void sk_file_evict(const void *data, size_t size);

/* A file being written, which appears under its name only when committed. Starts as {0}. */
typedef struct sk_file_writer {
    char *path;
    char *temporary_path;
    int descriptor;
    uint64_t size; /* written so far */
} sk_file_writer;

saker_status sk_file_create(const char *path, sk_file_writer *writer, saker_error *error);
saker_status sk_file_write(sk_file_writer *writer, const void *data, size_t size,
                           saker_error *error);
saker_status sk_file_commit(sk_file_writer *writer, saker_error *error);
void sk_file_close(sk_file_writer *writer); /* discards the file unless it was committed */

#endif
