/* State that outlives its process: a scheduler's folder, and a sequence's. */
#include "replies.h"
#include "scratch_folder.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include "base/folder.h"
#include "base/hash.h"
#include "base/number.h"
#include "engine/model.h"
#include "state/archive.h"

#define RECORDS "state/*/*.record"
#define PAGES "state/*/*.page"

enum { SAMPLE_LENGTH = 70 };

static struct {
    size_t count;
    char last[1024];
} notices;

static void on_notice(void *user, const char *message) {
    (void)user;
    notices.count++;
    snprintf(notices.last, sizeof notices.last, "%s", message);
}

static saker_scheduler *restart(saker_scheduler *old, saker_scheduler_options options) {
    saker_scheduler_free(old);
    memset(&notices, 0, sizeof notices);
    options.state_folder = "state";
    options.on_notice = on_notice;
    return start_scheduler(options);
}

static const saker_scheduler_options defaults;

typedef struct listing {
    size_t count;
    uint64_t bytes;
    char paths[8][256]; /* the first ones, in order */
} listing;

static listing list(const char *pattern) {
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    listing files = {.count = found.gl_pathc};
    for (size_t i = 0; i < files.count; i++) {
        struct stat info;
        assert_int_equal(stat(found.gl_pathv[i], &info), 0);
        files.bytes += (uint64_t)info.st_size;
        if (i < SK_COUNT(files.paths))
            snprintf(files.paths[i], sizeof files.paths[i], "%s", found.gl_pathv[i]);
    }
    globfree(&found);
    return files;
}

static void check_disk_used(saker_scheduler *scheduler) {
    saker_scheduler_drain(scheduler);
    saker_scheduler_info info = describe(scheduler);
    assert_int_equal(info.disk_used, list("state/*/*").bytes);
    assert_true(info.disk_used <= info.disk_bytes);
}

static void a_conversation_survives_restarts_and_writes_only_new_pages(void **state) {
    (void)state;
    saker_scheduler *scheduler = restart(NULL, defaults);
    test_prompt chat = noise(1, 200);
    take_turn(scheduler, &chat, 10);
    for (size_t turn = 0; turn < 4; turn++) {
        scheduler = restart(scheduler, defaults);
        assert_int_equal(describe(scheduler).memory_used, 0);
        size_t held = chat.count - 1;
        add_noise(&chat, turn, 20);
        assert_int_equal(take_turn(scheduler, &chat, 10), held);
        check_disk_used(scheduler);
        saker_scheduler_info info = describe(scheduler);
        assert_int_equal(info.restored_tokens, held);
        assert_int_equal(info.computed_tokens, 30);
        size_t pages = sk_page_count(chat.count - 1);
        size_t new_pages = pages - held / PAGE_TOKENS;
        assert_in_range(info.written_bytes, bytes_of_pages(new_pages),
                        budget_of_pages(new_pages + 1) - 1);
        assert_int_equal(list(PAGES).count, pages);
        assert_int_equal(list(RECORDS).count, 1);
        assert_int_equal(notices.count, 0);
    }
    saker_scheduler_free(scheduler);
}

static void branches_share_their_files_and_are_read_once(void **state) {
    (void)state;
    saker_scheduler *scheduler = restart(NULL, defaults);
    static test_prompt branches[3];
    for (size_t i = 0; i < 3; i++) {
        branches[i] = noise(0, 140);
        add_noise(&branches[i], i, 10);
        take_turn(scheduler, &branches[i], 1);
    }
    scheduler = restart(scheduler, defaults);
    assert_int_equal(list(PAGES).count, 2 + 3);
    saker_generate_options options = sampling(3, 0);
    saker_request *requests[3];
    hold_scheduler(scheduler);
    for (size_t i = 0; i < 3; i++)
        requests[i] = submit(scheduler, &branches[i], &options);
    release_scheduler();
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(check_reply(requests[i], &branches[i], options).reused_tokens, 150);
    assert_int_equal(describe(scheduler).restored_tokens, 140 + 3 * 10);
    saker_scheduler_free(scheduler);
}

