/* A hybrid model's state: what is cheap to undo, what it costs, and that no way to a row changes
 * its bits. */
#include "replies.h"
#include "scratch_folder.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/folder.h"
#include "base/hash.h"
#include "base/number.h"
#include "engine/model.h"
#include "state/history.h"

#define SAMPLE FIXTURES "/state-v1-hybrid/"

enum { LENGTH = 1200, WINDOW = 40, SEQUENCES = 3 };

/* A text, and its logits from one step without a window and from one with. */
static saker_token text[LENGTH];
static float expected[2][LENGTH][TINY_VOCABULARY];

static saker_row rows[LENGTH];
static uint64_t seed;

static size_t draw(size_t below) {
    return sk_mix(++seed) % below;
}

static saker_sequence *new_sequence(int32_t window) {
    saker_sequence_options options = {sizeof options, .window = window,
                                      .sink_tokens = window ? 4 : 0};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(tiny_model, &options, &sequence, &test_error));
    return sequence;
}

static int set_up(void **state) {
    tiny_fixture = HYBRID_FIXTURE;
    assert_false(load_tiny_model(state));
    for (size_t i = 0; i < LENGTH; i++)
        text[i] = (saker_token)draw(TINY_VOCABULARY);
    for (size_t windowed = 0; windowed < 2; windowed++) {
        saker_sequence *sequence = new_sequence(windowed ? WINDOW : 0);
        for (size_t i = 0; i < LENGTH; i++)
            rows[i] = (saker_row){sequence, text[i], .logits = expected[windowed][i]};
        assert_ok(saker_step(tiny_model, rows, LENGTH, sizeof *rows, NULL, &test_error));
        saker_sequence_free(sequence);
    }
    return 0;
}

static size_t length_of(const saker_sequence *sequence) {
    return saker_sequence_length(sequence);
}

/* One step: `count` rows of the text, whose last is checked, and then `wrong` of other tokens. */
static void go_on(saker_sequence *sequence, size_t count, size_t wrong) {
    size_t start = length_of(sequence);
    float logits[TINY_VOCABULARY];
    for (size_t i = 0; i < count + wrong; i++)
        rows[i] = (saker_row){sequence, .token = i < count ? text[start + i] : 1};
    rows[count - 1].logits = logits;
    size_t most =
        sk_model_state_bytes(tiny_model) + sk_sequence_growth(sequence, start + count + wrong);
    assert_ok(saker_step(tiny_model, rows, count + wrong, sizeof *rows, NULL, &test_error));
    assert_memory_equal(logits, expected[sequence->timeline.window != 0][start + count - 1],
                        sizeof logits);
    assert_true(sk_model_state_bytes(tiny_model) <= most);
}

static void expect_reach(const saker_sequence *sequence, size_t end) {
    for (size_t length = end - SK_MIN(end, SK_REWIND_REACH); length <= end; length++)
        assert_int_equal(sk_sequence_resume_point(sequence, length), length);
}

static size_t count_pieces(const saker_sequence *sequence, sk_piece_kind kind) {
    const sk_history *history = sequence->timeline.states[1];
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++)
        count += history->stretches[i].pieces[kind] != NULL;
    return count;
}

static void the_last_tokens_are_undone_for_nothing_whatever_the_steps(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(0);
    while (length_of(sequence) < 440) {
        size_t kind = draw(8), count = kind ? 1 : 1 + draw(60);
        size_t rejected = kind > 4 ? draw(SK_REWIND_REACH) : 0;
        size_t end = length_of(sequence) + count;
        go_on(sequence, count, rejected);
        expect_reach(sequence, end + rejected);
        sk_sequence_shorten(sequence, end);
        expect_reach(sequence, end); /* a ban may follow a rejected draft */
        assert_true(count_pieces(sequence, SK_SNAPSHOT) <= 3);
    }
    saker_sequence_free(sequence);
}

