/* Replacing files atomically. Errors name the file. */
#ifndef SK_BASE_FILE_WRITER_H
#define SK_BASE_FILE_WRITER_H

#include "base/file.h"

/* A file being written, which appears under its name only when committed. Starts as {0}. */
typedef struct sk_file_writer {
    char *path;
    char *temporary_path; /* beside it; locked while in use, and swept away after a kill */
    bool resumable;
    bool unnamed;    /* the file gets even its temporary name only when committed */
    bool expendable; /* committing does not wait for the disk */
    bool kept;       /* closing leaves the temporary file */
    int descriptor;
    uint64_t size;     /* written so far */
    sk_buffer pending; /* the end of that, which the system does not have yet */
} sk_file_writer;

saker_status sk_file_create(const char *path, sk_file_writer *writer, saker_error *error);

/* For one of many files that can be made again. Unlike sk_file_create it does not list the folder,
 * so call sk_file_sweep_partial there once. */
saker_status sk_file_create_expendable(const char *path, sk_file_writer *writer,
                                       saker_error *error);

/* For a file that takes long to write. Its temporary name is "<path>.partial", where it outlives a
 * kill, and what that file holds is left for the caller to read. Then call sk_file_cut. */
saker_status sk_file_create_resumable(const char *path, sk_file_writer *writer, saker_error *error);

/* Goes on writing after the first `size` bytes, and drops the rest. */
saker_status sk_file_cut(sk_file_writer *writer, uint64_t size, saker_error *error);

/* Waits until all that was written is on the disk. */
saker_status sk_file_sync(sk_file_writer *writer, saker_error *error);

/* Fails unless the disk has room for the file to grow to `size`. */
saker_status sk_file_require_room(const sk_file_writer *writer, uint64_t size, saker_error *error);

/* Removes what writers that were killed have left in `folder`. */
void sk_file_sweep_partial(const char *folder);

saker_status sk_file_write(sk_file_writer *writer, const void *data, size_t size,
                           saker_error *error);
saker_status sk_file_commit(sk_file_writer *writer, saker_error *error);
void sk_file_close(sk_file_writer *writer); /* discards the file unless it was committed */

/* All of that at once. A buffer that has failed is not written. */
saker_status sk_file_save(const char *path, const sk_buffer *contents, saker_error *error);

#endif
