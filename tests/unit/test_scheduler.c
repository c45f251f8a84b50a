/* Replies in shared steps. Each is compared, to the bit, with what saker_generate gives alone. */
#include "replies.h"
#include "scratch_folder.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"

static void refuses_bad_options(void **state) {
    (void)state;
    saker_scheduler *scheduler;
    const struct {
        saker_scheduler_options options;
        const char *words;
    } cases[] = {
        {{.max_running = -1}, "max_running"},
        {{.max_running = 1001}, "max_running"},
        {{.max_waiting = -1}, "max_waiting"},
        {{.max_context = -1}, "max_context"},
        {{.memory_bytes = 100}, "the memory budget is 100"},
        {{.max_context = 129, .memory_bytes = bytes_of_pages(2)}, "a context of 129 tokens"},
        {{.state_folder = ""}, "a folder for state"},
    };
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        saker_scheduler_options options = cases[i].options;
        options.size = sizeof options;
        assert_fails(saker_scheduler_create(tiny_model, &options, &scheduler, &test_error),
                     SAKER_ERROR_ARGUMENT, cases[i].words);
    }
    assert_ok(saker_scheduler_create(tiny_model, NULL, &scheduler, &test_error));
    assert_int_equal(describe(scheduler).max_context, 512);
    saker_scheduler_free(scheduler);
}

static void refuses_bad_requests_and_clamps_long_replies(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        start_scheduler((saker_scheduler_options){.memory_bytes = bytes_of_pages(2)});
    test_prompt prompt = noise(1, 128);
    saker_generate_options options = sampling(0, 0);
    saker_request *request;
#define SUBMIT(count)                                                                              \
    saker_scheduler_submit(scheduler, prompt.tokens, count, &options, NULL, &request, &test_error)
    assert_fails(SUBMIT(128), SAKER_ERROR_LIMIT, "maximum context length is 128 tokens");
    assert_fails(SUBMIT(0), SAKER_ERROR_ARGUMENT, "");
    options.temperature = -1;
    assert_fails(SUBMIT(5), SAKER_ERROR_ARGUMENT, "temperature");
    assert_null(request);
    for (int32_t max_tokens = 0; max_tokens <= 1000; max_tokens += 1000) {
        options = sampling(max_tokens, 0);
        prompt.count = 100;
        assert_ok(SUBMIT(100));
        assert_int_equal(check_reply(request, &prompt, sampling(28, 0)).finish,
                         SAKER_FINISH_LENGTH);
    }
#undef SUBMIT
    saker_scheduler_free(scheduler);
}

static void a_full_queue_refuses_until_there_is_room(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        start_scheduler((saker_scheduler_options){.max_running = 1, .max_waiting = 2});
    test_prompt prompt = noise(1, 10);
    saker_generate_options options = sampling(5, 0);
    saker_request *requests[4];
    hold_scheduler(scheduler);
    for (size_t i = 0; i < 3; i++)
        requests[i] = submit(scheduler, &prompt, &options);
    assert_fails(saker_scheduler_submit(scheduler, prompt.tokens, prompt.count, &options, NULL,
                                        &requests[3], &test_error),
                 SAKER_ERROR_BUSY, "the queue is full");
    assert_int_equal(describe(scheduler).waiting, 3);
    release_scheduler();
    saker_scheduler_drain(scheduler);
    saker_scheduler_info info = describe(scheduler);
    assert_int_equal(info.waiting + info.running, 0);
    assert_int_equal(info.generated_tokens, 15);
    take_turn(scheduler, &prompt, 5);
    for (size_t i = 0; i < 3; i++)
        saker_request_free(requests[i]);
    saker_scheduler_free(scheduler);
}

static void forbid_all_after_three(void *user, const saker_token *tokens, size_t count,
                                   float *logits) {
    (void)tokens;
    const test_prompt *prompt = user;
    for (size_t i = 0; count == prompt->count + 3 && i < TINY_VOCABULARY; i++)
        logits[i] = -INFINITY;
}

static void a_failed_request_gives_an_empty_result_and_is_counted(void **state) {
    (void)state;
    saker_scheduler *scheduler = start_scheduler((saker_scheduler_options){0});
    test_prompt prompt = noise(1, 10);
    saker_generate_options options = sampling(5, 0);
    options.on_logits = forbid_all_after_three;
    options.user = &prompt;
    saker_request *request = submit(scheduler, &prompt, &options);
    saker_generation reply = {0};
    assert_fails(saker_request_wait(request, &reply, &test_error), SAKER_ERROR_ARGUMENT, "size");
    memset(&reply, 0xff, sizeof reply);
    reply.size = sizeof reply;
    assert_fails(saker_request_wait(request, &reply, &test_error), SAKER_ERROR_FORMAT, "no token");
    assert_true(!reply.text && !reply.tokens && reply.count == 0);
    assert_int_equal(describe(scheduler).prompt_tokens, 10);
    assert_int_equal(describe(scheduler).generated_tokens, 3);
    saker_request_free(request);
    saker_scheduler_free(scheduler);
}

