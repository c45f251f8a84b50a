/* Replies with drafters, compared to the bit with those without. */
#include "toy_model.h"

#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "engine/model.h"

enum { MAX_PROMPT = 200, REQUESTS = 6 };

typedef struct pairing {
    const char *model, *draft_model, *predictor;
    bool mtp;
} pairing;

#define LLAMA FIXTURES "/llama"
#define HYBRID FIXTURES "/qwen3_5"

static const pairing no_drafter = {.model = LLAMA};
static const pairing pairings[] = {
    {.model = LLAMA},
    {.model = LLAMA, .draft_model = FIXTURES "/qwen3"},
    {.model = HYBRID},
    {.model = HYBRID, .draft_model = HYBRID},
    {.model = HYBRID, .mtp = true},
    {.model = LATENT_FIXTURE, .mtp = true},
};

static const char schema[] =
    "{\"type\": \"array\", \"minItems\": 3, \"items\": {\"anyOf\": [{\"enum\": [\"very good\", "
    "\"dig in\", 10]}, {\"type\": \"string\", \"maxLength\": 5}]}}";

typedef struct loaded {
    saker_model *model;
    saker_grammar *grammar;
    saker_predictor *predictor;
} loaded;

static loaded plain, drafting;

static loaded load(pairing pair) {
    saker_model_options options = {.size = sizeof options,
                                   .threads = 1,
                                   .tokenizer_file = "tokenizer.json",
                                   .draft_model = pair.draft_model,
                                   .mtp = pair.mtp};
    loaded result = {0};
    assert_ok(saker_model_load(pair.model, &options, &result.model, &test_error));
    assert_ok(saker_grammar_from_schema(result.model->tokenizer, schema, strlen(schema),
                                        &result.grammar, &test_error));
    if (pair.predictor)
        assert_ok(saker_predictor_load(result.model, pair.predictor, SAKER_ANY_LAYER,
                                       SAKER_ANY_LAYER, &result.predictor, &test_error));
    return result;
}

static void open_pairing(pairing pair) {
    plain = load((pairing){.model = pair.model});
    drafting = load(pair);
}

static void close_pairing(void) {
    assert_int_equal(sk_model_state_bytes(drafting.model), 0);
    saker_grammar_free(plain.grammar);
    saker_grammar_free(drafting.grammar);
    saker_predictor_free(drafting.predictor);
    saker_model_free(plain.model);
    saker_model_free(drafting.model);
}

/* One reply's conditions, and what became of it without drafts. */
typedef struct trial {
    toy_script script; /* first, so that the script's callbacks can share `user` */
    saker_token prompt[MAX_PROMPT];
    size_t count;
    saker_generate_options options;
    bool scripted, constrained;
    int32_t window;

    saker_generation expected;
    uint64_t wrong_in_eight; /* of the guesses of `peek` */
} trial;

/* A drafter that has seen the reply. */
static size_t peek(void *user, const saker_token *tokens, size_t count, saker_token *draft,
                   size_t most) {
    const trial *t = user;
    for (size_t i = 0; i < most; i++) {
        size_t position = count - t->count + i;
        saker_token right = position < t->expected.count ? t->expected.tokens[position] : tokens[0];
        bool wrong = sk_mix(count << 8 | i) % 8 < t->wrong_in_eight;
        draft[i] = (right + wrong) % TOY_VOCABULARY;
    }
    return most;
}

static uint64_t random_state;

static uint64_t roll(uint64_t sides) {
    return sk_mix(++random_state) % sides;
}

static void choose_prompt(trial *t) {
    t->count = 1 + roll(roll(4) ? 20 : MAX_PROMPT);
    for (size_t i = 0; i < t->count; i++)
        t->prompt[i] = 3 + (saker_token)roll(5);
}

