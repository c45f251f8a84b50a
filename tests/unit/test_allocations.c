/* Fails the library's nth allocation, for every n. A call then gives its usual result or an error,
 * what it worked on can still be used, and the sanitizers find no leak. */
#include "scratch_folder.h"
#include "toy_model.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "base/number.h"

/* Failing */

static atomic_size_t allocations, first_failure, last_failure;

#ifndef CANNOT_WRAP
static bool fails(void) {
    size_t number = ++allocations;
    if (number < first_failure || number > last_failure)
        return false;
    errno = ENOMEM;
    return true;
}

/* The linker sends calls of `name` to the wrapper, and has chosen both of these names. */
// NOLINTBEGIN
#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters, __wrap_##name parameters;                                       \
    type __wrap_##name parameters {                                                                \
        return fails() ? failure : __real_##name arguments;                                        \
    }
typedef void *block;
typedef char *string;
WRAP(block, malloc, NULL, (size_t size), (size))
WRAP(block, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(block, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(string, strdup, NULL, (const char *text), (text))
WRAP(string, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(block, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t start),
     (at, size, access, flags, file, start))
// NOLINTEND
#endif

static size_t failing_from, failing_to;

static void start_failing(void) {
    allocations = 0;
    first_failure = failing_from;
    last_failure = failing_to;
}

static size_t allocations_made;

/* Checks the status of what was tried meanwhile, and returns whether that succeeded. */
static bool stop_failing(saker_status status) {
    last_failure = 0;
    allocations_made = allocations;
    if (allocations_made < failing_from)
        assert_ok(status);
    else if (status == SAKER_ERROR_IO)
        assert_fails(status, SAKER_ERROR_IO, strerror(ENOMEM));
    else if (status != SAKER_OK)
        assert_fails(status, SAKER_ERROR_MEMORY, "out of memory");
    return status == SAKER_OK;
}

/* Runs `trial` with one failure at each place, and with nothing but failures from there on. */
static void fail_everywhere(void (*trial)(void)) {
#ifdef CANNOT_WRAP
    skip();
#endif
    for (failing_from = 1;; failing_from++) {
        failing_to = failing_from;
        trial();
        if (allocations_made < failing_from)
            break;
        failing_to = SIZE_MAX;
        trial();
    }
    assert_true(failing_from > 10);
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(toy_model, &info);
    assert_int_equal(info.state_bytes, 0);
}

/* Replies */

enum { PROMPT_LENGTH = 70, SHORT_LENGTH = 3 };

static saker_token prompt[PROMPT_LENGTH];
static saker_generation expected = {.size = sizeof expected};

static saker_status generate(saker_sequence *sequence, size_t count, saker_generate_options options,
                             saker_generation *reply) {
    *reply = (saker_generation){.size = sizeof *reply};
    return saker_generate(sequence, prompt, count, &options, reply, &test_error);
}

static void check_and_clear(saker_generation *reply) {
    check_same_reply(reply, &expected);
    saker_generation_clear(reply);
}

static void expect_reply(size_t count, saker_generate_options options) {
    saker_generation_clear(&expected);
    saker_sequence *sequence = toy_sequence(0);
    assert_ok(generate(sequence, count, options, &expected));
    saker_sequence_free(sequence);
}

static saker_status compile(saker_grammar **grammar) {
    const char *schema = "{\"type\": \"object\", \"required\": [\"kind\", \"word\"],"
                         " \"additionalProperties\": false, \"properties\": {"
                         "   \"kind\": {\"enum\": [\"abba\", \"acca\", \"bb then cab\"]},"
                         "   \"word\": {\"type\": \"string\", \"pattern\": \"^[abc]{4,6}$\"}}}";
    return saker_grammar_from_schema(toy_tokenizer, schema, strlen(schema), grammar, &test_error);
}

static saker_generate_options with_everything(const saker_grammar *grammar) {
    static const char *const stops[] = {"zz"}, *const phrases[] = {"ab", "aa", "ccc"};
    static const saker_token_span recent = {prompt, PROMPT_LENGTH};
    static const saker_logit_bias bias = {TOY_END, 1};
    return (saker_generate_options){.size = sizeof(saker_generate_options),
                                    .temperature = 1,
                                    .repetition_penalty = 1.1,
                                    .logit_bias = &bias,
                                    .logit_bias_count = 1,
                                    .stop = stops,
                                    .stop_count = SK_COUNT(stops),
                                    .banned_phrases = phrases,
                                    .banned_phrase_count = SK_COUNT(phrases),
                                    .no_repeat = 3,
                                    .recent_replies = &recent,
                                    .recent_reply_count = 1,
                                    .grammar = grammar,
                                    .logprobs = true,
                                    .prompt_logprobs = true,
                                    .top_logprobs = 2};
}

/* The grammar is new each time, since it keeps the masks that it has worked out. */
static void try_a_reply(void) {
    saker_sequence *sequence = toy_sequence(0);
    saker_grammar *grammar = NULL;
    saker_generation reply = {0};
    start_failing();
    saker_status status = compile(&grammar);
    if (status == SAKER_OK)
        status = generate(sequence, SHORT_LENGTH, with_everything(grammar), &reply);
    if (!stop_failing(status) && grammar) {
        assert_null(reply.text);
        assert_ok(generate(sequence, SHORT_LENGTH, with_everything(grammar), &reply));
    }
    if (grammar)
        check_and_clear(&reply);
    saker_grammar_free(grammar);
    saker_sequence_free(sequence);
}

static void a_reply_with_every_option(void **state) {
    (void)state;
    saker_grammar *grammar;
    assert_ok(compile(&grammar));
    expect_reply(SHORT_LENGTH, with_everything(grammar));
    saker_grammar_free(grammar);
    fail_everywhere(try_a_reply);
}

/* Saved state */

static const saker_generate_options brief = {
    .size = sizeof brief, .max_tokens = 2, .logprobs = true};

static void save_prompt(size_t count) {
    saker_sequence *sequence = toy_sequence(0);
    assert_ok(saker_sequence_append(sequence, prompt, count, NULL, NULL, &test_error));
    assert_ok(saker_sequence_save(sequence, "state", &test_error));
    saker_sequence_free(sequence);
}

/* Checks that the folder has at least the `count` tokens that it had, and that they are sound. */
static void check_saved(size_t count) {
    saker_sequence *sequence = toy_sequence(0);
    assert_ok(saker_sequence_load(sequence, "state", &test_error));
    assert_true(saker_sequence_length(sequence) >= count);
    saker_generation reply;
    assert_ok(generate(sequence, PROMPT_LENGTH, brief, &reply));
    check_and_clear(&reply);
    saker_sequence_free(sequence);
}

enum { SAVED_LENGTH = 66 };

static saker_status load_fork_and_save(saker_sequence *sequence, saker_sequence **fork) {
    SK_TRY(saker_sequence_load(sequence, "state", &test_error));
    SK_TRY(saker_sequence_fork(sequence, fork, &test_error));
    SK_TRY(saker_sequence_append(*fork, prompt + SAVED_LENGTH, 2, NULL, NULL, &test_error));
    return saker_sequence_save(*fork, "state", &test_error);
}

static void try_a_sequence(void) {
    save_prompt(SAVED_LENGTH);
    saker_sequence *sequence = toy_sequence(0), *fork = NULL;
    start_failing();
    stop_failing(load_fork_and_save(sequence, &fork));
    saker_generation reply;
    assert_ok(generate(fork ? fork : sequence, PROMPT_LENGTH, brief, &reply));
    check_and_clear(&reply);
    saker_sequence_free(fork);
    saker_sequence_free(sequence);
    check_saved(SAVED_LENGTH);
}

static void a_sequence_that_is_loaded_forked_and_saved(void **state) {
    (void)state;
    expect_reply(PROMPT_LENGTH, brief);
    fail_everywhere(try_a_sequence);
}

enum { REQUESTS = 2 };

/* Returns the first failure. */
static saker_status serve(saker_scheduler *scheduler, saker_generation *replies) {
    saker_status status = SAKER_OK;
    saker_request *requests[REQUESTS] = {0};
    for (size_t i = 0; status == SAKER_OK && i < REQUESTS; i++)
        status = saker_scheduler_submit(scheduler, prompt, PROMPT_LENGTH, &brief, NULL,
                                        &requests[i], &test_error);
    for (size_t i = 0; i < REQUESTS; i++) {
        replies[i] = (saker_generation){.size = sizeof *replies};
        if (status == SAKER_OK)
            status = saker_request_wait(requests[i], &replies[i], &test_error);
        saker_request_free(requests[i]);
    }
    saker_scheduler_drain(scheduler);
    return status;
}

static void try_a_scheduler(void) {
    save_prompt(SAVED_LENGTH);
    saker_scheduler_options options = {
        .size = sizeof options, .memory_bytes = 1 << 24, .state_folder = "state"};
    saker_scheduler *scheduler;
    saker_generation replies[REQUESTS] = {0};
    start_failing();
    saker_status status = saker_scheduler_create(toy_model, &options, &scheduler, &test_error);
    if (status == SAKER_OK)
        status = serve(scheduler, replies);
    if (!stop_failing(status) && scheduler) {
        if (replies[0].text)
            check_and_clear(&replies[0]);
        assert_ok(serve(scheduler, replies));
    }
    for (size_t i = 0; scheduler && i < REQUESTS; i++)
        check_and_clear(&replies[i]);
    saker_scheduler_free(scheduler);
    check_saved(SAVED_LENGTH);
}

static void a_scheduler_with_a_state_folder(void **state) {
    (void)state;
    expect_reply(PROMPT_LENGTH, brief);
    fail_everywhere(try_a_scheduler);
}

/* Models */

static const saker_generate_options drafting = {
    .size = sizeof drafting, .max_tokens = 6, .logprobs = true, .ngram = 1};

static void try_a_model(void) {
    saker_model_options options = {.size = sizeof options,
                                   .threads = 1,
                                   .exact = true,
                                   .tokenizer_file = "tokenizer.json",
                                   .draft_model = FIXTURES "/qwen2"};
    saker_model *model = NULL;
    saker_sequence *sequence = NULL;
    saker_generation reply;
    start_failing();
    saker_status status = saker_model_load(toy_fixture, &options, &model, &test_error);
    if (status == SAKER_OK)
        status = saker_sequence_create(model, NULL, &sequence, &test_error);
    if (status == SAKER_OK)
        status = generate(sequence, SHORT_LENGTH, drafting, &reply);
    if (stop_failing(status))
        check_and_clear(&reply);
    saker_sequence_free(sequence);
    saker_model_free(model);
}

static void a_model_that_is_loaded_and_run(void **state) {
    (void)state;
    expect_reply(SHORT_LENGTH, drafting);
    fail_everywhere(try_a_model);
}

static void try_streaming(void) {
    saker_memory_info memory = {.size = sizeof memory};
    saker_model_describe_memory(toy_model, &memory);
    saker_model_options streaming = {.size = sizeof streaming,
                                     .threads = 1,
                                     .exact = true,
                                     .tokenizer_file = "tokenizer.json",
                                     .memory_bytes = memory.least_bytes};
    saker_model *model = NULL;
    saker_sequence *sequence = NULL;
    saker_generation reply;
    start_failing();
    saker_status status = saker_model_load(toy_fixture, &streaming, &model, &test_error);
    if (status == SAKER_OK)
        status = saker_sequence_create(model, NULL, &sequence, &test_error);
    if (status == SAKER_OK)
        status = generate(sequence, SHORT_LENGTH, brief, &reply);
    const saker_tokenizer *tokenizer;
    bool whole = sequence && saker_model_tokenizer(model, &tokenizer, NULL) == SAKER_OK;
    if (!stop_failing(status) && whole)
        assert_ok(generate(sequence, SHORT_LENGTH, brief, &reply));
    if (whole)
        check_and_clear(&reply);
    saker_sequence_free(sequence);
    saker_model_free(model);
}

static void a_model_whose_experts_stream(void **state) {
    (void)state;
    expect_reply(SHORT_LENGTH, brief);
    fail_everywhere(try_streaming);
}

static void try_an_adapter(void) {
    saker_adapter *adapter;
    start_failing();
    bool loaded = stop_failing(
        saker_adapter_load(toy_model, FIXTURES "/adapters/llama.rslora", &adapter, &test_error));
    assert_int_equal(loaded, adapter != NULL);
    saker_adapter_free(adapter);
}

static void an_adapter_that_is_loaded(void **state) {
    (void)state;
    fail_everywhere(try_an_adapter);
}

static int unload(void **state) {
    saker_generation_clear(&expected);
    return unload_toy_model(state);
}

int main(void) {
    for (size_t i = 0; i < PROMPT_LENGTH; i++)
        prompt[i] = (saker_token)(7 * i % TOY_VOCABULARY);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_with_every_option),
        cmocka_unit_test(a_sequence_that_is_loaded_forked_and_saved),
        cmocka_unit_test(a_scheduler_with_a_state_folder),
        cmocka_unit_test(an_adapter_that_is_loaded),
        cmocka_unit_test(a_model_that_is_loaded_and_run),
    };
    const struct CMUnitTest family_tests[] = {
        cmocka_unit_test(a_sequence_that_is_loaded_forked_and_saved),
        cmocka_unit_test(a_model_that_is_loaded_and_run),
    };
    int failures = cmocka_run_group_tests(tests, load_toy_model, unload);
    const struct CMUnitTest mixture_tests[] = {cmocka_unit_test(a_model_whose_experts_stream)};
    toy_fixture = FIXTURES "/qwen3_moe";
    failures += cmocka_run_group_tests(mixture_tests, load_toy_model, unload);
    toy_fixture = HYBRID_FIXTURE;
    failures += cmocka_run_group_tests(family_tests, load_toy_model, unload);
    toy_fixture = LATENT_FIXTURE;
    return failures + cmocka_run_group_tests(family_tests, load_toy_model, unload);
}
