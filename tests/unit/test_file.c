#include "scratch_folder.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file_writer.h"

static bool proc_is_hidden;

/* Stands in for the C library's. Without /proc a writer uses a named temporary, as on macOS. */
int access(const char *name, int type) {
    return proc_is_hidden && strncmp(name, "/proc", 5) == 0 ? -1
                                                            : faccessat(AT_FDCWD, name, type, 0);
}

static void assert_holds(const char *path, const char *text) {
    sk_buffer contents = read_bytes(path);
    assert_string_equal(contents.data, text);
    sk_buffer_free(&contents);
}

static void start_writing(const char *path, const char *text, sk_file_writer *writer) {
    assert_ok(sk_file_create(path, writer, &test_error));
    assert_ok(sk_file_write(writer, text, strlen(text), &test_error));
}

static void finish_writing(sk_file_writer *writer) {
    assert_ok(sk_file_commit(writer, &test_error));
    sk_file_close(writer);
}

static void only_regular_files_are_mapped(void **state) {
    (void)state;
    sk_mapping file;
    write_text("empty", "");
    assert_ok(sk_file_map("empty", &file, &test_error));
    assert_true(file.data && file.size == 0);
    sk_file_unmap(&file);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(sk_file_map("pipe", &file, &test_error), SAKER_ERROR_IO, "pipe is a pipe");
    assert_fails(sk_file_map(".", &file, &test_error), SAKER_ERROR_IO, "is a folder");
    assert_fails(sk_file_map("absent", &file, &test_error), SAKER_ERROR_IO, "absent: cannot open");
}

static void evicted_pages_come_back(void **state) {
    (void)state;
    static char data[100000];
    memset(data, 'x', sizeof data);
    write_bytes("file", data, sizeof data);
    sk_mapping files[2];
    assert_ok(sk_file_map("file", &files[0], &test_error));
    assert_ok(sk_file_read("file", sizeof data, &files[1], &test_error));
    for (int i = 0; i < 2; i++) {
        sk_file_evict(files[i].data + 1, files[i].size - 1);
        assert_memory_equal(files[i].data, data, sizeof data);
        sk_file_unmap(&files[i]);
    }
}

static void a_tensor_without_data_evicts_nothing(void **state) {
    (void)state;
    enum { LOW = 1 << 20 };
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    char *page = mmap((void *)LOW, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    *page = 'x';
    sk_file_evict(NULL, 2 * LOW);
    assert_int_equal(*page, 'x');
    munmap(page, 1);
}

static void reading_stops_at_the_limit(void **state) {
    (void)state;
    sk_mapping file;
    write_text("file", "12345");
    assert_fails(sk_file_read("file", 4, &file, &test_error), SAKER_ERROR_LIMIT, "limit of 4");
    assert_ok(sk_file_read("file", 5, &file, &test_error));
    assert_int_equal(file.size, 5);
    sk_file_unmap(&file);
}

static void a_file_changes_only_when_committed(void **state) {
    (void)state;
    sk_file_writer discarded, first, second;
    write_text("file", "old");
    start_writing("file", "discarded", &discarded);
    start_writing("file", "first", &first);
    start_writing("file", "second", &second);
    sk_file_close(&discarded);
    assert_holds("file", "old");
    finish_writing(&first);
    assert_holds("file", "first");
    finish_writing(&second);
    assert_holds("file", "second");
    assert_int_equal(count_files("."), 1);
}

static void links_are_followed_and_pipes_are_not_replaced(void **state) {
    (void)state;
    sk_file_writer writer;
    write_text("file", "old");
    assert_int_equal(symlink("file", "link"), 0);
    start_writing("link", "new", &writer);
    finish_writing(&writer);
    assert_holds("file", "new");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(sk_file_create("pipe", &writer, &test_error), SAKER_ERROR_IO, "not a regular");
    assert_fails(sk_file_create("absent/file", &writer, &test_error), SAKER_ERROR_IO,
                 "absent/file: cannot create: No such");
}

static void a_killed_writer_leaves_no_lasting_litter(void **state) {
    (void)state;
    sk_file_writer writer;
    pid_t child = fork();
    if (child == 0) {
        start_writing("killed", "half", &writer);
        raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_not_equal(access("killed", F_OK), 0);
    if (proc_is_hidden)
        assert_int_equal(count_files("."), 1);
    start_writing("next", "whole", &writer);
    finish_writing(&writer);
    assert_int_equal(count_files("."), 1);
}

int main(void) {
    const struct CMUnitTest reading[] = {
        scratch_test(only_regular_files_are_mapped),
        scratch_test(evicted_pages_come_back),
        scratch_test(a_tensor_without_data_evicts_nothing),
        scratch_test(reading_stops_at_the_limit),
    };
    const struct CMUnitTest writing[] = {
        scratch_test(a_file_changes_only_when_committed),
        scratch_test(links_are_followed_and_pipes_are_not_replaced),
        scratch_test(a_killed_writer_leaves_no_lasting_litter),
    };
    int failures = cmocka_run_group_tests(reading, NULL, NULL);
    failures += cmocka_run_group_tests(writing, NULL, NULL);
    proc_is_hidden = true;
    return failures + cmocka_run_group_tests(writing, NULL, NULL);
}