static trial random_trial(void) {
    static const char *const few[] = {"a", "b", "ab", "ba", " ", "b ", "cc", "<end>", NULL};
    static const char *const phrases[] = {"aba", "b b", "cca", "very", "0,"};
    static const char *const stops[] = {"bbbb", "ccccc"};
    trial t = {.scripted = roll(2), .constrained = roll(3) == 0, .window = roll(3) ? 0 : 12};
    choose_prompt(&t);
    t.script = (toy_script){.seed = roll(1000),
                            .pieces = t.constrained ? NULL : few,
                            .cancel_after = roll(6) ? 0 : 1 + roll(20)};
    t.options = (saker_generate_options){.max_tokens = 1 + (int32_t)roll(roll(8) ? 40 : 150),
                                         .temperature = (double)roll(3) / 2,
                                         .seed = roll(1000),
                                         .repetition_penalty = roll(3) ? 0 : 1.3,
                                         .frequency_penalty = roll(3) ? 0 : 0.2,
                                         .no_repeat = roll(6) ? 0 : 4,
                                         .stop = stops,
                                         .stop_count = roll(3),
                                         .banned_phrases = phrases,
                                         .banned_phrase_count = roll(2) * SK_COUNT(phrases),
                                         .ignore_eos = !t.constrained && roll(4),
                                         .rewind_tokens = (int32_t)roll(2),
                                         .logprobs = roll(3),
                                         .prompt_logprobs = roll(8) == 0};
    return t;
}

static void choose_drafters(trial *t) {
    t->options.on_draft = roll(drafting.model->drafter ? 4 : 2) ? NULL : peek;
    t->wrong_in_eight = (uint64_t[]){0, 1, 4, 8}[roll(4)];
    t->options.ngram = roll(2) ? 0 : 1 + (int32_t)roll(3);
    t->options.draft_tokens = (int32_t)roll(roll(4) ? 9 : SAKER_MAX_DRAFT_TOKENS + 1);
    t->options.fixed_draft = roll(4);
}

static saker_generate_options options_of(trial *t, loaded with) {
    t->script.choices = 0;
    saker_generate_options options = toy_options(&t->script, t->options);
    options.on_logits = t->scripted ? options.on_logits : NULL;
    options.grammar = t->constrained ? with.grammar : NULL;
    if (with.predictor)
        options.skip = (saker_skip){with.predictor, SAKER_SKIP_VERIFIED, -2, -2};
    return options;
}

static saker_sequence *new_sequence(loaded with, int32_t window) {
    saker_sequence_options options = {sizeof options, .window = window,
                                      .sink_tokens = window ? 2 : 0};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(with.model, &options, &sequence, &test_error));
    return sequence;
}

static saker_generation generate(trial *t, loaded with, saker_sequence *sequence) {
    saker_generate_options options = options_of(t, with);
    saker_generation reply = {.size = sizeof reply};
    assert_ok(saker_generate(sequence, t->prompt, t->count, &options, &reply, &test_error));
    check_stream(&t->script, &reply);
    return reply;
}

static void generate_plainly(trial *t) {
    saker_sequence *sequence = new_sequence(plain, t->window);
    t->expected = generate(t, plain, sequence);
    assert_int_equal(t->expected.drafted + t->expected.accepted, 0);
    saker_sequence_free(sequence);
}

/* No rejected guess may stay behind. A ban or a cancellation may leave other tokens. */
static void check_sequence(const trial *t, const saker_sequence *sequence) {
    if (t->options.banned_phrase_count || t->expected.finish == SAKER_FINISH_CANCELLED)
        return;
    size_t held = saker_sequence_length(sequence) - t->count;
    assert_in_range(held, t->constrained ? 0 : t->expected.count - 1, t->expected.count);
    assert_memory_equal(saker_sequence_tokens(sequence) + t->count, t->expected.tokens,
                        held * sizeof(saker_token));
}

/* Returns the figures alone. */
static saker_generation compare(trial *t, saker_sequence *sequence) {
    size_t choices = t->script.choices;
    saker_generation reply = generate(t, drafting, sequence);
    check_same_reply(&reply, &t->expected);
    assert_int_equal(t->script.choices, choices);
    assert_true(reply.accepted <= reply.drafted);
    check_sequence(t, sequence);
    saker_generation figures = {
        .steps = reply.steps, .drafted = reply.drafted, .accepted = reply.accepted};
    saker_generation_clear(&reply);
    return figures;
}

