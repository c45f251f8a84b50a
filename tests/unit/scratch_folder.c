#include "scratch_folder.h"

#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

static char scratch[32];

int enter_scratch(void **state) {
    (void)state;
    snprintf(scratch, sizeof scratch, "/tmp/saker-test-XXXXXX");
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

int leave_scratch(void **state) {
    (void)state;
    limit_file_size(0);
    return chdir("/") == 0 ? nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;
}

void write_bytes(const char *path, const void *data, size_t size) {
    unlink(path); /* an open mapping of the old file stays whole */
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

sk_buffer read_bytes(const char *path) {
    sk_mapping file;
    sk_buffer copy = {0};
    assert_ok(sk_file_map(path, &file, &test_error));
    sk_buffer_append(&copy, file.data, file.size);
    sk_file_unmap(&file);
    return copy;
}

int count_files(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return -1;
    int count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2; /* "." and ".." */
}

void limit_file_size(size_t bytes) {
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}
