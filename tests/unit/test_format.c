/* Checkpoints from the inside. tests/e2e/test_bad_models.py has the messages for damaged ones. */
#include "scratch_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/number.h"
#include "format/foreign.h"
#include "format/packed_layout.h"
#include "format/packed_writer.h"

/* Written by write_sample in format version 1. It never changes. */
#define VERSION_1_SAMPLE FIXTURES "/container-v1.saker"

enum { CORRUPTIONS = 1500 };

static const sk_encoding sample_encoding = {
    3, 32, SK_TYPE_BF16, .has_bias = true, .has_column_scales = true, .rotated = true};
static const float sample_gains[] = {1, 2, 3};

static sk_checkpoint *open_whole(const char *path) {
    sk_checkpoint *checkpoint;
    assert_ok(sk_checkpoint_open(path, SK_WITH_TENSORS, &checkpoint, &test_error));
    return checkpoint;
}

static void copy_file(const char *from, const char *to) {
    sk_buffer contents = read_bytes(from);
    write_bytes(to, contents.data, contents.size);
    sk_buffer_free(&contents);
}

static void copy_mlx_fixture(void) {
    copy_file(FIXTURES "/mlx-2/config.json", "config.json");
    copy_file(FIXTURES "/mlx-2/model.safetensors", "model.safetensors");
}

static void write_sample(const char *path) {
    static const char codes[2048] = "codes";
    sk_tensor tensors[] = {
        {.name = "norm",
         .type = SK_TYPE_F32,
         .rank = 1,
         .shape = {3},
         .data = sample_gains,
         .size = sizeof sample_gains},
        {.name = "matrix",
         .type = SK_TYPE_PACKED,
         .encoding = sample_encoding,
         .rank = 2,
         .shape = {17, 40},
         .data = codes,
         .size = sk_packed_bytes(&sample_encoding, 17, 40)},
    };
    sk_packed_writer *writer;
    assert_ok(sk_packed_create(path, "/a \"b\"\n\xff\xc3\xa9", "3 bits", &writer, &test_error));
    assert_ok(
        sk_packed_add_attachment(writer, "config.json", (sk_bytes){"{\"a\":7}", 7}, &test_error));
    for (size_t i = 0; i < SK_COUNT(tensors); i++)
        assert_ok(sk_packed_add_tensor(writer, &tensors[i], &test_error));
    assert_ok(sk_packed_add_attachment(writer, "empty", (sk_bytes){0}, &test_error));
    assert_ok(sk_packed_commit(writer, &test_error));
    sk_packed_close(writer);
}

static void shards_become_one_directory(void **state) {
    (void)state;
    sk_checkpoint *checkpoint = open_whole(FIXTURES "/llama");
    assert_non_null(sk_checkpoint_tensor_at(checkpoint, 20));
    assert_null(sk_checkpoint_tensor_at(checkpoint, 21));
    assert_null(sk_checkpoint_tensor(checkpoint, "model.layers.2.mlp.up_proj.weight"));
    const sk_tensor *query =
        sk_checkpoint_tensor(checkpoint, "model.layers.1.self_attn.q_proj.weight");
    assert_true(query->type == SK_TYPE_BF16 && query->rank == 2);
    assert_true(query->shape[0] == 144 && query->shape[1] == 72);
    assert_false(sk_checkpoint_is_packed(checkpoint) ||
                 sk_checkpoint_storage(checkpoint) == SK_STORED_AS_FOREIGN_CODES);
    sk_checkpoint_close(checkpoint);
}

static void mlx_modules_take_their_own_settings(void **state) {
    (void)state;
    static const struct {
        const char *module;
        int bits, group;
    } cases[] = {{"model.embed_tokens", 8, 32},
                 {"model.layers.1.mlp.down_proj", 5, 128},
                 {"model.layers.0.mlp.up_proj", 4, 64},
                 {"model.layers.1.mlp.up_proj", 0, 0}};
    sk_checkpoint *checkpoint = open_whole(FIXTURES "/mlx-mixed");
    assert_int_equal(sk_checkpoint_storage(checkpoint), SK_STORED_AS_FOREIGN_CODES);
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_foreign_matrix matrix;
        assert_ok(sk_foreign_find(checkpoint, cases[i].module, &matrix, &test_error));
        assert_true(matrix.encoding.bits == cases[i].bits &&
                    (int)matrix.block_columns == cases[i].group);
        assert_int_equal(matrix.tensor != NULL, cases[i].bits != 0);
        assert_int_equal(matrix.columns, cases[i].bits ? 128 : 0);
    }
    sk_checkpoint_close(checkpoint);
}