static void a_mark_outlasts_a_long_reply_and_a_restart(void **state) {
    (void)state;
    for (size_t prompt = 3; prompt < 140; prompt += 17) {
        saker_sequence *sequence = new_sequence(0), *loaded = new_sequence(0);
        sk_sequence_mark(sequence, prompt);
        while (length_of(sequence) < prompt + 70)
            go_on(sequence, length_of(sequence) < prompt ? 1 + draw(50) : 1, 0);
        assert_ok(saker_sequence_save(sequence, "state", &test_error));
        assert_ok(saker_sequence_load(loaded, "state", &test_error));
        assert_true(count_pieces(loaded, SK_SNAPSHOT) <= 2);
        expect_reach(loaded, length_of(sequence));
        go_on(loaded, 50, 0);
        go_on(loaded, 1, 0);
        expect_reach(loaded, prompt);
        sk_sequence_shorten(loaded, prompt - 2);
        go_on(loaded, 1, 0);
        saker_sequence_free(sequence);
        saker_sequence_free(loaded);
    }
}

/* Positions alone, far beyond what the model could run here. */
static void waypoints_thin_out_with_age(void **state) {
    (void)state;
    sk_history history = {0};
    for (int32_t length = 0; length < 1 << 17; length += 256)
        sk_history_add_waypoints(&history, length, length + 256);
    int32_t distances[SK_MAX_LANDMARKS] = {0};
    size_t count = 0;
    for (size_t i = history.count; i--;)
        if (history.stretches[i].landmark) {
            assert_true(count < SK_MAX_LANDMARKS);
            distances[count++] = (1 << 17) - history.stretches[i].end;
        }
    free(history.stretches);
    assert_true(distances[0] <= SK_WAYPOINT_TOKENS);
    assert_in_range(distances[1], 1 << 9, 1 << 14);
    assert_in_range(distances[SK_MAX_LANDMARKS - 1], 1 << 14, 1 << 17);
}

static void a_rewind_to_the_floor_starts_near_it(void **state) {
    (void)state;
    enum { KEPT = 100 };
    saker_sequence *sequence = new_sequence(WINDOW);
    for (go_on(sequence, KEPT, 0); length_of(sequence) < LENGTH - 10; go_on(sequence, 10, 0)) {
        size_t floor = length_of(sequence) - KEPT;
        saker_sequence_set_floor(sequence, floor);
        assert_true(floor - sk_sequence_resume_point(sequence, floor) < SK_WAYPOINT_TOKENS);
    }
    const sk_page_table *pages = sequence->timeline.states[0];
    assert_int_equal(pages->slots[(2 * SK_WAYPOINT_TOKENS - WINDOW) / PAGE_TOKENS - 1], SK_NO_PAGE);
    saker_sequence_free(sequence);
}

static void branches_take_no_memory(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(0), *fork;
    go_on(sequence, 45, 0);
    size_t before = sk_model_state_bytes(tiny_model);
    assert_ok(saker_sequence_fork(sequence, &fork, &test_error));
    /* A full binary tree, which needs the most states at once. The text follows its left edge. */
    enum { DEPTH = 7, NODES = (1 << DEPTH) - 1 };
    float logits[TINY_VOCABULARY];
    for (size_t node = 1, depth = 0; node <= NODES; node++) {
        bool on_edge = (node & (node - 1)) == 0;
        rows[node - 1] = (saker_row){fork, on_edge ? text[45 + depth++] : (saker_token)node % 100,
                                     true, .parent = node > 1 ? (int32_t)(node - node / 2) : 0};
    }
    rows[NODES / 2].logits = logits;
    assert_ok(saker_step(tiny_model, rows, NODES, sizeof *rows, NULL, &test_error));
    assert_memory_equal(logits, expected[0][45 + DEPTH - 1], sizeof logits);
    assert_int_equal(sk_model_state_bytes(tiny_model), before);
    saker_sequence_free(sequence);
    saker_sequence_free(fork);
}

static bool at_random_layer(void *polls_left) {
    return (*(size_t *)polls_left)-- == 0;
}

static void cancel_a_step(saker_sequence *sequence) {
    size_t length = length_of(sequence), polls = draw(5);
    saker_step_options options = {sizeof options, at_random_layer, &polls};
    assert_fails(saker_sequence_append(sequence, text, 1 + draw(30), NULL, &options, &test_error),
                 SAKER_ERROR_CANCELLED, "cancelled");
    assert_int_equal(sk_sequence_resume_point(sequence, length), length);
}

