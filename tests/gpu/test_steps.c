/* The same steps on the CPU and on the GPU, whose outputs must be close.
 * Usage: test_steps MODEL TOLERANCE [exact] [bytes] [mtp] [adapter=FOLDER] [predictor=FILE] */
#include "scratch_folder.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/gpu.h"
#include "base/affix.h"
#include "base/hash.h"
#include "engine/model.h"

enum { MOST_ROWS = 80, MOST_OUTPUTS = 1 << 16, MOST_SEQUENCES = 24, PROMPT = 75 };

enum { MOST_GUESTS = 16 }; /* adapters and predictors in one step */

typedef struct side {
    saker_model *model;
    saker_adapter *adapter;
    saker_predictor *predictor;
    saker_sequence *prompt; /* which every test forks */
    float outputs[MOST_OUTPUTS];
    size_t output_count;
} side;

static side cpu, gpu, *now;
static saker_model_options options = {.size = sizeof options, .threads = 1};
static const char *model_path, *adapter_path, *predictor_path;
static float tolerance;

static saker_row rows[MOST_ROWS];
static size_t row_count, draws, sequence_count;
static saker_sequence *sequences[MOST_SEQUENCES];

static float *take_outputs(size_t count) {
    assert_true(now->output_count + count <= MOST_OUTPUTS);
    now->output_count += count;
    return now->outputs + now->output_count - count;
}

static const sk_shape *shape(void) {
    return &now->model->network.shape;
}

static saker_sequence *create(saker_model *model, saker_sequence_options wanted) {
    wanted.size = sizeof wanted;
    assert_ok(saker_sequence_create(model, &wanted, &sequences[sequence_count], &test_error));
    return sequences[sequence_count++];
}

static saker_sequence *fork_of(const saker_sequence *sequence) {
    assert_ok(saker_sequence_fork(sequence, &sequences[sequence_count], &test_error));
    return sequences[sequence_count++];
}

static saker_row *add_silent_row(saker_sequence *sequence) {
    saker_token token = (saker_token)(sk_mix(draws++) % (uint64_t)shape()->vocabulary);
    rows[row_count] = (saker_row){sequence, .token = token};
    return &rows[row_count++];
}

/* Returns the last, which alone wants logits. */
static saker_row *add_rows(saker_sequence *sequence, size_t count) {
    while (--count)
        add_silent_row(sequence);
    saker_row *row = add_silent_row(sequence);
    row->logits = take_outputs((size_t)shape()->vocabulary);
    return row;
}

static void add_branch(saker_sequence *sequence, int32_t parent) {
    static const saker_token candidates[] = {7, 100, 0};
    saker_row *row = add_silent_row(sequence);
    row->transient = true;
    row->parent = parent;
    row->candidates = candidates;
    row->candidate_count = 1 + row_count % SK_COUNT(candidates);
    row->candidate_logits = take_outputs(row->candidate_count);
}

static saker_status try_step(const saker_step_options *step_options) {
    size_t count = row_count;
    row_count = 0;
    return saker_step(now->model, rows, count, sizeof *rows, step_options, &test_error);
}

static void step(void) {
    assert_ok(try_step(NULL));
}

static void mixed_rows(void) {
    static const int32_t first_layer = 0;
    saker_sequence *one = fork_of(now->prompt), *other = fork_of(now->prompt);
    saker_sequence *fresh = create(now->model, (saker_sequence_options){.adapter = now->adapter});
    add_rows(one, 1);
    add_rows(fresh, 19);
    saker_row *row = add_silent_row(other);
    row->hidden = take_outputs(2 * (size_t)shape()->width);
    row->hidden_layer = shape()->layers - 1;
    row->earlier_layers = &first_layer;
    row->earlier_layer_count = 1;
    row = add_silent_row(other);
    row->hidden = take_outputs((size_t)shape()->width);
    row->hidden_layer = SAKER_AFTER_FINAL_NORM;
    step();
    add_rows(other, 1);
    add_rows(fresh, 1);
    add_rows(one, 1);
    step();
}

static void branches(void) {
    static const int32_t parents[] = {1, 1, 1, 3, 0, 2, 2, 6};
    saker_sequence *sequence = fork_of(now->prompt);
    saker_sequence *empty = create(now->model, (saker_sequence_options){0});
    add_silent_row(sequence);
    for (size_t i = 0; i < SK_COUNT(parents); i++)
        add_branch(sequence, parents[i]);
    add_branch(empty, 0);
    add_branch(empty, 1);
    step();
    add_rows(sequence, 1);
    step();
}