static void any_drafter_leaves_any_reply_as_it_is(void **state) {
    (void)state;
    for (size_t i = 0; i < SK_COUNT(pairings); i++) {
        open_pairing(pairings[i]);
        saker_sequence *sequences[] = {new_sequence(drafting, 0), new_sequence(drafting, 12)};
        size_t drafted = 0, accepted = 0;
        for (int round = 0; round < (i ? 25 : 80); round++) {
            trial t = random_trial();
            generate_plainly(&t);
            choose_drafters(&t);
            saker_generation figures = compare(&t, sequences[t.window != 0]);
            drafted += figures.drafted;
            accepted += figures.accepted;
            saker_generation_clear(&t.expected);
        }
        assert_in_range(accepted, 10, drafted - 10);
        saker_sequence_free(sequences[0]);
        saker_sequence_free(sequences[1]);
        close_pairing();
    }
}

static trial greedy_trial(int32_t max_tokens) {
    trial t = {.options = {.max_tokens = max_tokens, .ignore_eos = true, .logprobs = true}};
    choose_prompt(&t);
    generate_plainly(&t);
    return t;
}

static saker_generation compare_afresh(trial *t) {
    saker_sequence *sequence = new_sequence(drafting, 0);
    saker_generation figures = compare(t, sequence);
    saker_sequence_free(sequence);
    return figures;
}

static void check_limits(const char *model) {
    open_pairing((pairing){.model = model});
    for (size_t limit = 1; limit <= 12; limit++) {
        trial t = greedy_trial((int32_t)limit);
        t.options.on_draft = peek;
        t.options.draft_tokens = 3;
        t.options.fixed_draft = true;
        saker_generation right = compare_afresh(&t);
        assert_int_equal(right.steps, SK_CEIL_DIV(limit - 1, 4));
        assert_int_equal(right.accepted, limit - 1 - right.steps);
        assert_int_equal(right.drafted, right.accepted);

        t.wrong_in_eight = 8;
        saker_generation wrong = compare_afresh(&t);
        assert_int_equal(wrong.steps, limit - 1);
        assert_int_equal(wrong.accepted, 0);
        assert_true(wrong.drafted + 2 >= limit);
        saker_generation_clear(&t.expected);
    }
    close_pairing();
}

static void every_limit_is_kept_and_every_guess_counted(void **state) {
    (void)state;
    check_limits(LLAMA);
    check_limits(HYBRID);
}

static const saker_sequence *watched;
static bool went_back;

/* Is polled during steps, when a sequence has the length that the step started from. */
static bool note_length(void *user) {
    const trial *t = user;
    size_t streamed = t->script.tokens.size / sizeof(saker_token);
    went_back |= streamed && saker_sequence_length(watched) != t->count + streamed - 1;
    return false;
}

static void a_recurrence_is_not_replayed_after_the_longest_draft(void **state) {
    (void)state;
    open_pairing((pairing){.model = HYBRID});
    trial t = greedy_trial(70);
    t.options.on_draft = peek;
    t.options.draft_tokens = SAKER_MAX_DRAFT_TOKENS;
    t.options.fixed_draft = true;
    t.wrong_in_eight = 8;
    saker_sequence *sequence = new_sequence(drafting, 0);
    watched = sequence;
    t.options.cancel = note_length;
    compare(&t, sequence);
    assert_false(went_back);
    saker_sequence_free(sequence);
    saker_generation_clear(&t.expected);
    close_pairing();
}

/* Whatever the steps take, no row is worth a guess that is never right. */
static void a_drafter_that_is_always_wrong_is_soon_left_out(void **state) {
    (void)state;
    open_pairing(no_drafter);
    trial t = greedy_trial(300);
    t.options.on_draft = peek;
    t.options.draft_tokens = 1;
    t.wrong_in_eight = 8;
    assert_in_range(compare_afresh(&t).drafted, 1, 200);
    saker_generation_clear(&t.expected);
    close_pairing();
}