static saker_sequence *save_and_load(const saker_sequence *sequence) {
    saker_sequence *loaded = new_sequence(sequence->timeline.window);
    assert_ok(saker_sequence_save(sequence, "state", &test_error));
    assert_ok(saker_sequence_load(loaded, "state", &test_error));
    assert_int_equal(length_of(loaded), length_of(sequence));
    return loaded;
}

static void do_something(saker_sequence **sequence, saker_sequence **other) {
    size_t length = length_of(*sequence), back = draw(draw(8) ? 24 : 600);
    saker_sequence *made = NULL;
    switch (draw(12)) {
    case 0: assert_ok(saker_sequence_fork(*sequence, &made, &test_error)); break;
    case 1: made = length && draw(3) == 0 ? save_and_load(*sequence) : NULL; break;
    case 2: sk_sequence_shorten(*sequence, length - SK_MIN(length, back)); break;
    case 3: sk_sequence_mark(*sequence, length + draw(40)); break;
    case 4: saker_sequence_set_floor(*sequence, length - SK_MIN(length, back)); break;
    case 5: cancel_a_step(*sequence); break;
    case 6: go_on(*sequence, 1 + draw(120), 0); break;
    case 7: go_on(*sequence, 1, draw(24)), sk_sequence_shorten(*sequence, length + 1); break;
    default: go_on(*sequence, 1 + draw(3), 0); break;
    }
    if (made) {
        saker_sequence_free(*other);
        *other = made;
    }
}

static void nothing_changes_a_bit_or_passes_the_bounds(void **state) {
    (void)state;
    for (int32_t window = 0; window <= WINDOW; window += WINDOW) {
        saker_sequence *sequences[SEQUENCES];
        for (size_t i = 0; i < SEQUENCES; i++)
            sequences[i] = new_sequence(window);
        for (size_t round = 0; round < 1500; round++) {
            saker_sequence **sequence = &sequences[draw(SEQUENCES)];
            if (length_of(*sequence) > LENGTH - 150)
                sk_sequence_shorten(*sequence, draw(LENGTH - 150));
            do_something(sequence, &sequences[draw(SEQUENCES)]);
            assert_true(count_pieces(*sequence, SK_SNAPSHOT) <= SK_MOST_SNAPSHOTS);
            assert_true(count_pieces(*sequence, SK_LOG) <= SK_MOST_LOGS);
        }
        assert_int_equal(sk_sequences_bytes(sequences, SEQUENCES),
                         sk_model_state_bytes(tiny_model));
        for (size_t i = 0; i < SEQUENCES; i++)
            saker_sequence_free(sequences[i]);
    }
}

static void a_page_whose_size_belies_its_contents_is_refused(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(0);
    go_on(sequence, 30, 0);
    sk_store *store = tiny_model->network.stores[1];
    void *history = sequence->timeline.states[1];
    sk_buffer page = {0};
    store->ops->save(store, history, 0,
                     sk_buffer_extend(&page, store->ops->saved_size(store, history, 0)));
    const size_t sizes[] = {1, 24, page.size - 1, page.size + 1};
    for (size_t i = 0; i < SK_COUNT(sizes); i++)
        assert_fails(
            store->ops->load(store, history, 0, (sk_bytes){page.data, sizes[i]}, &test_error),
            SAKER_ERROR_FORMAT, "a saved page has");
    sk_buffer_free(&page);
    saker_sequence_free(sequence);
}