static void what_memory_cannot_hold_comes_back_from_the_disk(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        restart(NULL, (saker_scheduler_options){.memory_bytes = budget_of_pages(5)});
    test_prompt chats[3] = {0};
    saker_generate_options options = sampling(40, 0);
    for (size_t turn = 0; turn < 4; turn++) {
        saker_request *requests[3];
        size_t held[3];
        for (size_t i = 0; i < 3; i++) {
            held[i] = turn ? chats[i].count - 1 : 0;
            add_noise(&chats[i], 3 * turn + i, 35);
            requests[i] = submit(scheduler, &chats[i], &options);
        }
        for (size_t i = 0; i < 3; i++)
            assert_int_equal(check_reply(requests[i], &chats[i], options).reused_tokens, held[i]);
    }
    assert_int_equal(describe(scheduler).computed_tokens, 3 * (chats[0].count - 1));
    check_disk_used(scheduler);
    saker_scheduler_free(scheduler);
}

static void the_disk_budget_holds(void **state) {
    (void)state;
    saker_scheduler_options options = {.disk_bytes = bytes_of_pages(7)};
    saker_scheduler *scheduler = restart(NULL, options);
    test_prompt chat = noise(0, 200);
    take_turn(scheduler, &chat, 1);
    for (size_t i = 1; i < 12; i++) {
        test_prompt title = noise(i, 10);
        take_turn(scheduler, &title, 1);
        check_disk_used(scheduler);
    }
    scheduler = restart(scheduler, options);
    assert_int_equal(take_turn(scheduler, &chat, 1), 200);

    options.disk_bytes = bytes_of_pages(3);
    scheduler = restart(scheduler, options);
    check_disk_used(scheduler);
    take_turn(scheduler, &chat, 1);
    check_disk_used(scheduler);
    assert_non_null(strstr(notices.last, "does not fit the disk budget"));
    scheduler = restart(scheduler, options);
    assert_int_equal(take_turn(scheduler, &chat, 1), 2 * PAGE_TOKENS);
    saker_scheduler_free(scheduler);
}

static void a_full_disk_costs_one_notice_and_no_reply(void **state) {
    (void)state;
    saker_scheduler *scheduler = restart(NULL, defaults);
    test_prompt chat = noise(0, 100);
    take_turn(scheduler, &chat, 1);
    saker_scheduler_drain(scheduler);
    limit_file_size(1000);
    for (size_t turn = 0; turn < 3; turn++)
        take_turn(scheduler, &chat, 30);
    saker_scheduler_drain(scheduler);
    limit_file_size(0);
    assert_int_equal(notices.count, 1);
    check_disk_used(scheduler);
    scheduler = restart(scheduler, defaults);
    assert_int_equal(take_turn(scheduler, &chat, 1), 100);
    saker_scheduler_free(scheduler);
}

static void flip(const char *path, size_t offset) {
    sk_buffer bytes = read_bytes(path);
    bytes.data[offset % bytes.size] ^= 4;
    write_bytes(path, bytes.data, bytes.size);
    sk_buffer_free(&bytes);
}

static void copy(const char *from, const char *to) {
    sk_buffer bytes = read_bytes(from);
    write_bytes(to, bytes.data, bytes.size);
    sk_buffer_free(&bytes);
}

/* Returns the tokens reused despite the damage, which the next start finds mended. */
static size_t recover(const test_prompt *chat) {
    test_prompt turn = *chat;
    saker_scheduler *scheduler = restart(NULL, defaults);
    size_t reused = take_turn(scheduler, &turn, 1);
    check_disk_used(scheduler);
    assert_int_equal(notices.count, 1);
    scheduler = restart(scheduler, defaults);
    turn = *chat;
    assert_int_equal(take_turn(scheduler, &turn, 1), chat->count - 1);
    check_disk_used(scheduler);
    assert_int_equal(notices.count, 0);
    saker_scheduler_free(scheduler);
    assert_int_equal(list("state/*/*").count, 4);
    return reused;
}

static test_prompt save_three_pages(void) {
    test_prompt chat = noise(0, 150), turn = chat;
    saker_scheduler *scheduler = restart(NULL, defaults);
    take_turn(scheduler, &turn, 1);
    saker_scheduler_free(scheduler);
    return chat;
}