static void a_turn_computes_only_what_follows_the_common_prefix(void **state) {
    (void)state;
    saker_scheduler *scheduler = start_scheduler((saker_scheduler_options){0});
    test_prompt chat = noise(1, 70);
    assert_int_equal(take_turn(scheduler, &chat, 20), 0);
    for (size_t turn = 0; turn < 5; turn++) {
        size_t held = chat.count - 1;
        uint64_t computed = describe(scheduler).computed_tokens;
        add_noise(&chat, turn, 30);
        assert_int_equal(take_turn(scheduler, &chat, 20), held);
        assert_int_equal(describe(scheduler).computed_tokens - computed, 1 + 30 + 19);
    }
    assert_in_range(describe(scheduler).memory_used, bytes_of_pages(6), budget_of_pages(6));

    /* As when a template strips the reasoning from the last reply. */
    test_prompt stripped = chat;
    stripped.count -= 20;
    add_noise(&stripped, (uint64_t)chat.tokens[stripped.count] + 1, 9);
    assert_int_equal(take_turn(scheduler, &stripped, 3), chat.count - 20);
    size_t held = chat.count - 1;
    assert_int_equal(take_turn(scheduler, &chat, 1), held);
    saker_scheduler_free(scheduler);
}

static void side_requests_do_not_evict_a_long_conversation(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        start_scheduler((saker_scheduler_options){.memory_bytes = bytes_of_pages(9)});
    test_prompt chat = noise(0, 300);
    take_turn(scheduler, &chat, 10);
    for (size_t turn = 0; turn < 4; turn++) {
        for (size_t i = 1; i <= 12; i++) {
            test_prompt title = noise(12 * turn + i, 15);
            take_turn(scheduler, &title, 5);
        }
        size_t held = chat.count - 1;
        add_noise(&chat, turn, 10);
        assert_int_equal(take_turn(scheduler, &chat, 10), held);
    }
    assert_true(describe(scheduler).evicted_tokens > 0);
    saker_scheduler_free(scheduler);
}

static void a_conversation_that_fills_the_memory_loses_only_its_end(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        start_scheduler((saker_scheduler_options){.memory_bytes = bytes_of_pages(5)});
    test_prompt chat = noise(0, 300), title = noise(1, 15);
    take_turn(scheduler, &chat, 5);
    take_turn(scheduler, &title, 5);
    assert_int_equal(take_turn(scheduler, &chat, 5), 4 * PAGE_TOKENS);
    saker_scheduler_free(scheduler);
}

/* Returns the rows that eight requests took, each with `own` tokens after a shared prompt. */
static uint64_t rows_for_eight(size_t shared, size_t own) {
    saker_scheduler *scheduler = start_scheduler((saker_scheduler_options){0});
    static test_prompt prompts[8];
    saker_request *requests[8];
    saker_generate_options options[8];
    hold_scheduler(scheduler);
    for (size_t i = 0; i < 8; i++) {
        prompts[i] = noise(0, shared);
        add_noise(&prompts[i], i, own);
        options[i] = sampling(10, 0);
        options[i].choice = (uint32_t)i / 2;
        requests[i] = submit(scheduler, &prompts[i], &options[i]);
    }
    release_scheduler();
    for (size_t i = 0; i < 8; i++)
        check_reply(requests[i], &prompts[i], options[i]);
    saker_scheduler_info info = describe(scheduler);
    assert_true(info.steps < 20);
    assert_true(info.memory_used <= bytes_of_pages(shared / PAGE_TOKENS) + 8 * budget_of_pages(1));
    saker_scheduler_free(scheduler);
    return info.computed_tokens;
}

static void a_shared_prompt_is_computed_once(void **state) {
    (void)state;
    assert_int_equal(rows_for_eight(270, 0), 269 + 8 * 10);
    assert_int_equal(rows_for_eight(6, 0), 5 + 8 * 10);
    assert_int_equal(rows_for_eight(270, 20), 270 + 8 * (20 + 9));
}

typedef struct watch {
    saker_scheduler *scheduler;
    size_t tokens;
    size_t cancel_at_token; /* 0: never */
    uint64_t cancel_at_step;
    uint64_t first_step, last_step; /* that gave a token */
    bool over_budget;
} watch;

static bool note_token(void *user, saker_token token, const char *text, size_t length) {
    (void)token, (void)text, (void)length;
    watch *seen = user;
    seen->last_step = describe(seen->scheduler).steps;
    if (seen->tokens++ == 0)
        seen->first_step = seen->last_step;
    saker_model_info model = {.size = sizeof model};
    saker_model_describe(tiny_model, &model);
    seen->over_budget |= model.state_bytes > describe(seen->scheduler).memory_bytes;
    return seen->tokens == seen->cancel_at_token;
}

