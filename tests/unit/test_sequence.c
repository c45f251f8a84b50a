/* The same-bits promise, and the rest of the step's contract. */
#include "support.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/number.h"
#include "engine/model.h"
#include "kernel/kernel.h"

enum { LENGTH = 330, MAX_VOCABULARY = 128, MAX_WIDTH = 256, WINDOW = 100, SINKS = 3 };

typedef struct setting {
    const char *path;
    int32_t bits;
    bool exact, rebuilt_mla;
    int32_t window, kv_bits;
} setting;

static const setting settings[] = {
    {FIXTURES "/llama", .bits = 4},
    {FIXTURES "/gemma3", .bits = 4},
    {FIXTURES "/mistral", .window = WINDOW, .kv_bits = 8},
    {FIXTURES "/tiny-agent", .window = WINDOW},
    {FIXTURES "/qwen3", .window = WINDOW},
    {FIXTURES "/qwen2", .bits = 5, .exact = true, .window = WINDOW},
    {FIXTURES "/llama-bias", .bits = 8, .window = WINDOW, .kv_bits = 8},
    {FIXTURES "/mlx-mixed", .kv_bits = 8},
    {HYBRID_FIXTURE, .bits = 4, .window = WINDOW},
    {LATENT_FIXTURE, .bits = 4, .window = WINDOW},
    {FIXTURES "/glm_moe_dsa-mlx", .rebuilt_mla = true, .window = WINDOW, .kv_bits = 8},
};

/* A model, a text, and the logits of one step over all of it. */
static struct {
    const setting *setting;
    saker_model *model;
    saker_model_info info;
    saker_token tokens[LENGTH];
    float logits[LENGTH][MAX_VOCABULARY];
} base;

static float got[LENGTH][MAX_VOCABULARY];
static saker_row rows[2 * LENGTH];

static saker_model *load(int32_t threads, const char *isa) {
    saker_model_options options = {sizeof options,
                                   .bits = base.setting->bits,
                                   .threads = threads,
                                   .isa = isa,
                                   .kv_bits = base.setting->kv_bits,
                                   .exact = base.setting->exact,
                                   .rebuilt_mla = base.setting->rebuilt_mla};
    saker_model *model;
    assert_ok(saker_model_load(base.setting->path, &options, &model, &test_error));
    return model;
}

static saker_sequence *start(saker_model *model, size_t length) {
    saker_sequence_options options = {sizeof options, .window = base.setting->window,
                                      .sink_tokens = SINKS};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(model, &options, &sequence, &test_error));
    assert_ok(saker_sequence_append(sequence, base.tokens, length, NULL, NULL, &test_error));
    return sequence;
}

static saker_row text_row(saker_sequence *sequence, size_t position) {
    return (saker_row){sequence, base.tokens[position], .logits = got[position]};
}

static saker_status step(saker_model *model, size_t count) {
    return saker_step(model, rows, count, sizeof *rows, NULL, &test_error);
}

static void expect_logits(size_t first, size_t end) {
    assert_memory_equal(got[first], base.logits[first], (end - first) * sizeof got[0]);
    memset(got, 0, sizeof got);
}

/* Runs the rest of the text, `chunk` rows a step. */
static void run_rest(saker_sequence *sequence, size_t chunk) {
    for (size_t done; (done = saker_sequence_length(sequence)) < LENGTH;) {
        size_t count = SK_MIN(chunk, LENGTH - done);
        for (size_t i = 0; i < count; i++)
            rows[i] = text_row(sequence, done + i);
        assert_ok(step(saker_sequence_model(sequence), count));
    }
}

static void finish(saker_sequence *sequence, size_t chunk) {
    size_t first = saker_sequence_length(sequence);
    run_rest(sequence, chunk);
    expect_logits(first, LENGTH);
    saker_sequence_free(sequence);
}

static void append_other_text(saker_sequence *sequence, size_t count) {
    assert_ok(saker_sequence_append(sequence, base.tokens + 7, count, NULL, NULL, &test_error));
}

static uint64_t state_bytes(void) {
    saker_model_describe(base.model, &base.info);
    return base.info.state_bytes;
}