static void damaged_files_are_never_used(void **state) {
    (void)state;
    test_prompt chat = save_three_pages();
    const size_t places[] = {0, 9, 12, 16, 24, 33, 500};
    for (size_t i = 0; i < SK_COUNT(places); i++) {
        flip(list(RECORDS).paths[0], places[i]);
        assert_int_equal(recover(&chat), 0);
        assert_int_equal(truncate(list(RECORDS).paths[0], (off_t)places[i]), 0);
        assert_int_equal(recover(&chat), 0);
        flip(list(PAGES).paths[1], places[i]);
        assert_int_equal(recover(&chat), PAGE_TOKENS);
        assert_int_equal(truncate(list(PAGES).paths[2], (off_t)places[i]), 0);
        assert_int_equal(recover(&chat), 2 * PAGE_TOKENS);
    }
    listing pages = list(PAGES);
    copy(pages.paths[0], pages.paths[1]);
    assert_int_equal(recover(&chat), PAGE_TOKENS);
    assert_int_equal(unlink(list(PAGES).paths[0]), 0);
    assert_int_equal(recover(&chat), 0);
}

static void what_a_kill_leaves_is_tidied_and_other_files_stay(void **state) {
    (void)state;
    test_prompt chat = save_three_pages();
    listing folder = list("state/*");
    assert_int_equal(chdir(folder.paths[0]), 0);
    copy(list("*.page").paths[0], "00000000000000a0.page");
    copy(list("*.record").paths[0], "00000000000000a1.record");
    write_text(".00000000000000a2.saker-partial", "half");
    write_text("notes.txt", "mine");
    assert_int_equal(chdir("../.."), 0);

    saker_scheduler *scheduler = restart(NULL, defaults);
    assert_int_equal(notices.count, 0);
    assert_int_equal(list("state/*/00000000000000a*").count + list("state/*/.0*").count, 0);
    assert_int_equal(list("state/*/notes.txt").count, 1);
    assert_int_equal(take_turn(scheduler, &chat, 1), 149);
    saker_scheduler_free(scheduler);
}

static void set_version(const char *path, uint32_t version) {
    enum { VERSION_OFFSET = 8, HEADER_SIZE = 24 };
    sk_buffer file = read_bytes(path);
    memcpy(file.data + VERSION_OFFSET, &version, sizeof version);
    uint64_t checksum = sk_checksum(sk_hash(0, file.data, HEADER_SIZE), file.data + HEADER_SIZE,
                                    file.size - SK_STATE_FILE_OVERHEAD);
    memcpy(file.data + file.size - sizeof checksum, &checksum, sizeof checksum);
    write_bytes(path, file.data, file.size);
    sk_buffer_free(&file);
}

static void a_later_version_keeps_its_record_and_its_pages(void **state) {
    (void)state;
    test_prompt chat = save_three_pages(), other = noise(1, 10);
    listing records = list(RECORDS);
    set_version(records.paths[0], 2);
    saker_scheduler *scheduler = restart(NULL, defaults);
    assert_non_null(strstr(notices.last, "version 2, and this Saker reads up to 1; it is left"));
    take_turn(scheduler, &other, 1);
    saker_scheduler_drain(scheduler);
    set_version(records.paths[0], 1);
    scheduler = restart(scheduler, defaults);
    assert_int_equal(take_turn(scheduler, &chat, 1), 149);
    saker_scheduler_free(scheduler);
}

/* Saves records of one page each under another key, as if they were written at `time`. */
static sk_archive *open_neighbour(uint64_t key, int32_t records, time_t time) {
    sk_archive_options options = {.path = "state", .key = key, .budget = UINT64_MAX};
    sk_archive *archive;
    assert_ok(sk_archive_open(&options, &archive, &test_error));
    sk_buffer page = {0};
    memset(sk_buffer_extend(&page, bytes_of_pages(1)), 0, bytes_of_pages(1));
    for (saker_token token = 0; token < records; token++) {
        assert_ok(sk_archive_begin(archive, (sk_prefix){&token, 1, 0}, &test_error));
        assert_ok(sk_archive_put(archive, 0, (sk_bytes){page.data, page.size}, &test_error));
        assert_ok(sk_archive_commit(archive, 1, &test_error));
    }
    sk_buffer_free(&page);
    char pattern[64];
    snprintf(pattern, sizeof pattern, "state/%016" PRIx64 "/0*", key);
    listing files = list(pattern);
    for (size_t i = 0; i < files.count; i++)
        assert_int_equal(utime(files.paths[i], &(struct utimbuf){time, time}), 0);
    return archive;
}

