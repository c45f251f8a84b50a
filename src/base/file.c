#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/pages.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum { READ_SIZE = 1 << 16 };

void sk_file_error_set(saker_error *error, const char *path, const char *action) {
    sk_error_set(error, SAKER_ERROR_IO, "%s: cannot %s: %s", path, action, strerror(errno));
}

/* Shared, since evicting private pages would lose their contents. mmap refuses a size of 0. */
static void *map_blank(size_t size) {
    return mmap(NULL, SK_MAX(size, 1), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

saker_status sk_file_require_regular(const char *path, const struct stat *info,
                                     saker_error *error) {
    if (S_ISREG(info->st_mode))
        return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_IO, "%s is %s, not a regular file", path,
                   S_ISDIR(info->st_mode) ? "a folder" : "a pipe or device");
}

/* Device and inode numbers are left out: on some file systems they change with each mount. */
uint64_t sk_file_identity(const struct stat *info) {
    int64_t facts[] = {info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec,
                       info->st_ctim.tv_sec, info->st_ctim.tv_nsec};
    return sk_hash(0, facts, sizeof facts);
}

static saker_status map_descriptor(int descriptor, const char *path, sk_mapping *mapping,
                                   saker_error *error) {
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return sk_fail_file(error, path, "read");
    SK_TRY(sk_file_require_regular(path, &info, error));
    size_t size = (size_t)info.st_size;
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0) : map_blank(0);
    if (data == MAP_FAILED)
        return sk_fail_file(error, path, "map");
    sk_pages_prefer_huge(data, size);
    *mapping = (sk_mapping){data, size, sk_file_identity(&info)};
    return SAKER_OK;
}

saker_status sk_file_map(const char *path, sk_mapping *mapping, saker_error *error) {
    *mapping = (sk_mapping){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hang us */
    if (descriptor < 0)
        return sk_fail_file(error, path, "open");
    saker_status status = map_descriptor(descriptor, path, mapping, error);
    close(descriptor);
    return status;
}

static saker_status read_to_end(int descriptor, const char *path, size_t limit, sk_buffer *contents,
                                saker_error *error) {
    for (ssize_t count = -1; count != 0;) {
        size_t size = contents->size;
        if (size > limit)
            return sk_fail(error, SAKER_ERROR_LIMIT, "%s is over the limit of %zu bytes", path,
                           limit);
        void *room = sk_buffer_extend(contents, READ_SIZE);
        if (!room)
            return sk_fail_memory(error);
        count = read(descriptor, room, READ_SIZE);
        if (count < 0 && errno != EINTR)
            return sk_fail_file(error, path, "read");
        sk_buffer_truncate(contents, size + (size_t)SK_MAX(count, 0));
    }
    return SAKER_OK;
}

saker_status sk_file_read(const char *path, size_t limit, sk_mapping *mapping, saker_error *error) {
    *mapping = (sk_mapping){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return sk_fail_file(error, path, "open");
    sk_buffer contents = {0};
    saker_status status = read_to_end(descriptor, path, limit, &contents, error);
    close(descriptor);
    if (status == SAKER_OK) {
        void *copy = map_blank(contents.size);
        if (copy == MAP_FAILED)
            status = sk_fail_memory(error);
        else
            *mapping = (sk_mapping){memcpy(copy, contents.data, contents.size), contents.size, 0};
    }
    sk_buffer_free(&contents);
    return status;
}

void sk_file_unmap(sk_mapping *mapping) {
    if (mapping->data)
        munmap((void *)mapping->data, SK_MAX(mapping->size, 1));
    *mapping = (sk_mapping){0};
}

/* Only whole pages: the bytes around the range may be in other use. The tensors of an outline have
 * sizes but no data. */
static void advise(const void *data, size_t size, int advice) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t lead = (page - (uintptr_t)data % page) % page;
    if (data && size >= lead + page)
        madvise((char *)data + lead, (size - lead) / page * page, advice);
}

void sk_file_evict(const void *data, size_t size) {
    advise(data, size, MADV_DONTNEED);
}

void sk_file_expect_random(const void *data, size_t size) {
    advise(data, size, MADV_RANDOM);
#ifdef MADV_NOHUGEPAGE
    advise(data, size, MADV_NOHUGEPAGE);
#endif
}

void sk_file_request(const void *data, size_t size) {
    size_t lead = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)data - lead, lead + size, MADV_WILLNEED);
}