/* A recurrence holds more or less besides its pages. */
static void expect_pages(size_t fewest, size_t most) {
    uint64_t page_bytes = base.info.state_bytes_per_token * SK_PAGE_TOKENS;
    assert_in_range(state_bytes(), fewest * page_bytes,
                    most * page_bytes + sk_model_bytes_per_sequence(base.model));
}

static int set_up(void **state) {
    (void)state;
    base.model = load(1, NULL);
    base.info.size = sizeof base.info;
    saker_model_describe(base.model, &base.info);
    assert_in_range(base.info.vocabulary, 1, MAX_VOCABULARY);
    assert_in_range(base.info.width, 1, MAX_WIDTH);
    for (size_t i = 0; i < LENGTH; i++)
        base.tokens[i] = (saker_token)(sk_mix(i) % (uint64_t)base.info.vocabulary);
    saker_sequence *sequence = start(base.model, 0);
    run_rest(sequence, LENGTH);
    memcpy(base.logits, got, sizeof got);
    memset(got, 0, sizeof got);
    saker_sequence_free(sequence);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    bool leaked = state_bytes() != 0;
    saker_model_free(base.model);
    return leaked;
}

static void any_chunk_size(void **state) {
    (void)state;
    static const size_t chunks[] = {1, 2, 5, 9, 13, 64, 77, 300};
    for (size_t i = 0; i < SK_COUNT(chunks); i++)
        finish(start(base.model, 0), chunks[i]);
}

static void any_threads_and_instruction_set(void **state) {
    (void)state;
    int32_t threads = 5;
    for (const sk_isa *isa = sk_isas; isa->kernels; isa++, threads--) {
        if (isa->needs & ~sk_cpu_features() || isa->kernels->rounds_to_bf16)
            continue;
        saker_model *model = load(threads, isa->kernels->name);
        finish(start(model, 0), 47);
        finish(start(model, LENGTH - 3), 1);
        saker_model_free(model);
    }
}

static void any_batch_mates(void **state) {
    (void)state;
    saker_sequence *ours = start(base.model, 20),
                   *mates[] = {start(base.model, 150), start(base.model, 0)};
    for (size_t position = 20, draw = 0; position < LENGTH;) {
        size_t count = 1 + sk_mix(draw++) % 40, i = 0;
        for (; i < count && position < LENGTH; i++) {
            size_t whose = sk_mix(draw++) % 4;
            rows[i] = whose < 2 ? (saker_row){mates[whose], .token = (saker_token)i}
                                : text_row(ours, position++);
        }
        assert_ok(step(base.model, i));
    }
    expect_logits(20, LENGTH);
    saker_sequence_free(ours);
    saker_sequence_free(mates[0]);
    saker_sequence_free(mates[1]);
}

static void forks_share_state_and_stay_apart(void **state) {
    (void)state;
    static const size_t points[] = {0, 1, 63, 64, 130, 256};
    for (size_t i = 0; i < SK_COUNT(points); i++) {
        saker_sequence *parent = start(base.model, points[i]), *first, *second;
        uint64_t before = state_bytes();
        assert_ok(saker_sequence_fork(parent, &first, &test_error));
        assert_ok(saker_sequence_fork(first, &second, &test_error));
        assert_int_equal(state_bytes(), before);
        append_other_text(parent, 70);
        finish(first, 50);
        saker_sequence_free(parent);
        finish(second, 50);
    }
}

static void rewinding_leaves_no_trace(void **state) {
    (void)state;
    static const size_t points[] = {0, 2, 64, 99, 101, 200, 320};
    for (size_t i = 0; i < 2 * SK_COUNT(points); i++) {
        size_t point = points[i / 2];
        saker_sequence *sequence = start(base.model, point);
        append_other_text(sequence, 300);
        if (i % 2) /* with a window, the rewind then has to replay */
            saker_sequence_set_floor(sequence, SIZE_MAX);
        assert_ok(saker_sequence_rewind(sequence, point, NULL, &test_error));
        assert_memory_equal(saker_sequence_tokens(sequence), base.tokens,
                            point * sizeof(saker_token));
        finish(sequence, 100);
    }
}