static uint64_t identity_with(const char *template_file) {
    sk_checkpoint *checkpoint = open_whole(".");
    assert_ok(sk_checkpoint_attach(checkpoint, "chat_template.jinja", template_file, &test_error));
    uint64_t identity = sk_checkpoint_identity(checkpoint);
    sk_checkpoint_close(checkpoint);
    return identity;
}

static void the_identity_follows_every_file(void **state) {
    (void)state;
    copy_mlx_fixture();
    write_text("a", "a");
    write_text("b", "b");
    uint64_t first = identity_with(NULL);
    assert_int_equal(identity_with(NULL), first);
    assert_int_not_equal(identity_with("a"), first);
    assert_int_not_equal(identity_with("a"), identity_with("b"));
    write_text("generation_config.json", "{}");
    uint64_t second = identity_with(NULL);
    assert_int_not_equal(second, first);
    struct timespec times[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
    assert_int_equal(utimensat(AT_FDCWD, "model.safetensors", times, 0), 0);
    assert_int_not_equal(identity_with(NULL), second);
}

static void an_attached_pipe_replaces_the_file(void **state) {
    (void)state;
    int ends[2];
    char path[32];
    assert_true(pipe(ends) == 0 && write(ends[1], "piped", 5) == 5 && close(ends[1]) == 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    write_text("tokenizer.json", "its own");
    sk_checkpoint *checkpoint;
    assert_ok(sk_checkpoint_open(".", SK_ATTACHMENTS_ONLY, &checkpoint, &test_error));
    assert_ok(sk_checkpoint_attach(checkpoint, "tokenizer.json", path, &test_error));
    assert_null(sk_checkpoint_attachment_at(checkpoint, 1));
    sk_bytes bytes = sk_checkpoint_attachment(checkpoint, "tokenizer.json")->bytes;
    assert_true(bytes.size == 5 && memcmp(bytes.data, "piped", 5) == 0);
    sk_checkpoint_close(checkpoint);
    close(ends[0]);
}

static void the_same_input_gives_the_same_bytes(void **state) {
    (void)state;
    write_sample("sample");
    sk_buffer written = read_bytes("sample"), stored = read_bytes(VERSION_1_SAMPLE);
    assert_int_equal(written.size, stored.size);
    assert_memory_equal(written.data, stored.data, stored.size);
    sk_buffer_free(&written);
    sk_buffer_free(&stored);
}

static void version_1_stays_readable(void **state) {
    (void)state;
    sk_checkpoint *checkpoint = open_whole(VERSION_1_SAMPLE);
    assert_true(sk_checkpoint_is_packed(checkpoint));
    assert_int_equal(json_object_get_int(sk_json_get(sk_checkpoint_config(checkpoint), "a")), 7);
    assert_int_equal(sk_checkpoint_attachment(checkpoint, "empty")->bytes.size, 0);
    assert_memory_equal(sk_checkpoint_tensor(checkpoint, "norm")->data, sample_gains,
                        sizeof sample_gains);
    const sk_tensor *matrix = sk_checkpoint_tensor(checkpoint, "matrix");
    sk_encoding encoding = matrix->encoding;
    assert_true(encoding.bits == 3 && encoding.group == 32 && encoding.scale_type == SK_TYPE_BF16);
    assert_true(encoding.has_bias && encoding.has_column_scales && encoding.rotated);
    assert_true(matrix->shape[0] == 17 && matrix->shape[1] == 40);
    assert_int_equal((uintptr_t)matrix->data % SK_PACKED_ALIGNMENT, 0);
    assert_string_equal(matrix->data, "codes");
    sk_checkpoint_close(checkpoint);
}

static sk_packed_trailer trailer_of(const sk_buffer *file) {
    sk_packed_trailer trailer;
    memcpy(&trailer, file->data + file->size - sizeof trailer, sizeof trailer);
    return trailer;
}

/* Makes the checksum fit a directory that was edited in place. */
static void reseal(sk_buffer *file) {
    sk_packed_trailer trailer = trailer_of(file);
    char *end = file->data + file->size - sizeof trailer;
    trailer.directory_checksum = sk_hash(0, end - trailer.directory_size, trailer.directory_size);
    memcpy(end, &trailer, sizeof trailer);
}

static void what_a_later_release_might_write_is_refused(void **state) {
    (void)state;
    static const char *const edits[][3] = {
        {"\r\n\1", "\r\n\2", "format version 2"},
        {"\"rotated", "\"lattice", "matrix: unknown field \"lattice\""},
        {"\"group\":32", "\"group\":16", "groups of 16"},
        {"\"bits\":3", "\"bits\":1", "1 bits"},
        {"BF16", "E8M0", "unknown scale_type \"E8M0\""},
        {"F32", "C64", "norm: unknown type \"C64\""},
    };
    for (size_t i = 0; i < SK_COUNT(edits); i++) {
        sk_buffer file = read_bytes(VERSION_1_SAMPLE);
        size_t size = strlen(edits[i][0]);
        memmove(memmem(file.data, file.size, edits[i][0], size), edits[i][1], size);
        reseal(&file);
        write_bytes("sample", file.data, file.size);
        sk_buffer_free(&file);
        sk_checkpoint *checkpoint;
        assert_fails(sk_checkpoint_open("sample", SK_WITH_TENSORS, &checkpoint, &test_error),
                     SAKER_ERROR_UNSUPPORTED, edits[i][2]);
    }
}

/* Changes a few bytes. Digits mostly become digits, so that much of the damage still parses. */
static void corrupt(char *data, size_t size, uint64_t seed) {
    for (uint64_t left = seed % 3 + 1; left > 0; left--) {
        seed = sk_mix(seed);
        char *byte = &data[(seed >> 16) % size];
        bool digit = *byte >= '0' && *byte <= '9';
        *byte = (char)(digit && seed % 8 ? '0' + (seed >> 3) % 10 : seed >> 8);
    }
}

static void assert_inside(const sk_buffer *file, const void *data, size_t size) {
    assert_non_null(memmem(file->data, file->size, data, size));
}

/* Returns whether `path` opened. If it did, all that it lends must be bytes of `file`. */
static bool survives(const char *path, const sk_buffer *file) {
    sk_checkpoint *checkpoint;
    test_error.message[0] = '\0';
    if (sk_checkpoint_open(path, SK_WITH_TENSORS, &checkpoint, &test_error) != SAKER_OK) {
        assert_true(checkpoint == NULL && test_error.message[0]);
        return false;
    }
    const sk_tensor *tensor;
    for (size_t i = 0; (tensor = sk_checkpoint_tensor_at(checkpoint, i)); i++)
        assert_inside(file, tensor->data, tensor->size);
    sk_foreign_matrix matrix;
    if (sk_foreign_find(checkpoint, "lm_head", &matrix, NULL) == SAKER_OK && matrix.tensor)
        assert_inside(file, matrix.tensor->data,
                      matrix.rows * matrix.columns * (size_t)matrix.encoding.bits / 8);
    sk_checkpoint_close(checkpoint);
    return true;
}

static void corrupt_safetensors_never_lend_wild_bytes(void **state) {
    (void)state;
    copy_mlx_fixture();
    int opened = 0;
    for (uint64_t seed = 0; seed < CORRUPTIONS; seed++) {
        sk_buffer file = read_bytes(FIXTURES "/mlx-2/model.safetensors");
        uint64_t header_size;
        memcpy(&header_size, file.data, sizeof header_size);
        corrupt(file.data, sizeof header_size + header_size, seed);
        write_bytes("model.safetensors", file.data, file.size);
        opened += survives(".", &file);
        sk_buffer_free(&file);
    }
    assert_in_range(opened, 1, CORRUPTIONS / 2);
}

static void corrupt_packed_files_never_lend_wild_bytes(void **state) {
    (void)state;
    int opened = 0;
    for (uint64_t seed = 0; seed < CORRUPTIONS; seed++) {
        sk_buffer file = read_bytes(VERSION_1_SAMPLE);
        write_bytes("cut", file.data, sk_mix(seed) % file.size);
        assert_false(survives("cut", &file));
        size_t size = trailer_of(&file).directory_size;
        corrupt(file.data + file.size - sizeof(sk_packed_trailer) - size, size, seed);
        reseal(&file);
        if (seed % 8 == 0)
            corrupt(file.data + file.size - sizeof(sk_packed_trailer), 8, seed);
        write_bytes("sample", file.data, file.size);
        opened += survives("sample", &file);
        sk_buffer_free(&file);
    }
    assert_in_range(opened, 1, CORRUPTIONS / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_become_one_directory),
        cmocka_unit_test(mlx_modules_take_their_own_settings),
        scratch_test(the_identity_follows_every_file),
        scratch_test(an_attached_pipe_replaces_the_file),
        scratch_test(the_same_input_gives_the_same_bytes),
        cmocka_unit_test(version_1_stays_readable),
        scratch_test(what_a_later_release_might_write_is_refused),
        scratch_test(corrupt_safetensors_never_lend_wild_bytes),
        scratch_test(corrupt_packed_files_never_lend_wild_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
