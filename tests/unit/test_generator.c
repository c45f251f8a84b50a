#include "toy_model.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/number.h"
#include "decode/scores.h"
#include "engine/generator.h"
#include "scratch_folder.h"

enum { PROMPT_TOKENS = 150, MAX_BUDGET = 9 };

static saker_token prompt[PROMPT_TOKENS]; /* those that the fixture's logits are for */

static int load(void **state) {
    sk_buffer text = read_bytes(FIXTURES "/llama/tokens.json");
    json_object *ids = json_tokener_parse(text.data);
    for (size_t i = 0; i < PROMPT_TOKENS; i++)
        prompt[i] = json_object_get_int(json_object_array_get_idx(ids, i));
    json_object_put(ids);
    sk_buffer_free(&text);
    return load_toy_model(state);
}

static saker_generation generate_on(saker_sequence *sequence, size_t count,
                                    saker_generate_options options) {
    options.size = sizeof options;
    saker_generation reply = {.size = sizeof reply};
    assert_ok(saker_generate(sequence, prompt, count, &options, &reply, &test_error));
    return reply;
}

static void check_against_logits(const saker_logprob *scored, const float *logits) {
    double sum = 0;
    for (int token = 0; token < TOY_VOCABULARY; token++)
        sum += exp((double)logits[token]);
    assert_float_equal(scored->logprob, logits[scored->token] - log(sum), 1e-4);
    for (size_t rank = 0; rank < scored->top_count; rank++) {
        saker_alternative alternative = scored->top[rank];
        assert_float_equal(alternative.logprob, logits[alternative.token] - log(sum), 1e-4);
        size_t likelier = 0;
        for (int token = 0; token < TOY_VOCABULARY; token++)
            likelier += logits[token] > logits[alternative.token];
        assert_int_equal(likelier, rank);
    }
}

static void count_in_order(void *user, const saker_logprob *logprob, bool in_prompt) {
    assert_true(in_prompt);
    assert_int_equal(logprob->token, prompt[(*(size_t *)user)++]);
}

static void prompt_logprobs_are_those_of_transformers(void **state) {
    (void)state;
    saker_sequence *sequence = toy_sequence(0);
    assert_ok(saker_sequence_append(sequence, prompt, 100, NULL, NULL, &test_error));
    size_t streamed = 0;
    saker_generate_options options = {.prompt_logprobs = true,
                                      .prompt_only = true,
                                      .top_logprobs = 3,
                                      .on_logprob = count_in_order,
                                      .user = &streamed};
    saker_generation reply = generate_on(sequence, PROMPT_TOKENS, options);
    assert_int_equal(streamed, PROMPT_TOKENS);
    assert_int_equal(reply.count + reply.length + reply.reused_tokens + reply.steps, 0);
    assert_int_equal(reply.finish, SAKER_FINISH_LENGTH);
    assert_int_equal(saker_sequence_length(sequence), PROMPT_TOKENS);
    assert_null(reply.logprobs);
    assert_true(isnan(reply.prompt_logprobs->logprob) && reply.prompt_logprobs->top_count == 0);

    sk_buffer logits = read_bytes(FIXTURES "/llama/logits.f32");
    for (size_t i = 1; i < PROMPT_TOKENS; i++) {
        assert_int_equal(reply.prompt_logprobs[i].top_count, 3);
        check_against_logits(&reply.prompt_logprobs[i],
                             (const float *)logits.data + (i - 1) * TOY_VOCABULARY);
    }
    sk_buffer_free(&logits);
    saker_generation_clear(&reply);
    saker_sequence_free(sequence);
}

static void logprobs_are_the_models_whatever_steers_the_choice(void **state) {
    (void)state;
    saker_generate_options options = {.max_tokens = 4,
                                      .temperature = 0.5,
                                      .repetition_penalty = 1.5,
                                      .logit_bias = (saker_logit_bias[]){{3, 100}, {4, 200}},
                                      .logit_bias_count = 2,
                                      .banned_tokens = &(saker_token){4},
                                      .banned_token_count = 1,
                                      .logprobs = true,
                                      .top_logprobs = SAKER_MAX_TOP_LOGPROBS};
    saker_generation reply;
    assert_ok(toy_generate(&(toy_script){0}, options, &reply));
    assert_string_equal(reply.text, "aaaa");
    assert_null(reply.prompt_logprobs);
    check_toy_logprobs(&reply, 0);
    saker_generation_clear(&reply);
}