static void a_floor_bounds_a_window(void **state) {
    (void)state;
    saker_sequence *sequence = start(base.model, 0);
    for (size_t i = 0; i < LENGTH; i++) {
        assert_ok(saker_sequence_append(sequence, base.tokens + i, 1, got[i], NULL, &test_error));
        saker_sequence_set_floor(sequence, i + 1);
        if (base.setting->window) /* the sinks' page, and the window across three */
            expect_pages(1, 4);
    }
    expect_logits(0, LENGTH);
    saker_sequence_free(sequence);
}

/* Ten rows stay; a transient branch leaves them half way and goes on with the text, each of its
 * rows after a transient sibling with another token. */
static void transient_rows_match_and_leave_nothing(void **state) {
    (void)state;
    saker_sequence *sequence = start(base.model, 55);
    size_t count = 0, parent = 4;
    for (; count < 10; count++)
        rows[count] =
            count <= parent ? text_row(sequence, 55 + count) : (saker_row){sequence, .token = 1};
    for (size_t position = 60; position < LENGTH; position++, parent = count++) {
        rows[count] = (saker_row){sequence, 2, true, .parent = (int32_t)(count - parent)};
        rows[++count] = text_row(sequence, position);
        rows[count].transient = true;
        rows[count].parent = (int32_t)(count - parent);
    }
    assert_ok(step(base.model, count));
    expect_logits(55, LENGTH);
    assert_int_equal(saker_sequence_length(sequence), 65);
    expect_pages(2, 2);
    assert_ok(saker_sequence_rewind(sequence, 60, NULL, &test_error));
    finish(sequence, LENGTH);
}

/* The text goes on in transient runs, between runs of other tokens that leave it anywhere. */
static void branches_in_any_order_stay_apart(void **state) {
    (void)state;
    enum { KEPT = 120, FIRST = KEPT - 4 };
    saker_sequence *sequence = start(base.model, FIRST);
    size_t count = 0, text_end = 0, position = FIRST;
    for (uint64_t run = 0; position < LENGTH && count < SK_COUNT(rows) - 16; run++) {
        for (size_t i = sk_mix(run) % 9 + 4; i && position < LENGTH; i--, text_end = count++) {
            rows[count] = text_row(sequence, position);
            rows[count].transient = position++ >= KEPT;
            rows[count].parent = rows[count].transient ? (int32_t)(count - text_end) : 0;
        }
        int32_t parent = (int32_t)(sk_mix(~run) % (run % 2 ? count : 4)) + 1;
        for (size_t i = 0; i <= run % 4; i++)
            rows[count++] = (saker_row){sequence, 2, true, .parent = i ? 1 : parent};
    }
    assert_ok(step(base.model, count));
    expect_logits(FIRST, LENGTH);
    saker_sequence_free(sequence);
}

static void candidates_and_hidden_states_match(void **state) {
    (void)state;
    saker_sequence *sequence = start(base.model, 140);
    const saker_token candidates[] = {base.info.vocabulary - 1, 0, 40, 41, 0};
    float scores[2][SK_COUNT(candidates)], hidden[3][MAX_WIDTH] = {0};
    for (size_t i = 0; i < 3; i++)
        rows[i] = (saker_row){sequence, base.tokens[140], true, .hidden = hidden[i]};
    for (size_t i = 0; i < 2; i++) {
        rows[i].candidates = candidates;
        rows[i].candidate_count = SK_COUNT(candidates);
        rows[i].candidate_logits = scores[i];
    }
    rows[1].logits = got[140];
    rows[1].hidden_layer = 1;
    assert_ok(step(base.model, 2));
    expect_logits(140, 141);
    for (size_t i = 0; i < 2 * SK_COUNT(candidates); i++)
        assert_memory_equal(&scores[i % 2][i / 2], &base.logits[140][candidates[i / 2]],
                            sizeof(float));
    rows[0] = rows[2]; /* alone, this row stops after its layer */
    assert_ok(step(base.model, 1));
    assert_memory_equal(hidden[0], hidden[2], sizeof hidden[0]);
    assert_memory_not_equal(hidden[0], hidden[1], sizeof hidden[0]);
    saker_sequence_free(sequence);
}

