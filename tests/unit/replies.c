#include "replies.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "base/hash.h"
#include "engine/model.h"

const char *tiny_fixture = FIXTURES "/llama";
saker_model *tiny_model;

static saker_model_info describe_model(void) {
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(tiny_model, &info);
    return info;
}

int load_tiny_model(void **state) {
    (void)state;
    saker_model_options options = {.size = sizeof options, .threads = 1};
    return saker_model_load(tiny_fixture, &options, &tiny_model, NULL) != SAKER_OK;
}

int free_tiny_model(void **state) {
    (void)state;
    assert_int_equal(describe_model().state_bytes, 0);
    saker_model_free(tiny_model);
    return 0;
}

uint64_t bytes_of_pages(size_t pages) {
    return pages * PAGE_TOKENS * describe_model().state_bytes_per_token;
}

uint64_t budget_of_pages(size_t pages) {
    return bytes_of_pages(pages) + sk_model_bytes_per_sequence(tiny_model);
}

void add_noise(test_prompt *prompt, uint64_t seed, size_t count) {
    assert_true(prompt->count + count <= MAX_PROMPT);
    for (size_t i = 0; i < count; i++)
        prompt->tokens[prompt->count++] =
            (saker_token)((i ? sk_mix(sk_mix(seed) + i) : seed) % TINY_VOCABULARY);
}

test_prompt noise(uint64_t seed, size_t count) {
    test_prompt prompt = {0};
    add_noise(&prompt, seed, count);
    return prompt;
}

saker_generate_options sampling(int32_t max_tokens, uint64_t seed) {
    return (saker_generate_options){.size = sizeof(saker_generate_options),
                                    .max_tokens = max_tokens,
                                    .temperature = 1,
                                    .seed = seed,
                                    .ids_only = true,
                                    .logprobs = true};
}

saker_scheduler *start_scheduler(saker_scheduler_options options) {
    options.size = sizeof options;
    saker_scheduler *scheduler;
    assert_ok(saker_scheduler_create(tiny_model, &options, &scheduler, &test_error));
    return scheduler;
}

saker_scheduler_info describe(saker_scheduler *scheduler) {
    saker_scheduler_info info = {.size = sizeof info};
    saker_scheduler_describe(scheduler, &info);
    return info;
}

saker_request *submit(saker_scheduler *scheduler, const test_prompt *prompt,
                      const saker_generate_options *options) {
    saker_request *request;
    assert_ok(saker_scheduler_submit(scheduler, prompt->tokens, prompt->count, options, NULL,
                                     &request, &test_error));
    return request;
}

/* With a model of its own, whose state no scheduler counts. */
static saker_generation generate_alone(const test_prompt *prompt, saker_generate_options options) {
    saker_model_options model_options = {.size = sizeof model_options, .threads = 1};
    saker_model *model;
    assert_ok(saker_model_load(tiny_fixture, &model_options, &model, &test_error));
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(model, NULL, &sequence, &test_error));
    options.on_token = NULL;
    options.cancel = NULL;
    saker_generation reply = {.size = sizeof reply};
    assert_ok(
        saker_generate(sequence, prompt->tokens, prompt->count, &options, &reply, &test_error));
    saker_sequence_free(sequence);
    saker_model_free(model);
    return reply;
}

static void expect_same_scores(const saker_logprob *got, const saker_logprob *alone, size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(got[i].token, alone[i].token);
        assert_memory_equal(&got[i].logprob, &alone[i].logprob, sizeof got->logprob);
    }
}

saker_generation check_reply(saker_request *request, test_prompt *prompt,
                             saker_generate_options options) {
    saker_generation got = {.size = sizeof got};
    assert_ok(saker_request_wait(request, &got, &test_error));
    saker_request_free(request);
    saker_generation alone = generate_alone(prompt, options);
    assert_in_range(got.count, got.finish == SAKER_FINISH_CANCELLED ? 0 : alone.count, alone.count);
    expect_same_scores(got.logprobs, alone.logprobs, got.count);
    if (options.prompt_logprobs && got.finish != SAKER_FINISH_CANCELLED)
        expect_same_scores(got.prompt_logprobs, alone.prompt_logprobs, prompt->count);

    assert_true(prompt->count + got.count <= MAX_PROMPT);
    memcpy(prompt->tokens + prompt->count, got.tokens, got.count * sizeof *got.tokens);
    prompt->count += got.count;
    saker_generation figures = {
        .count = got.count, .finish = got.finish, .reused_tokens = got.reused_tokens};
    saker_generation_clear(&got);
    saker_generation_clear(&alone);
    return figures;
}

size_t take_turn(saker_scheduler *scheduler, test_prompt *prompt, int32_t max_tokens) {
    saker_generate_options options = sampling(max_tokens, 0);
    return check_reply(submit(scheduler, prompt, &options), prompt, options).reused_tokens;
}

static atomic_bool held;
static saker_request *holder;

static bool always(void *user) {
    (void)user;
    return true;
}

static void wait_for_release(void *user) {
    (void)user;
    for (held = true; held;)
        sched_yield();
}

void hold_scheduler(saker_scheduler *scheduler) {
    saker_generate_options options = {.size = sizeof options, .ids_only = true, .cancel = always};
    assert_ok(saker_scheduler_submit(scheduler, &(saker_token){0}, 1, &options, wait_for_release,
                                     &holder, &test_error));
    while (!held)
        sched_yield();
}

void release_scheduler(void) {
    held = false;
    saker_request_free(holder);
}