/* A model is its own perfect drafter, but only if the drafter's state is right at every turn. */
static void check_own_drafts(const char *model) {
    open_pairing((pairing){.model = model, .draft_model = model});
    for (int32_t window = 0; window <= 70; window += 70) {
        saker_sequence *sequence = new_sequence(drafting, window), *fork;
        trial t = {.window = window};
        for (int turn = 0; turn < 5; turn++) {
            t.count -= turn == 3 ? 30 : 0;
            for (int i = 0; i < 25; i++)
                t.prompt[t.count++] = (saker_token)roll(TOY_VOCABULARY);
            t.options = (saker_generate_options){.max_tokens = 11, .ignore_eos = true};
            generate_plainly(&t);
            t.options.fixed_draft = true;
            t.options.draft_tokens = 4;
            saker_generation figures = compare(&t, sequence);
            assert_int_equal(figures.steps, 2);
            assert_int_equal(figures.accepted, 8);
            assert_int_equal(sequence->draft->length, sequence->length);
            memcpy(t.prompt + t.count, t.expected.tokens, 11 * sizeof *t.prompt);
            t.count += 11;
            saker_generation_clear(&t.expected);

            assert_ok(saker_sequence_fork(sequence, &fork, &test_error));
            assert_int_equal(fork->draft->length, sequence->length);
            saker_sequence_free(sequence);
            sequence = fork;
        }
        saker_sequence_free(sequence);
    }
    close_pairing();
}

static void a_draft_model_follows_turns_forks_and_the_window(void **state) {
    (void)state;
    check_own_drafts(LLAMA);
    check_own_drafts(HYBRID);
}

static size_t offer_too_many(void *user, const saker_token *tokens, size_t count,
                             saker_token *draft, size_t most) {
    return peek(user, tokens, count, draft, most) + 1;
}

static size_t offer_no_token(void *user, const saker_token *tokens, size_t count,
                             saker_token *draft, size_t most) {
    peek(user, tokens, count, draft, most);
    draft[0] = TOY_VOCABULARY;
    return 1;
}

static void wrong_options_and_drafts_are_named(void **state) {
    (void)state;
    const struct {
        saker_generate_options options;
        const char *words;
    } cases[] = {
        {{.ngram = -1}, "ngram must be from 0 to 64"},
        {{.draft_tokens = SAKER_MAX_DRAFT_TOKENS + 1}, "draft_tokens must be from 0 to 64"},
        {{.on_draft = offer_too_many}, "on_draft gave 9 tokens, with room for 8"},
        {{.on_draft = offer_no_token}, "holds token 101"},
    };
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        trial t = {.count = 1};
        saker_generate_options options = cases[i].options;
        options.size = sizeof options;
        options.ids_only = true;
        options.user = &t;
        saker_generation reply = {.size = sizeof reply};
        saker_sequence *sequence = toy_sequence(0);
        assert_fails(saker_generate(sequence, t.prompt, 1, &options, &reply, &test_error),
                     SAKER_ERROR_ARGUMENT, cases[i].words);
        saker_sequence_free(sequence);
    }
}

static uint64_t memory_budget;
static _Atomic bool overspent;

static bool watch_memory(void *user) {
    (void)user;
    if (sk_model_state_bytes(drafting.model) > memory_budget)
        overspent = true;
    return false;
}

static saker_scheduler *start_tight_scheduler(void) {
    enum { CONTEXT = 384 };
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(drafting.model, &info);
    memory_budget =
        sk_model_bytes_per_sequence(drafting.model) + (CONTEXT + 128) * info.state_bytes_per_token;
    saker_scheduler_options options = {
        .size = sizeof options, .max_context = CONTEXT, .memory_bytes = memory_budget};
    saker_scheduler *scheduler;
    assert_ok(saker_scheduler_create(drafting.model, &options, &scheduler, &test_error));
    return scheduler;
}

/* Adds the replies' figures to `totals`. */
static void compare_together(saker_scheduler *scheduler, saker_generation *totals) {
    static trial trials[REQUESTS];
    saker_request *requests[REQUESTS];
    for (trial *t = trials; t < trials + REQUESTS; t++) {
        *t = random_trial();
        t->window = 0;
        memcpy(t->prompt, trials->prompt, roll(2) * trials->count * sizeof *t->prompt / 2);
        generate_plainly(t);
        choose_drafters(t);
    }
    for (size_t i = 0; i < REQUESTS; i++) {
        saker_generate_options options = options_of(&trials[i], drafting);
        options.cancel = watch_memory;
        assert_ok(saker_scheduler_submit(scheduler, trials[i].prompt, trials[i].count, &options,
                                         NULL, &requests[i], &test_error));
    }
    for (size_t i = 0; i < REQUESTS; i++) {
        saker_generation reply = {.size = sizeof reply};
        assert_ok(saker_request_wait(requests[i], &reply, &test_error));
        saker_request_free(requests[i]);
        check_stream(&trials[i].script, &reply);
        check_same_reply(&reply, &trials[i].expected);
        totals->drafted += reply.drafted;
        totals->accepted += reply.accepted;
        saker_generation_clear(&reply);
        saker_generation_clear(&trials[i].expected);
    }
}