static void rewinding(void) {
    saker_sequence *sequence = fork_of(now->prompt);
    add_rows(sequence, 6);
    step();
    assert_ok(saker_sequence_rewind(sequence, PROMPT - 4, NULL, &test_error));
    add_rows(sequence, 2);
    add_rows(fork_of(now->prompt), 1);
    step();
}

static void a_rotating_window(void) {
    saker_sequence *sequence =
        create(now->model, (saker_sequence_options){.window = 12, .sink_tokens = 3});
    add_rows(sequence, 20);
    step();
    saker_sequence_set_floor(sequence, 20);
    add_rows(fork_of(now->prompt), 1);
    add_rows(sequence, 1);
    add_branch(sequence, 1);
    add_branch(sequence, 1);
    step();
}

/* Each fork copies a page, so the pool grows, and the last one's lie far apart. */
static void scattered_pages(void) {
    saker_sequence *last = NULL;
    for (size_t i = 0; i < 20; i++)
        add_silent_row(last = fork_of(now->prompt));
    step();
    add_rows(last, 1);
    step();
}

static bool cancel_in_the_second_layer(void *polls) {
    return ++*(int *)polls > 1;
}

static void a_cancelled_step(void) {
    saker_sequence *sequence = fork_of(now->prompt);
    add_rows(sequence, 7);
    saker_step_options cancelling = {sizeof cancelling, cancel_in_the_second_layer, &(int){0}};
    assert_fails(try_step(&cancelling), SAKER_ERROR_CANCELLED, "cancelled");
    add_rows(sequence, 1);
    step();
}

static void saved_state(void) {
    saker_sequence *loaded = create(now->model, (saker_sequence_options){0});
    if (now == &gpu)
        assert_fails(saker_sequence_load(loaded, "state", &test_error), SAKER_ERROR_UNSUPPORTED,
                     "");
    assert_ok(saker_sequence_save(now->prompt, "state", &test_error));
    assert_ok(saker_sequence_load(loaded, "state", &test_error));
    assert_int_equal(saker_sequence_length(loaded), PROMPT);
    add_rows(loaded, 1);
    step();
}

/* Through a stretch's end, so that a recurrence writes a snapshot and goes on from it. */
static void decoding_replays_its_graphs(void) {
    enum { STEPS = 8 };
    const sk_gpu_backend *backend = (const sk_gpu_backend *)gpu.model->backend;
    saker_sequence *sequence = fork_of(now->prompt);
    uint64_t replayed = backend->graphs_replayed;
    for (size_t i = 0; i < STEPS; i++) {
        add_rows(sequence, 1);
        step();
    }
    assert_true(now == &cpu || backend->graphs_replayed >= replayed + STEPS - 3);
}

/* Each takes the place of an earlier one on the device, and the first then comes back. */
static void many_adapters(void) {
    saker_adapter *adapters[MOST_GUESTS + 1];
    for (size_t i = 0; i < SK_COUNT(adapters); i++) {
        assert_ok(saker_adapter_load(now->model, adapter_path, &adapters[i], &test_error));
        add_silent_row(create(now->model, (saker_sequence_options){.adapter = adapters[i]}));
    }
    if (now == &gpu)
        assert_fails(try_step(NULL), SAKER_ERROR_LIMIT, "16 adapters");
    row_count = 0;
    add_rows(sequences[MOST_GUESTS], 1);
    add_rows(sequences[1], 1);
    step();
    add_rows(sequences[0], 1);
    step();
    while (sequence_count) {
        saker_sequence_free(sequences[--sequence_count]);
        saker_adapter_free(adapters[sequence_count]);
    }
}

static void early_exit(void) {
    saker_sequence *skipping = fork_of(now->prompt), *full = fork_of(now->prompt);
    for (size_t i = 0; i < 2; i++) {
        saker_row *row = add_rows(skipping, 1);
        row->predictor = now->predictor;
        row->skips = true;
        if (i)
            add_rows(full, 2);
        step();
    }
}

static void an_mtp_head(void) {
    saker_row *row = add_silent_row(fork_of(now->prompt));
    float *state = row->hidden = take_outputs((size_t)shape()->width);
    row->hidden_layer = SAKER_AFTER_FINAL_NORM;
    step();
    add_rows(create(now->model->drafter, (saker_sequence_options){0}), 2);
    row_count = 0;
    const float *states[] = {NULL, state};
    assert_ok(sk_drafter_step(now->model->drafter, rows, states, 2, &test_error));
}

