/* Reading parts of a large file into our own memory, leaving nothing in the system's cache. Unlike
 * a mapping, this turns a disk's fault into a status. */
#ifndef SK_BASE_DISK_H
#define SK_BASE_DISK_H

#include "base/file.h"

enum { SK_DISK_BLOCK = 4096 }; /* a read's offset, size and address are multiples of this */

static inline char *sk_disk_align(void *memory) {
    return (char *)memory + -(uintptr_t)memory % SK_DISK_BLOCK;
}

typedef struct sk_disk_file {
    const char *path; /* borrowed */
    int descriptor;
    bool direct; /* else its pages are dropped after each read */
    uint64_t size;
    uint64_t identity; /* as in sk_mapping, when it was opened */
    int64_t modified;  /* nanoseconds */
} sk_disk_file;

/* Direct I/O is used where the file system has it, unless SAKER_DIRECT_IO is 0. */
saker_status sk_disk_open(const char *path, sk_disk_file *file, saker_error *error);
void sk_disk_close(sk_disk_file *file);

/* The range may overhang the file's end. Fails if the file has changed since it was opened. Any
 * number of threads may read at once. */
saker_status sk_disk_read(const sk_disk_file *file, uint64_t offset, size_t size, void *into,
                          saker_error *error);

/* Puts a copy in place of a part of the file's mapping, so that no later change to the file and no
 * shortage of memory can take it away. That part must never be evicted. */
saker_status sk_disk_hold(const sk_disk_file *file, const sk_mapping *mapping, sk_bytes part,
                          saker_error *error);

#endif
