#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/pages.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

#define TEMPORARY_SUFFIX ".saker-partial"
#define OWN_DESCRIPTORS "/proc/self/fd"

enum { READ_SIZE = 1 << 16 };

void sk_file_error_set(saker_error *error, const char *path, const char *action) {
    sk_error_set(error, SAKER_ERROR_IO, "%s: cannot %s: %s", path, action, strerror(errno));
}

/* Reading */

/* Shared, since evicting private pages would lose their contents. mmap refuses a size of 0. */
static void *map_blank(size_t size) {
    return mmap(NULL, SK_MAX(size, 1), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static saker_status require_regular(const char *path, const struct stat *info, saker_error *error) {
    if (S_ISREG(info->st_mode))
        return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_IO, "%s is %s, not a regular file", path,
                   S_ISDIR(info->st_mode) ? "a folder" : "a pipe or device");
}

/* Device and inode numbers are left out: on some file systems they change with each mount. */
static uint64_t identity_of(const struct stat *info) {
    int64_t facts[] = {info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec,
                       info->st_ctim.tv_sec, info->st_ctim.tv_nsec};
    return sk_hash(0, facts, sizeof facts);
}

uint64_t sk_file_identity(int descriptor) {
    struct stat info;
    return fstat(descriptor, &info) == 0 ? identity_of(&info) : 0;
}

static saker_status map_descriptor(int descriptor, const char *path, sk_mapping *mapping,
                                   saker_error *error) {
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return sk_fail_file(error, path, "read");
    SK_TRY(require_regular(path, &info, error));
    size_t size = (size_t)info.st_size;
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0) : map_blank(0);
    if (data == MAP_FAILED)
        return sk_fail_file(error, path, "map");
    sk_pages_prefer_huge(data, size);
    *mapping = (sk_mapping){data, size, identity_of(&info)};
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

/* Only whole pages: the bytes around the range may be in other use. */
static void advise(const void *data, size_t size, int advice) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t lead = (page - (uintptr_t)data % page) % page;
    if (size >= lead + page)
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

/* Folders and locks */

saker_status sk_file_make_folders(const char *path, saker_error *error) {
    char *partial = strdup(path);
    if (!partial)
        return sk_fail_memory(error);
    saker_status status = SAKER_OK;
    for (size_t end = 1, size = strlen(path); end <= size && status == SAKER_OK; end++) {
        if (path[end] != '/' && end < size)
            continue;
        partial[end] = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, 0777) != 0 && errno != EEXIST)
            status = sk_fail_file(error, partial, "make the folder");
        partial[end] = path[end];
    }
    free(partial);
    return status;
}

/* A holder removes its file before letting go, so a lock counts only if the name still leads to
 * the locked file. */
static bool still_named(int folder, const char *name, int descriptor) {
    struct stat named, held;
    return fstatat(folder, name, &named, 0) == 0 && fstat(descriptor, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

saker_status sk_file_try_lock(const char *path, int *descriptor, saker_error *error) {
    *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*descriptor < 0)
        return sk_fail_file(error, path, "create");
    /* Where the file system has no locks everyone gets one, which at worst repeats some work. */
    bool taken = flock(*descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (taken || !still_named(AT_FDCWD, path, *descriptor)) {
        close(*descriptor);
        *descriptor = -1;
    }
    return SAKER_OK;
}

void sk_file_unlock(const char *path, int descriptor) {
    unlink(path);
    close(descriptor);
}

void sk_file_sweep(const char *folder, const char *suffix) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (!sk_ends_with(entry->d_name, suffix))
            continue;
        int descriptor = openat(dirfd(listing), entry->d_name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        if (descriptor < 0)
            continue;
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 &&
            still_named(dirfd(listing), entry->d_name, descriptor))
            unlinkat(dirfd(listing), entry->d_name, 0);
        close(descriptor);
    }
    closedir(listing);
}

/* Writing */

/* A file without a name vanishes with its process. Returns -1 where there is no such thing. */
static int open_unnamed(const char *folder) {
#ifdef O_TMPFILE
    if (access(OWN_DESCRIPTORS, X_OK) != 0)
        return -1;
    int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor >= 0)
        flock(descriptor, LOCK_EX);
    return descriptor;
#else
    (void)folder;
    return -1;
#endif
}

void sk_file_sweep_partial(const char *folder) {
    sk_file_sweep(folder, TEMPORARY_SUFFIX);
}

static saker_status open_temporary(sk_file_writer *writer, const char *folder, saker_error *error) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t facts[] = {getpid(), (int64_t)(intptr_t)writer, now.tv_sec, now.tv_nsec};
    sk_buffer path = {0};
    sk_buffer_printf(&path, "%s.%016" PRIx64 TEMPORARY_SUFFIX, folder,
                     sk_hash(0, facts, sizeof facts));
    writer->temporary_path = path.data;
    SK_TRY(sk_buffer_status(&path, error));
    if (!writer->expendable)
        sk_file_sweep_partial(folder);
    writer->descriptor = open_unnamed(folder);
    writer->unnamed = writer->descriptor >= 0;
    while (writer->descriptor < 0) /* repeats only if another's sweep came between */
        if (sk_file_try_lock(path.data, &writer->descriptor, NULL) != SAKER_OK)
            return sk_fail_file(error, writer->path, "create");
    return SAKER_OK;
}