static void other_models_give_way_first_unless_they_are_in_use(void **state) {
    (void)state;
    sk_archive_close(open_neighbour(1, 3, 3000));
    sk_archive_close(open_neighbour(2, 2, 2000));
    assert_ok(sk_file_make_folders("state/0000000000000009", &test_error)); /* not Saker's */
    saker_scheduler_options options = {.disk_bytes = bytes_of_pages(7) - 1};
    saker_scheduler *scheduler = restart(NULL, options);
    assert_int_equal(notices.count, 2);
    test_prompt first = noise(0, 100), second = noise(1, 100), third = noise(2, 100);
    take_turn(scheduler, &first, 1);
    check_disk_used(scheduler);
    assert_int_equal(list("state/0000000000000001/*.page").count, 3);
    assert_int_equal(list("state/0000000000000002/*.page").count, 1);
    take_turn(scheduler, &second, 1);
    check_disk_used(scheduler);
    assert_int_equal(list("state/0000000000000001/*.page").count, 2);
    assert_int_equal(list("state/0000000000000002").count, 0);

    sk_archive *in_use = open_neighbour(1, 0, 3000);
    take_turn(scheduler, &third, 1);
    saker_scheduler_drain(scheduler);
    assert_int_equal(list(PAGES).count, 2 + 6);
    sk_archive_close(in_use);

    scheduler = restart(scheduler, options);
    check_disk_used(scheduler);
    assert_int_equal(list("state/000000000000000?").count, 1);
    assert_int_equal(take_turn(scheduler, &first, 1), 100);
    saker_scheduler_free(scheduler);
}

static void a_folder_is_private_and_has_one_user(void **state) {
    (void)state;
    save_three_pages();
    saker_scheduler *scheduler = restart(NULL, defaults), *second;
    const char *paths[] = {"state", "state/*", RECORDS, PAGES};
    for (size_t i = 0; i < SK_COUNT(paths); i++) {
        struct stat info;
        assert_int_equal(stat(list(paths[i]).paths[0], &info), 0);
        assert_int_equal(info.st_mode & (S_IRWXG | S_IRWXO), 0);
    }
    saker_scheduler_options options = {.size = sizeof options, .state_folder = "state"};
    assert_fails(saker_scheduler_create(tiny_model, &options, &second, &test_error), SAKER_ERROR_IO,
                 "in use by another process");
    write_text("file", "");
    options.state_folder = "file";
    assert_fails(saker_scheduler_create(tiny_model, &options, &second, &test_error), SAKER_ERROR_IO,
                 "file/");
    saker_scheduler_free(scheduler);
}

static saker_sequence *new_sequence(saker_model *model, int32_t window) {
    saker_sequence_options options = {sizeof options, .window = window,
                                      .sink_tokens = window ? 4 : 0};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(model, &options, &sequence, &test_error));
    return sequence;
}

/* Checks that the two go on alike, and frees the second. */
static void expect_same(saker_sequence *sequence, saker_sequence *loaded) {
    size_t length = saker_sequence_length(sequence);
    assert_int_equal(saker_sequence_length(loaded), length);
    assert_memory_equal(saker_sequence_tokens(loaded), saker_sequence_tokens(sequence),
                        length * sizeof(saker_token));
    float logits[2][TINY_VOCABULARY];
    assert_ok(saker_sequence_append(sequence, &(saker_token){7}, 1, logits[0], NULL, &test_error));
    assert_ok(saker_sequence_append(loaded, &(saker_token){7}, 1, logits[1], NULL, &test_error));
    assert_memory_equal(logits[0], logits[1], sizeof logits[0]);
    saker_sequence_free(loaded);
}

static void a_window_keeps_only_its_pages_on_disk(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(tiny_model, 80);
    for (size_t turn = 0; turn < 12; turn++) {
        test_prompt more = noise(turn, 75);
        assert_ok(
            saker_sequence_append(sequence, more.tokens, more.count, NULL, NULL, &test_error));
        if (turn % 5 == 4) /* to less than was saved, and to state that was released */
            assert_ok(saker_sequence_rewind(sequence, 30 * turn, NULL, &test_error));
        saker_sequence_set_floor(sequence, saker_sequence_length(sequence));
        assert_ok(saker_sequence_save(sequence, "state", &test_error));
        assert_int_equal(list(RECORDS).count, 1);
        assert_in_range(list(PAGES).count, 2, 4);
        saker_sequence *loaded = new_sequence(tiny_model, 80);
        assert_ok(saker_sequence_load(loaded, "state", &test_error));
        expect_same(sequence, loaded);
    }
    assert_fails(saker_sequence_load(sequence, "state", &test_error), SAKER_ERROR_ARGUMENT,
                 "empty");
    assert_ok(saker_sequence_rewind(sequence, 0, NULL, &test_error));
    assert_ok(saker_sequence_save(sequence, "state", &test_error));
    assert_int_equal(list("state/*").count, 0);
    assert_fails(saker_sequence_load(sequence, "state", &test_error), SAKER_ERROR_IO, "no saved");
    assert_fails(saker_sequence_load(sequence, "absent", &test_error), SAKER_ERROR_IO, "absent");
    assert_int_equal(list("absent").count, 0);
    saker_sequence_free(sequence);
}