static void a_failed_sequence_is_unchanged_and_others_go_on(void **state) {
    (void)state;
    saker_sequence *good = start(base.model, 10), *bad = start(base.model, 64);
    const struct {
        saker_row row;
        const char *words;
    } faults[] = {
        {{bad, .token = base.info.vocabulary}, "outside the vocabulary"},
        {{bad, .parent = 2}, "only a transient row"},
        {{bad, .transient = true, .parent = 1}, "earlier row of its sequence"},
        {{bad, .transient = true, .parent = -1}, "earlier row"},
        {{bad, .candidate_count = 1}, "candidate_logits"},
        {{bad, .hidden = got[0], .hidden_layer = base.info.layers}, "hidden_layer"},
    };
    for (size_t i = 0; i < SK_COUNT(faults); i++) {
        rows[0] = text_row(bad, 64);
        rows[1] = text_row(good, 10 + i);
        rows[2] = faults[i].row;
        assert_fails(step(base.model, 3), SAKER_ERROR_ARGUMENT, faults[i].words);
        assert_int_equal(rows[0].status, SAKER_ERROR_ARGUMENT);
        assert_int_equal(rows[1].status, SAKER_OK);
        expect_logits(10 + i, 11 + i);
    }
    assert_int_equal(saker_sequence_length(bad), 64);
    saker_sequence_free(good);
    finish(bad, LENGTH);
}

static bool after_one_layer(void *polls) {
    return ++*(int *)polls > 1;
}

static void a_cancelled_step_changes_nothing(void **state) {
    (void)state;
    saker_sequence *sequence = start(base.model, 30);
    uint64_t before = state_bytes();
    int polls = 0;
    saker_step_options options = {sizeof options, after_one_layer, &polls};
    assert_fails(saker_sequence_append(sequence, base.tokens, 200, NULL, &options, &test_error),
                 SAKER_ERROR_CANCELLED, "cancelled");
    expect_pages(1, 1);
    assert_true(state_bytes() <= before);
    finish(sequence, LENGTH);
}

static void *decode_alone(void *sequence) {
    float logits[MAX_VOCABULARY] = {0};
    for (size_t i = saker_sequence_length(sequence); i < LENGTH; i++) {
        saker_sequence *fork;
        if (saker_sequence_fork(sequence, &fork, NULL) != SAKER_OK ||
            saker_sequence_append(sequence, base.tokens + i, 1, logits, NULL, NULL) != SAKER_OK ||
            sk_hash(0, logits, sizeof logits) != sk_hash(0, base.logits[i], sizeof logits))
            return NULL;
        saker_sequence_free(fork);
    }
    return sequence;
}

static void several_threads_share_a_model(void **state) {
    (void)state;
    pthread_t threads[3];
    for (size_t i = 0; i < SK_COUNT(threads); i++)
        assert_false(pthread_create(&threads[i], NULL, decode_alone, start(base.model, 250 + i)));
    for (size_t i = 0; i < SK_COUNT(threads); i++) {
        void *sequence;
        pthread_join(threads[i], &sequence);
        assert_non_null(sequence);
        saker_sequence_free(sequence);
    }
}

int main(void) {
    spare_thread_sanitizer_the_rest();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_chunk_size),
        cmocka_unit_test(any_threads_and_instruction_set),
        cmocka_unit_test(any_batch_mates),
        cmocka_unit_test(forks_share_state_and_stay_apart),
        cmocka_unit_test(rewinding_leaves_no_trace),
        cmocka_unit_test(a_floor_bounds_a_window),
        cmocka_unit_test(transient_rows_match_and_leave_nothing),
        cmocka_unit_test(branches_in_any_order_stay_apart),
        cmocka_unit_test(candidates_and_hidden_states_match),
        cmocka_unit_test(a_failed_sequence_is_unchanged_and_others_go_on),
        cmocka_unit_test(a_cancelled_step_changes_nothing),
        cmocka_unit_test(several_threads_share_a_model),
    };
    int failures = 0;
    for (base.setting = settings; base.setting < settings + SK_COUNT(settings); base.setting++)
        failures += cmocka_run_group_tests_name(base.setting->path, tests, set_up, tear_down);
    return failures != 0;
}
