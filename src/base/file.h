/* Reading files by mapping them, and replacing them atomically. Errors name the file. */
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

/* What a mapping of this file would have now; 0 if the system cannot say. */
uint64_t sk_file_identity(int descriptor);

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

/* Makes a folder and those above it, where they are missing. */
saker_status sk_file_make_folders(const char *path, saker_error *error);

/* Locks the file `path`, making it if need be. `*descriptor` is -1 while another holds it. */
saker_status sk_file_try_lock(const char *path, int *descriptor, saker_error *error);
void sk_file_unlock(const char *path, int descriptor); /* also removes the file */

/* Removes the files of `folder` that end with `suffix` and that nobody has locked. */
void sk_file_sweep(const char *folder, const char *suffix);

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

#endif