static void a_token_outside_the_vocabulary_is_damage(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(tiny_model, 0);
    test_prompt text = noise(0, SAMPLE_LENGTH);
    assert_ok(saker_sequence_append(sequence, text.tokens, text.count, NULL, NULL, &test_error));
    sequence->tokens[SAMPLE_LENGTH - 1] = TINY_VOCABULARY;
    assert_ok(saker_sequence_save(sequence, "state", &test_error));
    saker_sequence_free(sequence);
    sequence = new_sequence(tiny_model, 0);
    assert_fails(saker_sequence_load(sequence, "state", &test_error), SAKER_ERROR_FORMAT,
                 "token 101 is outside the vocabulary");
    assert_int_equal(saker_sequence_length(sequence), SK_PAGE_TOKENS);
    saker_sequence_free(sequence);
}

static void a_window_without_its_sinks_is_not_used(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(tiny_model, 8);
    test_prompt text = noise(0, 80);
    assert_ok(saker_sequence_append(sequence, text.tokens, text.count, NULL, NULL, &test_error));
    sequence->timeline.sinks = 0;
    saker_sequence_set_floor(sequence, text.count);
    sequence->timeline.sinks = 4;
    assert_ok(saker_sequence_save(sequence, "state", &test_error));
    saker_sequence_free(sequence);
    sequence = new_sequence(tiny_model, 8);
    assert_ok(saker_sequence_load(sequence, "state", &test_error));
    assert_int_equal(saker_sequence_length(sequence), 0);
    saker_sequence_free(sequence);
}

static saker_status load_with(const char *path, saker_model_options options, int32_t window) {
    options.size = sizeof options;
    saker_model *model;
    assert_ok(saker_model_load(path, &options, &model, &test_error));
    saker_sequence *sequence = new_sequence(model, window);
    saker_status status = saker_sequence_load(sequence, "state", &test_error);
    assert_int_equal(saker_sequence_length(sequence), status == SAKER_OK ? 150 : 0);
    saker_sequence_free(sequence);
    saker_model_free(model);
    return status;
}

static void state_belongs_to_one_form_of_latent_attention(void **state) {
    (void)state;
    save_three_pages();
    saker_model_options options = {.threads = 1, .rebuilt_mla = true};
    assert_fails(load_with(LATENT_FIXTURE, options, 0), SAKER_ERROR_UNSUPPORTED, "another");
    options.rebuilt_mla = false;
    assert_ok(load_with(LATENT_FIXTURE, options, 0));
}

static void state_belongs_to_weights_and_settings_but_to_no_path(void **state) {
    (void)state;
    save_three_pages();
    const saker_model_options plain = {.threads = 1};
    assert_ok(saker_model_save(tiny_model, "moved.saker", &test_error));
    assert_ok(load_with("moved.saker", (saker_model_options){.threads = 2, .isa = "ref"}, 0));

    const saker_model_options others[] = {{.bits = 8}, {.kv_bits = 8}, {.exact = true}};
    for (size_t i = 0; i < SK_COUNT(others); i++)
        assert_fails(load_with(FIXTURES "/llama", others[i], 0), SAKER_ERROR_UNSUPPORTED,
                     "another");
    assert_fails(load_with(FIXTURES "/llama", plain, 300), SAKER_ERROR_UNSUPPORTED, "another");
    assert_fails(load_with(FIXTURES "/qwen2", plain, 0), SAKER_ERROR_UNSUPPORTED, "another");
    flip("moved.saker", 64 + 1); /* one weight, of a token that the model has not seen */
    assert_fails(load_with("moved.saker", plain, 0), SAKER_ERROR_UNSUPPORTED, "another");
    assert_int_equal(list("state/*").count, 1);
    assert_ok(load_with(FIXTURES "/llama", plain, 0));
}

