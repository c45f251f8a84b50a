#include "base/file_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/pages.h"

#define TEMPORARY_SUFFIX ".saker-partial"
#define OWN_DESCRIPTORS "/proc/self/fd"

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
        SK_TRY(sk_file_require_regular(path, &info, error));
    else if (errno != ENOENT)
        return sk_fail_file(error, path, "create");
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

saker_status sk_file_save(const char *path, const sk_buffer *contents, saker_error *error) {
    SK_TRY(sk_buffer_status(contents, error));
    sk_file_writer writer;
    SK_TRY(sk_file_create(path, &writer, error));
    saker_status status = sk_file_write(&writer, contents->data, contents->size, error);
    if (status == SAKER_OK)
        status = sk_file_commit(&writer, error);
    sk_file_close(&writer);
    return status;
}