static bool is_due(void *user) {
    const watch *seen = user;
    return seen->cancel_at_step && describe(seen->scheduler).steps >= seen->cancel_at_step;
}

static saker_generate_options watched(saker_generate_options options, watch *seen) {
    options.on_token = note_token;
    options.cancel = is_due;
    options.user = seen;
    return options;
}

static void a_long_prompt_holds_up_nobody(void **state) {
    (void)state;
    saker_scheduler *scheduler = start_scheduler((saker_scheduler_options){.max_context = 1024});
    test_prompt older = noise(0, 900), leader = noise(1, 900), brief = noise(2, 10);
    test_prompt follower = leader;
    follower.count = 40;
    add_noise(&follower, 3, 5);
    test_prompt *prompts[] = {&older, &leader, &brief, &follower};
    watch seen[4] = {0};
    saker_generate_options options[4];
    saker_request *requests[4];
    hold_scheduler(scheduler);
    for (size_t i = 0; i < 4; i++) {
        seen[i].scheduler = scheduler;
        options[i] = watched(sampling(20, i), &seen[i]);
        requests[i] = submit(scheduler, prompts[i], &options[i]);
    }
    release_scheduler();
    for (size_t i = 0; i < 4; i++) {
        check_reply(requests[i], prompts[i], options[i]);
        assert_int_equal(seen[i].last_step - seen[i].first_step, 19);
    }
    assert_int_equal(seen[2].first_step, 0);
    assert_true(seen[3].first_step < 5);
    assert_true(seen[0].first_step > seen[2].last_step);
    saker_scheduler_free(scheduler);
}

static void cancelling_stops_the_work_and_keeps_the_prefix(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        start_scheduler((saker_scheduler_options){.max_context = 1024, .max_running = 1});
    test_prompt prompt = noise(0, 900), other = noise(1, 50);
    watch in_prefill = {scheduler, .cancel_at_step = 2}, queued = {scheduler, .cancel_at_step = 1};
    saker_generate_options first = watched(sampling(20, 0), &in_prefill);
    saker_generate_options second = watched(sampling(20, 0), &queued);
    hold_scheduler(scheduler);
    saker_request *running = submit(scheduler, &prompt, &first);
    saker_request *waiting = submit(scheduler, &other, &second);
    saker_request *unstarted = submit(scheduler, &other, &second);
    saker_request_cancel(unstarted);
    release_scheduler();
    assert_int_equal(check_reply(unstarted, &other, second).finish, SAKER_FINISH_CANCELLED);
    assert_int_equal(check_reply(waiting, &other, second).finish, SAKER_FINISH_CANCELLED);
    assert_int_equal(check_reply(running, &prompt, first).finish, SAKER_FINISH_CANCELLED);
    assert_int_equal(describe(scheduler).computed_tokens, 512);

    watch in_decode = {scheduler, .cancel_at_token = 3};
    first = watched(sampling(20, 0), &in_decode);
    saker_generation reply = check_reply(submit(scheduler, &prompt, &first), &prompt, first);
    assert_int_equal(reply.reused_tokens, 512);
    assert_int_equal(reply.count, 3);
    assert_int_equal(take_turn(scheduler, &prompt, 1), 902);
    saker_scheduler_free(scheduler);
}

static void replies_that_outgrow_the_memory_take_turns(void **state) {
    (void)state;
    saker_scheduler *scheduler =
        start_scheduler((saker_scheduler_options){.memory_bytes = budget_of_pages(6)});
    static test_prompt prompts[4];
    saker_request *requests[4];
    watch seen = {.scheduler = scheduler};
    saker_generate_options options = watched(sampling(0, 0), &seen);
    hold_scheduler(scheduler);
    for (size_t i = 0; i < 4; i++) {
        prompts[i] = noise(i, 30);
        requests[i] = submit(scheduler, &prompts[i], &options);
    }
    release_scheduler();
    for (size_t i = 0; i < 4; i++)
        check_reply(requests[i], &prompts[i], sampling(6 * PAGE_TOKENS - 30, 0));
    assert_in_range(describe(scheduler).preemptions, 1, 8);
    assert_false(seen.over_budget);
    saker_scheduler_free(scheduler);
}

enum { CLIENTS = 6, REQUESTS = 8 };

typedef struct client {
    pthread_t thread;
    uint64_t random;
    watch seen[REQUESTS];
    test_prompt prompts[REQUESTS];
    saker_generate_options options[REQUESTS];
    saker_request *requests[REQUESTS];
} client;

static size_t draw(client *self, size_t below) {
    return (self->random = sk_mix(self->random)) % below;
}