static void draft_within_the_budget(pairing models, int rounds) {
    open_pairing(models);
    saker_scheduler *scheduler = start_tight_scheduler();
    saker_generation totals = {0};
    for (int round = 0; round < rounds; round++)
        compare_together(scheduler, &totals);
    saker_scheduler_info info = {.size = sizeof info};
    saker_scheduler_describe(scheduler, &info);
    assert_int_equal(info.drafted_tokens, totals.drafted);
    assert_int_equal(info.accepted_tokens, totals.accepted);
    assert_true(totals.accepted > 0 && info.evicted_tokens > 0);
    assert_false(overspent);
    saker_scheduler_free(scheduler);
    close_pairing();
}

static void a_scheduler_thread_drafts_within_the_memory_budget(void **state) {
    (void)state;
    for (size_t i = 0; i < SK_COUNT(pairings); i++)
        draft_within_the_budget(pairings[i], 3);
}

/* Only about one round in twenty leaves so little room that they matter. */
static void the_snapshots_of_a_recurrent_drafter_are_budgeted(void **state) {
    (void)state;
    draft_within_the_budget((pairing){.model = HYBRID, .draft_model = HYBRID}, 50);
}

static void a_verified_skip_drafts_within_the_budget(void **state) {
    (void)state;
    draft_within_the_budget(
        (pairing){.model = HYBRID, .predictor = FIXTURES "/skip/qwen3_5.safetensors"}, 3);
}

typedef struct caller {
    pthread_t thread;
    trial trial;
    saker_generation reply; /* stays empty after a failure */
} caller;

static void *generate_and_free(void *argument) {
    caller *self = argument;
    saker_generate_options options = self->trial.options;
    options.size = sizeof options;
    options.fixed_draft = true;
    saker_sequence *sequence;
    if (saker_sequence_create(drafting.model, NULL, &sequence, NULL) == SAKER_OK)
        saker_generate(sequence, self->trial.prompt, self->trial.count, &options, &self->reply,
                       NULL);
    saker_sequence_free(sequence);
    return NULL;
}

/* An MTP head shares even the model's registers. */
static void threads_share_a_model_and_its_drafter(void **state) {
    (void)state;
    open_pairing((pairing){.model = HYBRID, .mtp = true});
    static caller callers[4];
    for (int32_t i = 0; i < 4; i++)
        callers[i] =
            (caller){.trial = greedy_trial(3 + 6 * i), .reply.size = sizeof callers->reply};
    for (size_t i = 0; i < SK_COUNT(callers); i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, generate_and_free, &callers[i]),
                         0);
    for (size_t i = 0; i < SK_COUNT(callers); i++) {
        pthread_join(callers[i].thread, NULL);
        assert_true(callers[i].reply.drafted > 0);
        check_same_reply(&callers[i].reply, &callers[i].trial.expected);
        saker_generation_clear(&callers[i].reply);
        saker_generation_clear(&callers[i].trial.expected);
    }
    close_pairing();
}

int main(void) {
    spare_thread_sanitizer_the_rest();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_drafter_leaves_any_reply_as_it_is),
        cmocka_unit_test(every_limit_is_kept_and_every_guess_counted),
        cmocka_unit_test(a_recurrence_is_not_replayed_after_the_longest_draft),
        cmocka_unit_test(a_drafter_that_is_always_wrong_is_soon_left_out),
        cmocka_unit_test(a_draft_model_follows_turns_forks_and_the_window),
        cmocka_unit_test(wrong_options_and_drafts_are_named),
        cmocka_unit_test(a_scheduler_thread_drafts_within_the_memory_budget),
        cmocka_unit_test(threads_share_a_model_and_its_drafter),
        cmocka_unit_test(the_snapshots_of_a_recurrent_drafter_are_budgeted),
        cmocka_unit_test(a_verified_skip_drafts_within_the_budget),
    };
    return cmocka_run_group_tests(tests, load_toy_model, unload_toy_model);
}