/* Copies the sample, since opening an archive may change it. Returns its key. */
static uint64_t copy_sample(void) {
    listing files = list(FIXTURES "/state-v1/*/*");
    assert_int_equal(files.count, 3);
    const char *name = NULL;
    for (size_t i = 0; i < files.count; i++) {
        name = files.paths[i] + strlen(FIXTURES "/state-v1/");
        char path[256];
        snprintf(path, sizeof path, "state/%.16s", name);
        assert_ok(sk_file_make_folders(path, &test_error));
        snprintf(path, sizeof path, "state/%.64s", name);
        copy(files.paths[i], path);
    }
    return name ? strtoull(name, NULL, 16) : 0;
}

static void the_sample_of_version_1_opens(void **state) {
    (void)state;
    test_prompt text = noise(0, SAMPLE_LENGTH);
    sk_archive_options options = {.path = "state", .key = copy_sample(), .budget = UINT64_MAX};
    sk_archive *archive;
    assert_ok(sk_archive_open(&options, &archive, &test_error));
    sk_match match = sk_prefix_find(&archive->records, (sk_prefix){text.tokens, text.count, 0});
    assert_int_equal(match.length, SAMPLE_LENGTH);
    for (size_t page = 0; page < 2; page++) {
        sk_state_file file;
        assert_ok(sk_archive_read(archive, match.leaf->value, page, &file, &test_error));
        assert_true(file.payload.size > 0);
        sk_file_unmap(&file.mapping);
    }
    sk_archive_close(archive);

    /* Once the numerics or the layout of a page have changed, the sample is another model's. */
    saker_scheduler *scheduler = restart(NULL, defaults);
    bool foreign = list("state/*").count == 2;
    assert_int_equal(notices.count, foreign);
    add_noise(&text, 1, 5);
    assert_int_equal(take_turn(scheduler, &text, 5), foreign ? 0 : SAMPLE_LENGTH);
    saker_scheduler_free(scheduler);
    assert_int_equal(list(RECORDS).count, 1 + foreign);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_conversation_survives_restarts_and_writes_only_new_pages),
        scratch_test(branches_share_their_files_and_are_read_once),
        scratch_test(what_memory_cannot_hold_comes_back_from_the_disk),
        scratch_test(the_disk_budget_holds),
        scratch_test(a_full_disk_costs_one_notice_and_no_reply),
        scratch_test(damaged_files_are_never_used),
        scratch_test(what_a_kill_leaves_is_tidied_and_other_files_stay),
        scratch_test(a_token_outside_the_vocabulary_is_damage),
        scratch_test(a_window_without_its_sinks_is_not_used),
        scratch_test(a_later_version_keeps_its_record_and_its_pages),
        scratch_test(other_models_give_way_first_unless_they_are_in_use),
        scratch_test(a_folder_is_private_and_has_one_user),
        scratch_test(a_window_keeps_only_its_pages_on_disk),
        scratch_test(state_belongs_to_weights_and_settings_but_to_no_path),
        scratch_test(the_sample_of_version_1_opens),
    };
    const struct CMUnitTest hybrid_tests[] = {
        scratch_test(a_conversation_survives_restarts_and_writes_only_new_pages),
        scratch_test(what_memory_cannot_hold_comes_back_from_the_disk),
        scratch_test(a_full_disk_costs_one_notice_and_no_reply),
        scratch_test(what_a_kill_leaves_is_tidied_and_other_files_stay),
        scratch_test(a_window_keeps_only_its_pages_on_disk),
    };
    int failures = cmocka_run_group_tests(tests, load_tiny_model, free_tiny_model);
    tiny_fixture = HYBRID_FIXTURE;
    failures += cmocka_run_group_tests(hybrid_tests, load_tiny_model, free_tiny_model);
    const struct CMUnitTest latent_tests[] = {
        scratch_test(state_belongs_to_one_form_of_latent_attention),
        scratch_test(a_conversation_survives_restarts_and_writes_only_new_pages),
        scratch_test(what_memory_cannot_hold_comes_back_from_the_disk),
    };
    tiny_fixture = LATENT_FIXTURE;
    return failures + cmocka_run_group_tests(latent_tests, load_tiny_model, free_tiny_model);
}