/* The checks are left to the main thread, as cmocka wants. */
static void *run_client(void *argument) {
    client *self = argument;
    for (size_t i = 0; i < REQUESTS; i++) {
        test_prompt *prompt = &self->prompts[i];
        saker_scheduler_submit(self->seen[i].scheduler, prompt->tokens, prompt->count,
                               &self->options[i], NULL, &self->requests[i], NULL);
        if (i && draw(self, 5) == 0)
            saker_request_cancel(self->requests[i - 1]);
        saker_generation reply = {.size = sizeof reply};
        if (draw(self, 2))
            saker_request_wait(self->requests[i], &reply, NULL);
        saker_generation_clear(&reply);
    }
    return NULL;
}

static void prepare_client(client *self, saker_scheduler *scheduler) {
    for (size_t i = 0; i < REQUESTS; i++) {
        uint64_t opening = draw(self, 3), rest = draw(self, 3);
        self->prompts[i] = noise(opening, 1 + 50 * draw(self, 3));
        add_noise(&self->prompts[i], rest, draw(self, 70));
        self->seen[i] = (watch){scheduler, .cancel_at_token = draw(self, 200)};
        self->options[i] = watched(sampling(1 + (int32_t)draw(self, 80), i % 2), &self->seen[i]);
        self->options[i].prompt_logprobs = draw(self, 8) == 0;
    }
}

static void many_clients_get_what_each_gets_alone(void **state) {
    (void)state;
    static client clients[CLIENTS];
    const saker_scheduler_options rounds[] = {
        {.memory_bytes = budget_of_pages(4)},
        {.memory_bytes = budget_of_pages(20), .max_running = 5},
        {.memory_bytes = budget_of_pages(1000)},
        {.memory_bytes = budget_of_pages(7), .state_folder = "state"},
        {.memory_bytes = budget_of_pages(5),
         .state_folder = "state",
         .disk_bytes = budget_of_pages(9)},
    };
    for (size_t round = 0; round < SK_COUNT(rounds); round++) {
        saker_scheduler *scheduler = start_scheduler(rounds[round]);
        for (client *self = clients; self < clients + CLIENTS; self++) {
            self->random = round * CLIENTS + (size_t)(self - clients);
            prepare_client(self, scheduler);
            assert_int_equal(pthread_create(&self->thread, NULL, run_client, self), 0);
        }
        for (client *self = clients; self < clients + CLIENTS; self++) {
            pthread_join(self->thread, NULL);
            for (size_t i = 0; i < REQUESTS; i++) {
                size_t count =
                    check_reply(self->requests[i], &self->prompts[i], self->options[i]).count;
                assert_int_equal(self->seen[i].tokens, count);
                assert_false(self->seen[i].over_budget);
            }
        }
        assert_int_equal(describe(scheduler).requests, CLIENTS * REQUESTS);
        saker_scheduler_free(scheduler);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_bad_options),
        cmocka_unit_test(refuses_bad_requests_and_clamps_long_replies),
        cmocka_unit_test(a_full_queue_refuses_until_there_is_room),
        cmocka_unit_test(a_failed_request_gives_an_empty_result_and_is_counted),
        cmocka_unit_test(a_turn_computes_only_what_follows_the_common_prefix),
        cmocka_unit_test(side_requests_do_not_evict_a_long_conversation),
        cmocka_unit_test(a_conversation_that_fills_the_memory_loses_only_its_end),
        cmocka_unit_test(a_shared_prompt_is_computed_once),
        cmocka_unit_test(a_long_prompt_holds_up_nobody),
        cmocka_unit_test(cancelling_stops_the_work_and_keeps_the_prefix),
        cmocka_unit_test(replies_that_outgrow_the_memory_take_turns),
        scratch_test(many_clients_get_what_each_gets_alone),
    };
    const struct CMUnitTest hybrid_tests[] = {
        cmocka_unit_test(a_turn_computes_only_what_follows_the_common_prefix),
        cmocka_unit_test(a_shared_prompt_is_computed_once),
        cmocka_unit_test(cancelling_stops_the_work_and_keeps_the_prefix),
        cmocka_unit_test(replies_that_outgrow_the_memory_take_turns),
        scratch_test(many_clients_get_what_each_gets_alone),
    };
    int failures = cmocka_run_group_tests(tests, load_tiny_model, free_tiny_model);
    tiny_fixture = HYBRID_FIXTURE;
    failures += cmocka_run_group_tests(hybrid_tests, load_tiny_model, free_tiny_model);
    const struct CMUnitTest latent_tests[] = {
        cmocka_unit_test(a_turn_computes_only_what_follows_the_common_prefix),
        cmocka_unit_test(a_shared_prompt_is_computed_once),
    };
    tiny_fixture = LATENT_FIXTURE;
    return failures + cmocka_run_group_tests(latent_tests, load_tiny_model, free_tiny_model);
}
