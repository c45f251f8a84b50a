/* Adapters that share a model: in one step, in a scheduler's cache and on disk. */
#include "replies.h"
#include "scratch_folder.h"

#include "base/number.h"

enum { KINDS = 3, LENGTH = 15 };

static saker_adapter *adapters[KINDS]; /* the first is NULL */

static int load(void **state) {
    load_tiny_model(state);
    assert_ok(
        saker_adapter_load(tiny_model, FIXTURES "/adapters/llama", &adapters[1], &test_error));
    assert_ok(saker_adapter_load(tiny_model, FIXTURES "/adapters/llama.rslora", &adapters[2],
                                 &test_error));
    return 0;
}

static int unload(void **state) {
    for (size_t kind = 0; kind < KINDS; kind++)
        saker_adapter_free(adapters[kind]);
    return free_tiny_model(state);
}

static saker_sequence *open_with(size_t kind) {
    saker_sequence_options options = {.size = sizeof options, .adapter = adapters[kind]};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(tiny_model, &options, &sequence, &test_error));
    return sequence;
}

static void a_mixed_step_gives_the_bits_of_each_alone(void **state) {
    (void)state;
    static float mixed[KINDS][TINY_VOCABULARY], alone[TINY_VOCABULARY];
    const saker_token last = TINY_VOCABULARY - 1;
    test_prompt prompt = noise(1, LENGTH + 1);
    saker_sequence *sequences[KINDS];
    saker_row rows[KINDS * (LENGTH + 1)], *row = rows;
    float candidates[KINDS];
    for (size_t kind = 0; kind < KINDS; kind++)
        sequences[kind] = open_with(kind);
    for (size_t at = 0; at < LENGTH; at += 5)
        for (size_t kind = 0; kind < KINDS; kind++)
            for (size_t i = at; i < at + 5; i++)
                *row++ = (saker_row){sequences[kind], prompt.tokens[i],
                                     .logits = i == LENGTH - 1 ? mixed[kind] : NULL};
    for (size_t kind = 0; kind < KINDS; kind++)
        *row++ = (saker_row){sequences[kind],      prompt.tokens[LENGTH],
                             .transient = true,    .candidates = &last,
                             .candidate_count = 1, .candidate_logits = &candidates[kind]};
    assert_ok(saker_step(tiny_model, rows, SK_COUNT(rows), sizeof *rows, NULL, &test_error));

    for (size_t kind = 0; kind < KINDS; kind++) {
        saker_sequence *sequence = open_with(kind), *fork;
        assert_ok(saker_sequence_append(sequence, prompt.tokens, LENGTH, alone, NULL, &test_error));
        assert_memory_equal(mixed[kind], alone, sizeof alone);
        assert_memory_not_equal(mixed[(kind + 1) % KINDS], alone, sizeof alone);
        assert_ok(saker_sequence_fork(sequence, &fork, &test_error));
        assert_ok(saker_sequence_append(fork, prompt.tokens + LENGTH, 1, alone, NULL, &test_error));
        assert_memory_equal(&candidates[kind], &alone[last], sizeof *alone);
        saker_sequence_free(fork);
        saker_sequence_free(sequence);
        saker_sequence_free(sequences[kind]);
    }
}

static saker_generate_options options_with(size_t kind) {
    saker_generate_options options = sampling(8, 0);
    options.adapter = adapters[kind];
    return options;
}

/* Checks the reply against one that is made alone, and returns how many tokens it reused. */
static size_t finish(saker_request *request, const test_prompt *prompt, size_t kind) {
    saker_generation got = {.size = sizeof got}, alone = {.size = sizeof alone};
    assert_ok(saker_request_wait(request, &got, &test_error));
    saker_request_free(request);
    saker_sequence *sequence = open_with(kind);
    saker_generate_options options = options_with(kind);
    assert_ok(
        saker_generate(sequence, prompt->tokens, prompt->count, &options, &alone, &test_error));
    saker_sequence_free(sequence);
    assert_int_equal(got.count, alone.count);
    for (size_t i = 0; i < got.count; i++)
        assert_memory_equal(&got.logprobs[i].logprob, &alone.logprobs[i].logprob, sizeof(float));
    size_t reused = got.reused_tokens;
    saker_generation_clear(&got);
    saker_generation_clear(&alone);
    return reused;
}

/* One prompt with each adapter from `first` on, all at once. */
static void ask_all(saker_scheduler *scheduler, size_t first, const size_t reused[KINDS]) {
    test_prompt prompt = noise(2, 70);
    saker_request *requests[KINDS];
    hold_scheduler(scheduler);
    for (size_t kind = first; kind < KINDS; kind++) {
        saker_generate_options options = options_with(kind);
        requests[kind] = submit(scheduler, &prompt, &options);
    }
    release_scheduler();
    for (size_t kind = first; kind < KINDS; kind++)
        assert_int_equal(finish(requests[kind], &prompt, kind), reused[kind]);
}

static void a_scheduler_never_mixes_their_prefixes(void **state) {
    (void)state;
    saker_scheduler *scheduler = start_scheduler((saker_scheduler_options){.state_folder = "s"});
    ask_all(scheduler, 1, (size_t[]){0, 0, 0});
    ask_all(scheduler, 1, (size_t[]){0, 69, 69});
    saker_scheduler_free(scheduler);
    scheduler = start_scheduler((saker_scheduler_options){.state_folder = "s"});
    ask_all(scheduler, 0, (size_t[]){0, 69, 69});
    saker_scheduler_free(scheduler);
}

static void a_saved_sequence_loads_with_its_own_adapter_only(void **state) {
    (void)state;
    test_prompt prompt = noise(3, LENGTH);
    for (size_t saver = 0; saver < KINDS; saver++) {
        saker_sequence *sequence = open_with(saver);
        assert_ok(saker_sequence_append(sequence, prompt.tokens, LENGTH, NULL, NULL, &test_error));
        assert_ok(saker_sequence_save(sequence, "s", &test_error));
        saker_sequence_free(sequence);
        for (size_t loader = 0; loader < KINDS; loader++) {
            sequence = open_with(loader);
            saker_status status = saker_sequence_load(sequence, "s", &test_error);
            if (loader != saver)
                assert_fails(status, SAKER_ERROR_UNSUPPORTED, "adapter");
            assert_int_equal(saker_sequence_length(sequence), loader == saver ? LENGTH : 0);
            saker_sequence_free(sequence);
        }
    }
}

static void it_is_tied_to_its_model_and_its_sequence(void **state) {
    (void)state;
    saker_model *other;
    saker_model_options model_options = {.size = sizeof model_options, .threads = 1};
    assert_ok(saker_model_load(tiny_fixture, &model_options, &other, &test_error));
    saker_sequence_options sequence_options = {sizeof sequence_options, .adapter = adapters[1]};
    saker_sequence *sequence;
    assert_fails(saker_sequence_create(other, &sequence_options, &sequence, &test_error),
                 SAKER_ERROR_ARGUMENT, "another model");
    saker_model_free(other);

    sequence = open_with(1);
    saker_generate_options options = options_with(2);
    saker_generation reply = {.size = sizeof reply};
    assert_fails(saker_generate(sequence, &(saker_token){0}, 1, &options, &reply, &test_error),
                 SAKER_ERROR_ARGUMENT, "not made with this adapter");
    saker_sequence_free(sequence);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mixed_step_gives_the_bits_of_each_alone),
        scratch_test(a_scheduler_never_mixes_their_prefixes),
        scratch_test(a_saved_sequence_loads_with_its_own_adapter_only),
        cmocka_unit_test(it_is_tied_to_its_model_and_its_sequence),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
