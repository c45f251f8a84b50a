#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/affix.h"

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

typedef enum naming { STILL_NAMED, NAME_LOST, NAMING_UNKNOWN } naming;

/* A holder removes its file before letting go, so a lock counts only if the name still leads to
 * the locked file. */
static naming check_name(int folder, const char *name, int descriptor) {
    struct stat named, held;
    if (fstatat(folder, name, &named, 0) != 0 || fstat(descriptor, &held) != 0)
        return errno == ENOENT || errno == ESTALE ? NAME_LOST : NAMING_UNKNOWN;
    return named.st_dev == held.st_dev && named.st_ino == held.st_ino ? STILL_NAMED : NAME_LOST;
}

saker_status sk_file_try_lock(const char *path, int *descriptor, saker_error *error) {
    *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*descriptor < 0)
        return sk_fail_file(error, path, "create");
    /* Where the file system has no locks everyone gets one, which at worst repeats some work. */
    bool taken = flock(*descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    naming found = taken ? NAME_LOST : check_name(AT_FDCWD, path, *descriptor);
    saker_status status = found == NAMING_UNKNOWN ? sk_fail_file(error, path, "lock") : SAKER_OK;
    if (found != STILL_NAMED) {
        close(*descriptor);
        *descriptor = -1;
    }
    return status;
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
            check_name(dirfd(listing), entry->d_name, descriptor) == STILL_NAMED)
            unlinkat(dirfd(listing), entry->d_name, 0);
        close(descriptor);
    }
    closedir(listing);
}
