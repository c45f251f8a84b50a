#include "failing_reads.h"

#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_size_t calls, first_failure, last_failure;
static bool announces;

size_t fail_reads(size_t first, size_t last) {
    first_failure = first;
    last_failure = last;
    return atomic_exchange(&calls, 0);
}

__attribute__((constructor)) static void read_setting(void) {
    const char *setting = getenv("SAKER_FAILING_READ");
    announces = setting != NULL;
    if (setting)
        first_failure = last_failure = strtoul(setting, NULL, 10);
}

static bool fails(const char *function) {
    size_t number = ++calls;
    if (number < first_failure || number > last_failure)
        return false;
    if (announces)
        fprintf(stderr, "failing: %s\n", function);
    errno = EIO;
    return true;
}

/* The linker sends calls of `name` to the wrapper, and has chosen both of these names. */
// NOLINTBEGIN
#define WRAP_IF(condition, type, name, failure, parameters, arguments)                             \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return (condition) && fails(#name) ? failure : __real_##name arguments;                    \
    }
#define WRAP(...) WRAP_IF(true, __VA_ARGS__)

WRAP(int, open, -1, (const char *path, int flags, mode_t mode), (path, flags, mode))
WRAP(int, access, -1, (const char *path, int mode), (path, mode))
WRAP(int, stat, -1, (const char *path, struct stat *info), (path, info))
WRAP(int, lstat, -1, (const char *path, struct stat *info), (path, info))
WRAP(int, fstat, -1, (int file, struct stat *info), (file, info))
WRAP(DIR *, opendir, NULL, (const char *path), (path))
WRAP(struct dirent *, readdir, NULL, (DIR * listing), (listing))
WRAP(ssize_t, read, -1, (int file, void *data, size_t size), (file, data, size))
WRAP(ssize_t, pread, -1, (int file, void *data, size_t size, off_t at), (file, data, size, at))
WRAP_IF(file >= 0, void *, mmap, MAP_FAILED,
        (void *at, size_t size, int access, int flags, int file, off_t start),
        (at, size, access, flags, file, start))
// NOLINTEND