/* Once the numerics or the layout of a piece have changed, the sample is another model's. */
static void the_sample_of_version_1_goes_on_with_the_same_bits(void **state) {
    (void)state;
    enum { SAMPLE_LENGTH = 50 };
    glob_t files;
    assert_int_equal(glob(SAMPLE "*/*", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char path[256];
        snprintf(path, sizeof path, "state/%.16s", files.gl_pathv[i] + strlen(SAMPLE));
        assert_ok(sk_file_make_folders(path, &test_error));
        snprintf(path, sizeof path, "state/%.64s", files.gl_pathv[i] + strlen(SAMPLE));
        sk_buffer bytes = read_bytes(files.gl_pathv[i]);
        write_bytes(path, bytes.data, bytes.size);
        sk_buffer_free(&bytes);
    }
    globfree(&files);
    saker_sequence *sequence = new_sequence(0);
    saker_status status = saker_sequence_load(sequence, "state", &test_error);
    assert_true(status == SAKER_OK || status == SAKER_ERROR_UNSUPPORTED);
    assert_int_equal(length_of(sequence), status == SAKER_OK ? SAMPLE_LENGTH : 0);
    go_on(sequence, 1, 0);
    saker_sequence_free(sequence);
}

/* The scheduler */

static test_prompt after(const test_prompt *prompt, size_t shared, uint64_t own) {
    test_prompt next = *prompt;
    next.count = shared;
    add_noise(&next, (uint64_t)prompt->tokens[shared] + 1 + own, 30);
    return next;
}

/* The template has the next turn part from a prompt two tokens before its end. */
static void a_turn_that_drops_the_reasoning_computes_nothing_twice(void **state) {
    (void)state;
    saker_scheduler_options options = {.state_folder = "state"};
    saker_scheduler *scheduler = start_scheduler(options);
    test_prompt chat = noise(1, 90);
    for (size_t turn = 0, shared = 0; turn < 7; turn++) {
        size_t prompt = chat.count;
        assert_int_equal(take_turn(scheduler, &chat, 60), shared);
        chat = after(&chat, shared = prompt - 2, 0);
        if (turn % 2) {
            saker_scheduler_free(scheduler);
            scheduler = start_scheduler(options);
        }
    }
    saker_scheduler_free(scheduler);
}

static void where_two_requests_parted_the_third_starts(void **state) {
    (void)state;
    enum { SHARED = SK_WAYPOINT_TOKENS + 50 };
    saker_scheduler *scheduler = start_scheduler((saker_scheduler_options){0});
    test_prompt first = noise(1, SHARED + 100), turn = first;
    take_turn(scheduler, &turn, 2);
    for (uint64_t i = 0; i < 5; i++) {
        turn = after(&first, SHARED, 40 * i % 99);
        add_noise(&turn, 0, 40);
        assert_int_equal(take_turn(scheduler, &turn, 2), i ? SHARED : SK_WAYPOINT_TOKENS);
    }
    /* The first conversation has the longest match, but the others can go on from nearer to it. */
    turn = after(&first, SHARED + 30, 0);
    assert_int_equal(take_turn(scheduler, &turn, 2), SHARED);
    saker_scheduler_free(scheduler);
}

static void a_budget_must_hold_the_snapshots_of_one_sequence(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        start_scheduler((saker_scheduler_options){.memory_bytes = budget_of_pages(2)});
    assert_int_equal(describe(scheduler).max_context, 2 * PAGE_TOKENS);
    saker_scheduler_free(scheduler);
    saker_scheduler_options options = {sizeof options, .memory_bytes = budget_of_pages(1) - 1};
    assert_fails(saker_scheduler_create(tiny_model, &options, &scheduler, &test_error),
                 SAKER_ERROR_ARGUMENT, "the memory budget");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_tokens_are_undone_for_nothing_whatever_the_steps),
        scratch_test(a_mark_outlasts_a_long_reply_and_a_restart),
        cmocka_unit_test(waypoints_thin_out_with_age),
        cmocka_unit_test(a_rewind_to_the_floor_starts_near_it),
        cmocka_unit_test(branches_take_no_memory),
        scratch_test(nothing_changes_a_bit_or_passes_the_bounds),
        cmocka_unit_test(a_page_whose_size_belies_its_contents_is_refused),
        scratch_test(the_sample_of_version_1_goes_on_with_the_same_bits),
        scratch_test(a_turn_that_drops_the_reasoning_computes_nothing_twice),
        cmocka_unit_test(where_two_requests_parted_the_third_starts),
        cmocka_unit_test(a_budget_must_hold_the_snapshots_of_one_sequence),
    };
    return cmocka_run_group_tests(tests, set_up, free_tiny_model);
}