static void odd_logits_give_finite_logprobs(void **state) {
    (void)state;
    const float logits[][3] = {
        {NAN, NAN, NAN}, {-INFINITY, 0, NAN}, {-FLT_MAX, INFINITY, INFINITY}};
    sk_scores scores = {.top_count = 3};
    for (size_t i = 0; i < SK_COUNT(logits); i++) {
        assert_ok(sk_scores_add(&scores, 0, logits[i], 3, &test_error));
        saker_logprob scored = sk_scores_get(&scores, i);
        assert_true(isfinite(scored.logprob) && scored.logprob < 0);
        assert_true(isfinite(scored.top[2].logprob) && scored.top[0].logprob <= 0);
    }
    sk_scores_free(&scores);
}

static void a_token_gives_its_raw_bytes(void **state) {
    (void)state;
    const char *pieces[] = {" del", "\xf0\x9f", "<mark>", ""};
    for (size_t i = 0; i < SK_COUNT(pieces); i++) {
        saker_token token = *pieces[i] ? toy_token(pieces[i]) : TOY_VOCABULARY;
        char *bytes;
        size_t length;
        assert_ok(saker_token_bytes(toy_tokenizer, token, &bytes, &length, &test_error));
        assert_string_equal(bytes, pieces[i]);
        assert_int_equal(length, strlen(pieces[i]));
        saker_free(bytes);
    }
}

static void the_stop_string_that_matched_is_named(void **state) {
    (void)state;
    toy_script script = {.wishes = STRINGS("c|abc|d")};
    saker_generate_options options = {.stop = STRINGS("d", "bc", "abc", "ab"), .stop_count = 4};
    saker_generation reply;
    assert_ok(toy_generate(&script, options, &reply));
    assert_string_equal(reply.text, "c");
    assert_int_equal(reply.stop_index, 3);
    saker_generation_clear(&reply);
}

/* Takes the budgets at random, drops some plans, and now and then moves to another sequence. */
static saker_generation drive_at_random(const saker_generate_options *options, size_t count,
                                        uint64_t seed) {
    sk_generator *generator;
    assert_ok(sk_generator_create(toy_model, prompt, count, options, &generator, &test_error));
    saker_sequence *sequence = NULL;
    while (sk_generator_phase(generator) != SK_PHASE_FINISHED) {
        if (!sequence || sk_mix(++seed) % 24 == 0) {
            saker_sequence_free(sequence);
            sequence = toy_sequence(0);
            assert_ok(saker_sequence_append(sequence, prompt, sk_mix(++seed) % (2 * count), NULL,
                                            NULL, &test_error));
            sk_generator_attach(generator, sequence);
        }
        saker_row rows[MAX_BUDGET];
        size_t budget = 1 + sk_mix(++seed) % MAX_BUDGET, planned;
        assert_ok(sk_generator_plan(generator, rows, budget, &planned, &test_error));
        assert_in_range(planned, 1, budget);
        if (sk_mix(++seed) % 8 == 0)
            continue;
        assert_ok(saker_step(toy_model, rows, planned, sizeof *rows, NULL, &test_error));
        assert_ok(sk_generator_advance(generator, &test_error));
    }
    saker_sequence_free(sequence);
    saker_generation reply = {.size = sizeof reply};
    assert_ok(sk_generator_result(generator, &reply, &test_error));
    sk_generator_free(generator);
    return reply;
}

static void a_reply_does_not_depend_on_how_it_is_driven(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 16; seed++) {
        saker_generate_options options = {.size = sizeof options,
                                          .max_tokens = 20,
                                          .temperature = 1,
                                          .seed = seed,
                                          BANNED("a", "e", "b ", "d"),
                                          .logprobs = seed & 1,
                                          .prompt_logprobs = seed & 2,
                                          .prompt_only = seed >= 12};
        size_t count = 1 + 2 * seed;
        saker_sequence *sequence = toy_sequence(0);
        saker_generation expected = generate_on(sequence, count, options);
        saker_generation actual = drive_at_random(&options, count, seed << 32);
        check_same_reply(&actual, &expected);
        saker_generation_clear(&expected);
        saker_generation_clear(&actual);
        saker_sequence_free(sequence);
    }
}