static saker_status open_partial(sk_file_writer *writer, saker_error *error) {
    sk_buffer path = {0};
    sk_buffer_printf(&path, "%s.partial", writer->path);
    writer->temporary_path = path.data;
    SK_TRY(sk_buffer_status(&path, error));
    SK_TRY(sk_file_try_lock(path.data, &writer->descriptor, error));
    if (writer->descriptor < 0)
        return sk_fail(error, SAKER_ERROR_IO, "%s: another process is writing it", writer->path);
    return SAKER_OK;
}

static saker_status create(const char *path, sk_file_writer *writer, saker_error *error) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists)
        SK_TRY(require_regular(path, &info, error));
    writer->path = exists ? realpath(path, NULL) : NULL; /* a link stays a link */
    if (!writer->path && !(writer->path = strdup(path)))
        return sk_fail_memory(error);
    const char *slash = strrchr(writer->path, '/');
    char *folder = slash ? strndup(writer->path, (size_t)(slash - writer->path) + 1) : strdup("./");
    saker_status status = !folder             ? sk_fail_memory(error)
                          : writer->resumable ? open_partial(writer, error)
                                              : open_temporary(writer, folder, error);
    free(folder);
    if (status != SAKER_OK)
        sk_file_close(writer);
    return status;
}

saker_status sk_file_create(const char *path, sk_file_writer *writer, saker_error *error) {
    *writer = (sk_file_writer){.descriptor = -1};
    return create(path, writer, error);
}

saker_status sk_file_create_expendable(const char *path, sk_file_writer *writer,
                                       saker_error *error) {
    *writer = (sk_file_writer){.descriptor = -1, .expendable = true};
    return create(path, writer, error);
}

saker_status sk_file_create_resumable(const char *path, sk_file_writer *writer,
                                      saker_error *error) {
    *writer = (sk_file_writer){.descriptor = -1, .resumable = true};
    return create(path, writer, error);
}

saker_status sk_file_cut(sk_file_writer *writer, uint64_t size, saker_error *error) {
    if (ftruncate(writer->descriptor, (off_t)size) != 0 ||
        lseek(writer->descriptor, (off_t)size, SEEK_SET) < 0)
        return sk_fail_file(error, writer->path, "write");
    writer->size = size;
    return SAKER_OK;
}

/* A file system that reports no size at all, as some over a network, is given the benefit. */
saker_status sk_file_require_room(const sk_file_writer *writer, uint64_t size, saker_error *error) {
    struct statvfs disk;
    if (fstatvfs(writer->descriptor, &disk) != 0 || !disk.f_blocks)
        return SAKER_OK;
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t needed = size - SK_MIN(size, writer->size);
    if (needed <= room)
        return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_IO, "%s: needs %.2f GB of disk space, and %.2f GB are free",
                   writer->path, (double)needed / 1e9, (double)room / 1e9);
}

static saker_status flush(sk_file_writer *writer, saker_error *error) {
    for (size_t done = 0; done < writer->pending.size;) {
        ssize_t count =
            write(writer->descriptor, writer->pending.data + done, writer->pending.size - done);
        if (count < 0 && errno != EINTR)
            return sk_fail_file(error, writer->path, "write");
        done += (size_t)SK_MAX(count, 0);
    }
    sk_buffer_truncate(&writer->pending, 0);
    return SAKER_OK;
}

/* A system that is given whole huge pages can cache them as such, and later map them so. */
saker_status sk_file_write(sk_file_writer *writer, const void *data, size_t size,
                           saker_error *error) {
    for (size_t done = 0, count; done < size; done += count) {
        count = SK_MIN(size - done, SK_HUGE_PAGE - (size_t)((writer->size + done) % SK_HUGE_PAGE));
        sk_buffer_append(&writer->pending, (const char *)data + done, count);
        SK_TRY(sk_buffer_status(&writer->pending, error));
        if ((writer->size + done + count) % SK_HUGE_PAGE == 0)
            SK_TRY(flush(writer, error));
    }
    writer->size += size;
    return SAKER_OK;
}

saker_status sk_file_sync(sk_file_writer *writer, saker_error *error) {
    SK_TRY(flush(writer, error));
    return fsync(writer->descriptor) == 0 ? SAKER_OK : sk_fail_file(error, writer->path, "write");
}

saker_status sk_file_commit(sk_file_writer *writer, saker_error *error) {
    SK_TRY((writer->expendable ? flush : sk_file_sync)(writer, error));
    if (writer->unnamed) { /* linkat cannot replace a file, so it goes by the temporary name */
        char link[sizeof OWN_DESCRIPTORS + 16];
        snprintf(link, sizeof link, OWN_DESCRIPTORS "/%d", writer->descriptor);
        if (linkat(AT_FDCWD, link, AT_FDCWD, writer->temporary_path, AT_SYMLINK_FOLLOW) != 0)
            return sk_fail_file(error, writer->path, "create");
    }
    if (rename(writer->temporary_path, writer->path) != 0)
        return sk_fail_file(error, writer->path, "replace");
    writer->kept = true; /* that name may already be another writer's */
    return SAKER_OK;
}

void sk_file_close(sk_file_writer *writer) {
    if (writer->kept)
        close(writer->descriptor);
    else if (writer->temporary_path && writer->descriptor >= 0)
        sk_file_unlock(writer->temporary_path, writer->descriptor);
    sk_buffer_free(&writer->pending);
    free(writer->temporary_path);
    free(writer->path);
    *writer = (sk_file_writer){0};
}
