#include "base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "base/pages.h"

enum { MOST_READ = 64 << 20 };

static int64_t modified(const struct stat *info) {
#ifdef __APPLE__
    struct timespec time = info->st_mtimespec;
#else
    struct timespec time = info->st_mtim;
#endif
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

#ifdef __APPLE__
static bool go_direct(int descriptor) {
    return fcntl(descriptor, F_NOCACHE, 1) == 0;
}
#else
/* Some file systems take the flag, and refuse the reads. */
static bool go_direct(int descriptor) {
    alignas(SK_DISK_BLOCK) char block[SK_DISK_BLOCK];
    if (fcntl(descriptor, F_SETFL, O_DIRECT) == 0 && pread(descriptor, block, sizeof block, 0) >= 0)
        return true;
    fcntl(descriptor, F_SETFL, 0);
    return false;
}
#endif

saker_status sk_disk_open(const char *path, sk_disk_file *file, saker_error *error) {
    struct stat info;
    *file = (sk_disk_file){path, .descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (file->descriptor < 0 || fstat(file->descriptor, &info) != 0) {
        sk_file_error_set(error, path, "open");
        sk_disk_close(file);
        return SAKER_ERROR_IO;
    }
    const char *setting = getenv("SAKER_DIRECT_IO");
    file->direct = !(setting && strcmp(setting, "0") == 0) && go_direct(file->descriptor);
    file->size = (uint64_t)info.st_size;
    file->identity = sk_file_identity(&info);
    file->modified = modified(&info);
#ifdef POSIX_FADV_RANDOM
    posix_fadvise(file->descriptor, 0, 0, POSIX_FADV_RANDOM);
#endif
    return SAKER_OK;
}

void sk_disk_close(sk_disk_file *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

static saker_status check_unchanged(const sk_disk_file *file, bool ended_early,
                                    saker_error *error) {
    struct stat info;
    if (fstat(file->descriptor, &info) != 0)
        return sk_fail_file(error, file->path, "read");
    if ((uint64_t)info.st_size < file->size)
        return sk_fail(error, SAKER_ERROR_IO,
                       "%s was cut short while in use, from %" PRIu64 " bytes to %" PRIu64,
                       file->path, file->size, (uint64_t)info.st_size);
    if (ended_early || modified(&info) != file->modified)
        return sk_fail(error, SAKER_ERROR_IO, "%s was changed while in use; load the model again",
                       file->path);
    return SAKER_OK;
}

saker_status sk_disk_read(const sk_disk_file *file, uint64_t offset, size_t size, void *into,
                          saker_error *error) {
    size_t present = (size_t)SK_MIN(size, file->size - SK_MIN(offset, file->size)), done = 0;
    for (ssize_t count = -1; done < present && count != 0; done += (size_t)SK_MAX(count, 0)) {
        count = pread(file->descriptor, (char *)into + done, SK_MIN(size - done, MOST_READ),
                      (off_t)(offset + done));
        if (count < 0 && errno != EINTR) {
            int reason = errno;
            SK_TRY(check_unchanged(file, false, error));
            errno = reason;
            return sk_fail_file(error, file->path, "read");
        }
#ifdef POSIX_FADV_DONTNEED
        if (count > 0 && !file->direct)
            posix_fadvise(file->descriptor, (off_t)(offset + done), count, POSIX_FADV_DONTNEED);
#endif
    }
    return check_unchanged(file, done < present, error);
}

saker_status sk_disk_hold(const sk_disk_file *file, const sk_mapping *mapping, sk_bytes part,
                          saker_error *error) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = (size_t)(part.data - mapping->data);
    size_t start = offset / page * page, size = SK_ROUND_UP(offset + part.size, page) - start;
    if (!part.size)
        return SAKER_OK;
    void *copy = mmap((char *)mapping->data + start, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (copy == MAP_FAILED)
        return sk_fail_memory(error);
    sk_pages_prefer_huge(copy, size);
    return sk_disk_read(file, start, size, copy, error);
}
