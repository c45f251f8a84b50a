/* Writing a packed-model file as a stream, so that no more than one tensor need be in memory. */
#ifndef SK_FORMAT_PACKED_WRITER_H
#define SK_FORMAT_PACKED_WRITER_H

#include "format/checkpoint.h"

typedef struct sk_packed_writer sk_packed_writer;

/* `source` and `variant` are recorded for saker_cache_list. */
saker_status sk_packed_create(const char *path, const char *source, const char *variant,
                              sk_packed_writer **writer, saker_error *error);

/* The same for a file that outlives a kill as "<path>.partial". If that has the same key, add the
 * same tensors again: those that it holds are passed over, and their data is not read. */
saker_status sk_packed_resume(const char *path, uint64_t key, sk_packed_writer **writer,
                              saker_error *error);

/* Whether it holds the next `size` bytes already, and those bytes. */
bool sk_packed_has_next(const sk_packed_writer *writer, size_t size);
saker_status sk_packed_read_next(const sk_packed_writer *writer, void *data, size_t size,
                                 saker_error *error);

/* Has closing leave the partial file, if that holds any tensor. Returns whether it does. */
bool sk_packed_set_aside(sk_packed_writer *writer);

/* Fails unless the disk has room for tensors of this many bytes. */
saker_status sk_packed_expect(const sk_packed_writer *writer, uint64_t bytes, saker_error *error);

/* Uses the tensor's name, type, encoding, rank, shape, data and size. */
saker_status sk_packed_add_tensor(sk_packed_writer *writer, const sk_tensor *tensor,
                                  saker_error *error);
saker_status sk_packed_add_attachment(sk_packed_writer *writer, const char *name, sk_bytes bytes,
                                      saker_error *error);

/* Only now does the file appear under its name. */
saker_status sk_packed_commit(sk_packed_writer *writer, saker_error *error);
void sk_packed_close(sk_packed_writer *writer); /* discards the file unless it was committed */

#endif
