#include "scratch_folder.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/cache.h"

enum { PAYLOAD_SIZE = 100000 };

typedef struct maker {
    int fills, waits;
    void (*midway)(void); /* optional */
    bool impatient;
} maker;

static saker_status fill(void *context, sk_packed_writer *writer, saker_error *error) {
    static const char payload[PAYLOAD_SIZE] = "payload";
    maker *self = context;
    self->fills++;
    SK_TRY(sk_packed_add_attachment(writer, "data", (sk_bytes){payload, sizeof payload}, error));
    if (self->midway)
        self->midway();
    return SAKER_OK;
}

/* Two pipes, over which a child says that it is midway and is told to go on. */
static int midway_pipe[2], resume_pipe[2];

static void pause_midway(void) {
    char byte = 0;
    if (write(midway_pipe[1], &byte, 1) != 1 || read(resume_pipe[0], &byte, 1) != 1)
        _exit(1);
}

static bool on_wait(void *context) {
    maker *self = context;
    if (!self->impatient && self->waits++ == 0)
        assert_int_equal(write(resume_pipe[1], "", 1), 1);
    return self->impatient;
}

static saker_status get(const char *variant, uint64_t key, maker *self) {
    sk_cache_request request = {"/source", variant, key, SK_ATTACHMENTS_ONLY, fill, on_wait, self};
    sk_checkpoint *kept;
    SK_TRY(sk_cache_get(&request, &kept, &test_error));
    assert_string_equal(sk_checkpoint_attachment(kept, "data")->bytes.data, "payload");
    sk_checkpoint_close(kept);
    return SAKER_OK;
}

/* Returns once the child holds the lock and has written half of a file. */
static pid_t start_other_maker(const char *variant) {
    assert_true(pipe(midway_pipe) == 0 && pipe(resume_pipe) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(resume_pipe[1]);
        _exit((int)get(variant, 1, &(maker){.midway = pause_midway}));
    }
    char byte;
    close(midway_pipe[1]);
    assert_int_equal(read(midway_pipe[0], &byte, 1), 1);
    return child;
}

typedef struct listing {
    int count;
    char path[256], label[256]; /* of the last entry */
    uint64_t bytes;
} listing;

static void note_entry(void *user, const saker_cache_entry *entry) {
    listing *found = user;
    found->count++;
    found->bytes = entry->bytes;
    snprintf(found->path, sizeof found->path, "%s", entry->path);
    snprintf(found->label, sizeof found->label, "%s: %s", entry->source, entry->variant);
}

static listing list(void) {
    listing found = {0};
    assert_ok(saker_cache_list(note_entry, &found, &test_error));
    return found;
}

static void a_file_is_made_once_and_listed(void **state) {
    (void)state;
    maker self = {0};
    assert_int_equal(list().count, 0);
    assert_ok(get("4 bits", 1, &self));
    assert_ok(get("4 bits", 1, &self));
    assert_int_equal(self.fills, 1);
    assert_int_equal(count_files("cache"), 1);
    write_text("cache/mine.saker", "the user's");
    listing found = list();
    assert_int_equal(found.count, 1);
    assert_string_equal(found.label, "/source: 4 bits");
    assert_in_range(found.bytes, PAYLOAD_SIZE, PAYLOAD_SIZE + 1000);
}

static void a_new_key_replaces_only_its_own_variant(void **state) {
    (void)state;
    maker self = {0};
    assert_ok(get("4 bits", 1, &self));
    assert_ok(get("8 bits", 1, &self));
    assert_ok(get("4 bits", 2, &self));
    assert_ok(get("8 bits", 1, &self));
    assert_int_equal(self.fills, 3);
    assert_int_equal(count_files("cache"), 2);
}

static void a_damaged_file_is_made_again(void **state) {
    (void)state;
    maker self = {0};
    assert_ok(get("4 bits", 1, &self));
    listing found = list();
    sk_buffer file = read_bytes(found.path);
    file.data[file.size / 2] ^= 1;
    size_t sizes[] = {0, file.size / 2, file.size};
    for (int i = 0; i < 3; i++) {
        write_bytes(found.path, file.data, sizes[i]);
        assert_string_equal(list().label, ": damaged");
        assert_ok(get("4 bits", 1, &self));
        assert_int_equal(self.fills, i + 2);
    }
    sk_buffer_free(&file);
}

static void a_full_disk_leaves_nothing(void **state) {
    (void)state;
    maker self = {0};
    for (size_t limit = 1; limit < PAYLOAD_SIZE + 200; limit += limit < PAYLOAD_SIZE ? 50000 : 50) {
        limit_file_size(limit);
        saker_status status = get("4 bits", 1, &self);
        limit_file_size(0);
        assert_fails(status, SAKER_ERROR_IO, ".saker: cannot write");
        assert_int_equal(count_files("cache"), 0);
    }
    assert_ok(get("4 bits", 1, &self));
}

static void a_second_process_waits_for_the_first(void **state) {
    (void)state;
    pid_t child = start_other_maker("4 bits");
    assert_int_equal(list().count, 0);
    assert_ok(get("8 bits", 1, &(maker){.impatient = true})); /* its sweep spares a live lock */
    assert_fails(get("4 bits", 1, &(maker){.impatient = true}), SAKER_ERROR_CANCELLED, "cancelled");
    maker self = {0};
    assert_ok(get("4 bits", 1, &self));
    assert_true(self.waits > 0 && self.fills == 0);
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    assert_int_equal(count_files("cache"), 2);
}

static void a_killed_maker_is_cleaned_up_after(void **state) {
    (void)state;
    const char *next_variants[] = {"8 bits", "4 bits"};
    for (int i = 0; i < 2; i++) {
        pid_t child = start_other_maker("4 bits");
        assert_true(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
        assert_int_equal(list().count, i);
        maker self = {.impatient = true};
        assert_ok(get(next_variants[i], 1, &self));
        assert_int_equal(self.fills, 1);
        assert_int_equal(count_files("cache"), i + 1);
    }
}

static void the_folder_follows_the_environment(void **state) {
    (void)state;
    maker self = {0};
    write_text("file", "");
    setenv("SAKER_CACHE", "file/cache", 1);
    assert_fails(get("4 bits", 1, &self), SAKER_ERROR_IO, "SAKER_CACHE");
    setenv("SAKER_CACHE", "", 1);
    setenv("XDG_CACHE_HOME", "shared", 1);
    setenv("HOME", "home", 1);
    assert_ok(get("4 bits", 1, &self));
    assert_int_equal(count_files("shared/saker"), 1);
    unsetenv("XDG_CACHE_HOME");
    assert_ok(get("4 bits", 1, &self));
    assert_int_equal(count_files("home/.cache/saker"), 1);
    unsetenv("HOME");
    assert_fails(get("4 bits", 1, &self), SAKER_ERROR_IO, "no cache folder");
    setenv("SAKER_CACHE", "cache", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_is_made_once_and_listed),
        scratch_test(a_new_key_replaces_only_its_own_variant),
        scratch_test(a_damaged_file_is_made_again),
        scratch_test(a_full_disk_leaves_nothing),
        scratch_test(a_second_process_waits_for_the_first),
        scratch_test(a_killed_maker_is_cleaned_up_after),
        scratch_test(the_folder_follows_the_environment),
    };
    setenv("SAKER_CACHE", "cache", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