static void play_on(side *chosen, void (*scene)(void)) {
    now = chosen;
    memset(now->outputs, 0, sizeof now->outputs);
    now->output_count = row_count = 0;
    draws = PROMPT;
    scene();
    while (sequence_count)
        saker_sequence_free(sequences[--sequence_count]);
}

static void compare(void (*scene)(void)) {
    play_on(&cpu, scene);
    play_on(&gpu, scene);
    float largest = 0, error = 0;
    for (size_t i = 0; i < cpu.output_count; i++) {
        assert_true(isfinite(gpu.outputs[i]));
        largest = fmaxf(largest, fabsf(cpu.outputs[i]));
        error = fmaxf(error, fabsf(cpu.outputs[i] - gpu.outputs[i]));
    }
    print_message("largest error %g\n", error);
    assert_true(largest > 1 && error < tolerance);
}

#define SCENE(name)                                                                                \
    static void test_##name(void **state) {                                                        \
        (void)state;                                                                               \
        compare(name);                                                                             \
    }
SCENE(mixed_rows)
SCENE(branches)
SCENE(rewinding)
SCENE(a_rotating_window)
SCENE(scattered_pages)
SCENE(a_cancelled_step)
SCENE(saved_state)
SCENE(decoding_replays_its_graphs)
SCENE(many_adapters)
SCENE(early_exit)
SCENE(an_mtp_head)

static const struct CMUnitTest for_any_model[] = {
    cmocka_unit_test(test_mixed_rows),
    cmocka_unit_test(test_branches),
    cmocka_unit_test(test_rewinding),
    cmocka_unit_test(test_a_rotating_window),
    cmocka_unit_test(test_a_cancelled_step),
    scratch_test(test_saved_state),
    cmocka_unit_test(test_decoding_replays_its_graphs),
    cmocka_unit_test(test_scattered_pages),
};

enum { MOST_TESTS = SK_COUNT(for_any_model) + 3 };

static void load(side *chosen, const char *device) {
    now = chosen;
    options.device = device;
    assert_ok(saker_model_load(model_path, &options, &now->model, &test_error));
    if (adapter_path)
        assert_ok(saker_adapter_load(now->model, adapter_path, &now->adapter, &test_error));
    if (predictor_path)
        assert_ok(saker_predictor_load(now->model, predictor_path, SAKER_ANY_LAYER, SAKER_ANY_LAYER,
                                       &now->predictor, &test_error));
    assert_ok(saker_sequence_create(now->model, NULL, &now->prompt, &test_error));
    for (draws = 0; row_count < PROMPT;)
        add_silent_row(now->prompt);
    step();
}

static int load_both(void **state) {
    (void)state;
    load(&cpu, "cpu");
    load(&gpu, "gpu");
    return 0;
}

static int free_both(void **state) {
    (void)state;
    side *both[] = {&cpu, &gpu};
    for (size_t i = 0; i < SK_COUNT(both); i++) {
        saker_sequence_free(both[i]->prompt);
        saker_predictor_free(both[i]->predictor);
        saker_adapter_free(both[i]->adapter);
        saker_model_free(both[i]->model);
    }
    return 0;
}

int main(int count, char **arguments) {
    if (count < 3)
        return 2;
    model_path = arguments[1];
    tolerance = strtof(arguments[2], NULL);
    for (char **word = arguments + 3; *word; word++) {
        options.exact |= strcmp(*word, "exact") == 0;
        options.mtp |= strcmp(*word, "mtp") == 0;
        if (strcmp(*word, "bytes") == 0)
            options.kv_bits = 8;
        if (sk_starts_with(*word, "adapter="))
            adapter_path = strchr(*word, '=') + 1;
        if (sk_starts_with(*word, "predictor="))
            predictor_path = strchr(*word, '=') + 1;
    }
    struct CMUnitTest tests[MOST_TESTS], *end = tests + SK_COUNT(for_any_model);
    memcpy(tests, for_any_model, sizeof for_any_model);
    if (adapter_path)
        *end++ = (struct CMUnitTest)cmocka_unit_test(test_many_adapters);
    if (predictor_path)
        *end++ = (struct CMUnitTest)cmocka_unit_test(test_early_exit);
    if (options.mtp)
        *end++ = (struct CMUnitTest)cmocka_unit_test(test_an_mtp_head);
    return _cmocka_run_group_tests("steps", tests, (size_t)(end - tests), load_both, free_both);
}
