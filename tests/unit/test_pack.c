/* Packing that is cut off, and goes on. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "format/packed_writer.h"
#include "scratch_folder.h"
#include "toy_model.h"

typedef struct watcher {
    int tensors_left; /* before it cancels; negative for never */
    bool resumed;
} watcher;

static bool count_down(void *user) {
    watcher *self = user;
    return self->tensors_left > 0 && --self->tensors_left == 0;
}

static void on_notice(void *user, const char *message) {
    ((watcher *)user)->resumed |= strstr(message, "going on from") != NULL;
}

static watcher last;

static saker_status pack(const char *fixture, int bits, const char *out, int tensors) {
    last = (watcher){.tensors_left = tensors};
    saker_model_options options = {.size = sizeof options,
                                   .bits = bits,
                                   .threads = 1,
                                   .tokenizer_file = "tokenizer.json",
                                   .on_notice = on_notice,
                                   .cancel = count_down,
                                   .user = &last};
    return saker_model_pack(fixture, &options, out, &test_error);
}

/* Returns how many bytes differ. */
static size_t compare_files(const char *one, const char *other) {
    sk_buffer a = read_bytes(one), b = read_bytes(other);
    assert_int_equal(a.size, b.size);
    size_t different = 0;
    for (size_t i = 0; i < a.size; i++)
        different += a.data[i] != b.data[i];
    sk_buffer_free(&a);
    sk_buffer_free(&b);
    return different;
}

/* What a kill leaves beyond the last record. */
static void append_junk(const char *path) {
    FILE *file = fopen(path, "a");
    assert_non_null(file);
    fputs("half a tensor", file);
    fclose(file);
}

static void a_resumed_file_has_the_same_bytes(void **state) {
    (void)state;
    const char *mixture = FIXTURES "/qwen3_moe"; /* the first stop is within its calibration */
    assert_ok(pack(mixture, 4, "whole", -1));
    for (int tensors = 8; tensors < 100; tensors += 60) {
        assert_fails(pack(mixture, 4, "resumed", tensors), SAKER_ERROR_CANCELLED, "cancelled");
        assert_int_equal(access("resumed", F_OK), -1);
        append_junk("resumed.partial");
    }
    assert_ok(pack(mixture, 4, "resumed", -1));
    assert_true(last.resumed);
    assert_int_equal(compare_files("whole", "resumed"), 0);
    assert_int_equal(access("resumed.partial", F_OK), -1);
}

static const char mlx[] = FIXTURES "/qwen3_moe-mlx";

static void what_is_done_is_not_done_again(void **state) {
    (void)state;
    assert_ok(pack(mlx, 0, "whole", -1));
    assert_fails(pack(mlx, 0, "marked", 20), SAKER_ERROR_CANCELLED, "cancelled");
    sk_buffer partial = read_bytes("marked.partial");
    partial.data[1000] ^= 1;
    write_bytes("marked.partial", partial.data, partial.size);
    assert_ok(pack(mlx, 0, "marked", -1));
    assert_int_equal(compare_files("whole", "marked"), 1);

    write_bytes("marked.partial", partial.data, partial.size - 1); /* shorter than it says */
    assert_ok(pack(mlx, 0, "marked", -1));
    assert_int_equal(compare_files("whole", "marked"), 0);
    write_bytes("marked.partial", partial.data, partial.size);
    assert_ok(pack(FIXTURES "/llama", 0, "marked", -1)); /* another model's */
    assert_false(last.resumed);
    sk_buffer_free(&partial);
}

static void a_partial_file_of_the_first_version_is_taken_up(void **state) {
    (void)state;
    sk_buffer sample = read_bytes(FIXTURES "/partial-v1.saker.partial");
    write_bytes("old.partial", sample.data, sample.size);
    sk_buffer_free(&sample);
    sk_packed_writer *writer;
    float values[16];
    assert_ok(sk_packed_resume("old", 7, &writer, &test_error));
    assert_true(sk_packed_has_next(writer, sizeof values));
    assert_false(sk_packed_has_next(writer, sizeof values + 1));
    assert_ok(sk_packed_read_next(writer, values, sizeof values, &test_error));
    assert_true(values[15] == 15);
    sk_packed_close(writer);
}

static void nothing_else_is_overwritten(void **state) {
    (void)state;
    write_text("notes.partial", "mine");
    assert_fails(pack(mlx, 0, "notes", -1), SAKER_ERROR_IO, "notes.partial is in the way");
    assert_int_equal(access("notes.partial", F_OK), 0);
    sk_packed_writer *writer;
    assert_ok(sk_packed_resume("busy", 0, &writer, &test_error));
    assert_fails(pack(mlx, 0, "busy", -1), SAKER_ERROR_IO, "another process is writing it");
    assert_int_equal(access("busy.partial", F_OK), 0);
    assert_fails(sk_packed_expect(writer, (uint64_t)1 << 60, &test_error), SAKER_ERROR_IO,
                 "GB of disk space, and");
    sk_packed_close(writer);
}

static void an_outline_does_not_run(void **state) {
    (void)state;
    saker_model *model;
    saker_sequence *sequence;
    saker_model_options options = {.size = sizeof options, .threads = 1};
    assert_ok(saker_model_outline(mlx, &options, &model, &test_error));
    assert_fails(saker_sequence_create(model, NULL, &sequence, &test_error), SAKER_ERROR_ARGUMENT,
                 "outline");
    assert_fails(saker_model_save(model, "file", &test_error), SAKER_ERROR_ARGUMENT, "outline");
    saker_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resumed_file_has_the_same_bytes),
        cmocka_unit_test(what_is_done_is_not_done_again),
        cmocka_unit_test(a_partial_file_of_the_first_version_is_taken_up),
        cmocka_unit_test(nothing_else_is_overwritten),
        cmocka_unit_test(an_outline_does_not_run),
    };
    return cmocka_run_group_tests(tests, load_toy_model, unload_toy_model);
}
