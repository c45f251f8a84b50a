/* Sliding layers: their memory is bounded, and what was freed is not missed. test_sequence.c has
 * the rest of the same-bits promise. */
#include "scratch_folder.h"

#include "base/hash.h"
#include "base/number.h"

enum { VOCABULARY = 101, LENGTH = 1280, STEP = 64, SAVED = 300 };

typedef struct family {
    const char *path;
    size_t growth; /* bytes a token of the layers that do not slide: 16-bit, heads padded to 16 */
} family;

static const family families[] = {
    {FIXTURES "/mistral", 0},
    {FIXTURES "/gemma3", 1 * 2 * 32 * 4},
    {FIXTURES "/qwen3-sliding", 1 * 1 * 32 * 4},
    {FIXTURES "/tiny-agent", 2 * 2 * 16 * 4},
};

static saker_model *load(const family *chosen) {
    saker_model *model;
    saker_model_options options = {sizeof options, .threads = 1};
    assert_ok(saker_model_load(chosen->path, &options, &model, &test_error));
    return model;
}

static saker_sequence *start(saker_model *model) {
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(model, NULL, &sequence, &test_error));
    return sequence;
}

/* Goes on to `length` tokens, and frees all that it can on the way. */
static void read_to(saker_sequence *sequence, size_t length, float *logits) {
    for (size_t done; (done = saker_sequence_length(sequence)) < length;) {
        saker_token tokens[STEP];
        size_t count = SK_MIN(length - done, (size_t)STEP);
        for (size_t i = 0; i < count; i++)
            tokens[i] = (saker_token)(sk_mix(done + i) % VOCABULARY);
        assert_ok(saker_sequence_append(sequence, tokens, count, logits, NULL, &test_error));
        saker_sequence_set_floor(sequence, done + count);
    }
}

static uint64_t bytes_at(saker_sequence *sequence, size_t length) {
    read_to(sequence, length, NULL);
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(saker_sequence_model(sequence), &info);
    return info.state_bytes;
}

static void only_the_full_layers_grow(void **state) {
    (void)state;
    for (const family *at = families; at < families + SK_COUNT(families); at++) {
        saker_model *model = load(at);
        saker_sequence *sequence = start(model);
        uint64_t early = bytes_at(sequence, 2 * STEP);
        assert_int_equal(bytes_at(sequence, LENGTH) - early, at->growth * (LENGTH - 2 * STEP));
        saker_sequence_free(sequence);
        saker_model_free(model);
    }
}

static void saved_state_goes_on_with_the_same_bits(void **state) {
    (void)state;
    for (const family *at = families; at < families + SK_COUNT(families); at++) {
        float expected[VOCABULARY], got[VOCABULARY];
        saker_model *models[] = {load(at), load(at)};
        saker_sequence *saved = start(models[0]), *loaded = start(models[1]);
        for (size_t length = SAVED / 2; length <= SAVED; length += SAVED / 2) {
            read_to(saved, length, NULL);
            assert_ok(saker_sequence_save(saved, "state", &test_error));
        }
        assert_ok(saker_sequence_load(loaded, "state", &test_error));
        assert_int_equal(saker_sequence_length(loaded), SAVED);
        read_to(saved, SAVED + 1, expected);
        read_to(loaded, SAVED + 1, got);
        assert_memory_equal(got, expected, sizeof got);
        saker_sequence_free(saved);
        saker_sequence_free(loaded);
        saker_model_free(models[0]);
        saker_model_free(models[1]);
    }
}

typedef struct gauge {
    const saker_model *model;
    uint64_t peak;
} gauge;

/* Is polled during steps, when a sequence holds the most. */
static bool note_bytes(void *user) {
    gauge *self = user;
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(self->model, &info);
    self->peak = SK_MAX(self->peak, info.state_bytes);
    return false;
}

static void a_budget_need_not_cover_what_slides_out(void **state) {
    (void)state;
    enum { TURN = 700, CONTEXT = 3 * TURN, REPLY = 5 };
    static saker_token prompt[CONTEXT];
    for (size_t i = 0; i < CONTEXT; i++)
        prompt[i] = (saker_token)(sk_mix(i) % VOCABULARY);
    for (const family *at = families; at < families + SK_COUNT(families); at++) {
        saker_model *model = load(at);
        uint64_t needed = saker_model_state_needed(model, CONTEXT);
        assert_int_equal(saker_model_state_needed(model, CONTEXT + LENGTH) - needed,
                         at->growth * LENGTH);
        saker_scheduler_options limits = {
            .size = sizeof limits, .max_context = CONTEXT, .memory_bytes = needed - 1};
        saker_scheduler *scheduler;
        assert_fails(saker_scheduler_create(model, &limits, &scheduler, &test_error),
                     SAKER_ERROR_ARGUMENT, "a context of 2100 tokens");
        limits.memory_bytes = needed;
        assert_ok(saker_scheduler_create(model, &limits, &scheduler, &test_error));

        gauge used = {model, 0};
        saker_generate_options options = {.size = sizeof options,
                                          .max_tokens = REPLY,
                                          .ids_only = true,
                                          .cancel = note_bytes,
                                          .user = &used};
        for (size_t end = TURN; end <= CONTEXT; end += TURN) {
            saker_request *request;
            saker_generation reply = {.size = sizeof reply};
            assert_ok(saker_scheduler_submit(scheduler, prompt, end - REPLY, &options, NULL,
                                             &request, &test_error));
            assert_ok(saker_request_wait(request, &reply, &test_error));
            assert_true(reply.reused_tokens + TURN + REPLY >= end);
            saker_request_free(request);
            saker_generation_clear(&reply);
        }
        assert_in_range(used.peak, needed / 2, needed);
        saker_scheduler_free(scheduler);
        saker_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_full_layers_grow),
        cmocka_unit_test(a_budget_need_not_cover_what_slides_out),
        scratch_test(saved_state_goes_on_with_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