static void a_generator_is_cancelled_before_it_has_a_sequence(void **state) {
    (void)state;
    saker_generate_options options = {.size = sizeof options, .prompt_logprobs = true};
    sk_generator *generator;
    assert_ok(sk_generator_create(toy_model, prompt, 5, &options, &generator, &test_error));
    assert_int_equal(sk_generator_reusable(generator).count, 0);
    assert_ok(sk_generator_cancel(generator, &test_error));
    saker_generation reply = {.size = sizeof reply};
    assert_ok(sk_generator_result(generator, &reply, &test_error));
    assert_int_equal(reply.finish, SAKER_FINISH_CANCELLED);
    assert_true(reply.prefill_seconds == 0 && !reply.prompt_logprobs);
    saker_generation_clear(&reply);
    sk_generator_free(generator);
}

static void an_older_caller_gets_only_the_fields_that_it_has(void **state) {
    (void)state;
    saker_generate_options options = {.size = sizeof options, .max_tokens = 2, .logprobs = true};
    saker_logprob untouched;
    saker_generation reply = {.size = offsetof(saker_generation, stop_index),
                              .logprobs = &untouched};
    saker_sequence *sequence = toy_sequence(0);
    assert_ok(saker_generate(sequence, prompt, 3, &options, &reply, &test_error));
    assert_int_equal(reply.count, 2);
    saker_generation_clear(&reply);
    assert_ptr_equal(reply.logprobs, &untouched);
    saker_sequence_free(sequence);
}

static void wrong_options_are_named(void **state) {
    (void)state;
    const saker_token *outside = &(saker_token){TOY_VOCABULARY};
    const struct {
        saker_generate_options options;
        const char *words;
    } cases[] = {
        {{.temperature = -1}, "temperature"},
        {{.temperature = INFINITY}, "temperature"},
        {{.top_k = -1}, "top_k"},
        {{.top_p = 1.5}, "top_p"},
        {{.min_p = NAN}, "min_p"},
        {{.repetition_penalty = -1}, "repetition_penalty"},
        {{.presence_penalty = NAN}, "presence_penalty"},
        {{.frequency_penalty = -INFINITY}, "frequency_penalty"},
        {{.rewind_tokens = -1}, "rewind_tokens"},
        {{.no_repeat = SAKER_MAX_NO_REPEAT + 1}, "no_repeat must be from 0 to 256"},
        {{.logprobs = true, .top_logprobs = -1}, "top_logprobs must be"},
        {{.top_logprobs = 1}, "top_logprobs needs"},
        {{.logit_bias = &(saker_logit_bias){-1, 0}, .logit_bias_count = 1}, "token -1"},
        {{.logit_bias = &(saker_logit_bias){1, NAN}, .logit_bias_count = 1}, "finite"},
        {{.logit_bias_count = 1}, "logit_bias is NULL"},
        {{.stop_count = 1}, "stop is NULL"},
        {{.banned_phrase_count = 1}, "banned_phrases is NULL"},
        {{.penalized_tokens = outside, .penalized_token_count = 1}, "penalized_tokens holds"},
        {{.banned_tokens = outside, .banned_token_count = 1}, "banned_tokens holds token 101"},
        {{.spelled_tokens = outside, .spelled_token_count = 1}, "spelled_tokens holds"},
        {{.recent_replies = &(saker_token_span){outside, 1}, .recent_reply_count = 1}, "recent"},
        {{.ids_only = true, BANNED("a")}, "banned_phrases needs a tokenizer"},
    };
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        saker_generation reply;
        assert_fails(toy_generate(&(toy_script){0}, cases[i].options, &reply), SAKER_ERROR_ARGUMENT,
                     cases[i].words);
    }
}

static void a_reply_with_no_token_left_fails(void **state) {
    (void)state;
    saker_generate_options options = {.banned_tokens = &(saker_token){TOY_END},
                                      .banned_token_count = 1};
    saker_generation reply;
    assert_fails(toy_generate(&(toy_script){.pieces = STRINGS("<end>")}, options, &reply),
                 SAKER_ERROR_FORMAT, "no token can be chosen");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prompt_logprobs_are_those_of_transformers),
        cmocka_unit_test(logprobs_are_the_models_whatever_steers_the_choice),
        cmocka_unit_test(odd_logits_give_finite_logprobs),
        cmocka_unit_test(a_token_gives_its_raw_bytes),
        cmocka_unit_test(the_stop_string_that_matched_is_named),
        cmocka_unit_test(a_reply_does_not_depend_on_how_it_is_driven),
        cmocka_unit_test(a_generator_is_cancelled_before_it_has_a_sequence),
        cmocka_unit_test(an_older_caller_gets_only_the_fields_that_it_has),
        cmocka_unit_test(wrong_options_are_named),
        cmocka_unit_test(a_reply_with_no_token_left_fails),
    };
    return cmocka_run_group_tests(tests, load, unload_toy_model);
}
