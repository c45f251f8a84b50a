/* Decisions, compared with themselves with each saving switched off. Their probabilities are
 * compared with transformers' in tests/e2e/test_decisions.py. */
#include "toy_decider.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/number.h"
#include "engine/decide/decision.h"
#include "engine/model.h"
#include "text/reply/value_text.h"

#define OPTIONS(...) (&(saker_decide_options){.size = sizeof(saker_decide_options), __VA_ARGS__})

enum { WORDS = 120, MAX_CONTEXT = 8000 };

static const char *const texts[] = {"a bad day", "", "very good", "delve", "\n\n", "<end>"};

static saker_model *model;
static saker_schema *schema;
static saker_decider *decider;

static void close_decider(void) {
    saker_decider_free(decider);
    saker_schema_free(schema);
    decider = NULL;
    schema = NULL;
}

/* Frees `json`. */
static saker_status try_decider(sk_buffer json, int32_t max_context) {
    close_decider();
    assert_ok(saker_schema_parse(json.data, json.size, &schema, &test_error));
    sk_buffer_free(&json);
    saker_decider_options options = {.size = sizeof options, .max_context = max_context};
    return saker_decider_create(model, schema, &options, &decider, &test_error);
}

static void open_decider(size_t words) {
    assert_ok(try_decider(toy_schema_text(words), MAX_CONTEXT));
}

/* One that has computed nothing yet, for the same schema. */
static void renew_decider(void) {
    saker_decider_free(decider);
    saker_decider_options options = {.size = sizeof options, .max_context = MAX_CONTEXT};
    assert_ok(saker_decider_create(model, schema, &options, &decider, &test_error));
}

static sk_buffer copy_of(const char *text) {
    sk_buffer copy = {0};
    sk_buffer_append_text(&copy, text);
    return copy;
}

static saker_decision *decide(const char *text, const saker_decide_options *options) {
    saker_decision *decision;
    assert_ok(saker_decide(decider, text, strlen(text), options, &decision, &test_error));
    return decision;
}

static void check_expansion(const char *text, double temperature, double *unexpanded) {
    saker_decision *lazy = decide(text, OPTIONS(.temperature = temperature));
    saker_decision *full = decide(text, OPTIONS(.temperature = temperature, .expand_all = true));
    for (size_t field = 0; field < schema->field_count; field++) {
        const saker_answer *some = &lazy->answers[field], *all = &full->answers[field];
        double total = 0, missed = 0;
        for (size_t i = 0; i < schema->fields[field].shown.choice_count; i++) {
            assert_true(some->probabilities[i] == all->probabilities[i] || !some->probabilities[i]);
            total += all->probabilities[i];
            missed += all->probabilities[i] - some->probabilities[i];
        }
        assert_true(fabs(total - 1) < 1e-12 && all->unexpanded_mass == 0);
        assert_true(fabs(missed - some->unexpanded_mass) < 1e-12);
        size_t best[SK_TOP_CHOICES] = {0}, right[SK_TOP_CHOICES] = {0};
        sk_decision_best(lazy, field, best);
        sk_decision_best(full, field, right);
        assert_memory_equal(best, right, sizeof best);
        *unexpanded += some->unexpanded_mass;
    }
    assert_int_equal(full->info.steps, 1);
    assert_true(lazy->info.steps > 1);
    saker_decision_free(lazy);
    saker_decision_free(full);
}

static void best_first_finds_the_best_five_and_owns_up_to_the_rest(void **state) {
    (void)state;
    open_decider(WORDS);
    double unexpanded = 0;
    for (size_t i = 0; i < SK_COUNT(texts); i++)
        for (size_t j = 0; j < 4; j++)
            check_expansion(texts[i], (double[]){1, 1e-4, 0.2, 100}[j], &unexpanded);
    assert_true(unexpanded > 0.1);
}

static void the_best_choice_alone_takes_fewer_rows(void **state) {
    (void)state;
    open_decider(WORDS);
    size_t rows_for_five = 0, rows_for_one = 0;
    for (size_t i = 0; i < SK_COUNT(texts); i++) {
        saker_decision *five = decide(texts[i], OPTIONS(.temperature = 0.2));
        saker_decision *one = decide(texts[i], OPTIONS(.temperature = 0.2, .best_only = true));
        for (size_t field = 0; field < schema->field_count; field++) {
            size_t best = five->answers[field].choice;
            assert_int_equal(one->answers[field].choice, best);
            assert_true(one->answers[field].probabilities[best] ==
                        five->answers[field].probabilities[best]);
        }
        rows_for_five += five->info.suffix_tokens;
        rows_for_one += one->info.suffix_tokens;
        saker_decision_free(five);
        saker_decision_free(one);
    }
    assert_true(rows_for_one < rows_for_five);
}

static void rows_and_the_schema_are_computed_once(void **state) {
    (void)state;
    assert_ok(
        try_decider(copy_of("{\"xab\": {\"type\": \"boolean\"}, \"xac\": {\"type\": \"boolean\"},"
                            " \"xd\": {\"choices\": [\"a\", \"bcd\", \"bce\"]}}"),
                    0));
    saker_decider_info info = {.size = sizeof info};
    saker_decider_describe(decider, &info);
    saker_decision *first = decide("abc", NULL), *second = decide("abc", NULL);
    check_same_answers(schema, second, first);
    assert_int_equal(first->info.reused_tokens, 0);
    assert_int_equal(second->info.reused_tokens, info.schema_tokens);
    assert_int_equal(second->info.prompt_tokens - info.schema_tokens, strlen("abc..{\n  \"x"));
    assert_int_equal(second->info.suffix_tokens, strlen("ab\": "
                                                        "c\": "
                                                        "d\": \"bc"));
    saker_model_info held = {.size = sizeof held};
    saker_model_describe(model, &held);
    assert_int_equal(held.state_bytes, info.state_bytes);
    saker_decision_free(first);
    saker_decision_free(second);
}

static void check_batch(const saker_decide_options *options) {
    enum { COUNT = 20, TOO_LONG = 3, NOT_TEXT = 17 };
    static char long_text[MAX_CONTEXT];
    memset(long_text, 'a', sizeof long_text);
    saker_text batch[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        batch[i] = (saker_text){texts[i % SK_COUNT(texts)], strlen(texts[i % SK_COUNT(texts)])};
    batch[1] = (saker_text){long_text, 300};
    batch[TOO_LONG] = (saker_text){long_text, sizeof long_text};
    batch[NOT_TEXT] = (saker_text){"\xff", 1};
    saker_decision *decisions[COUNT];
    saker_error errors[COUNT];
    assert_ok(saker_decide_batch(decider, batch, COUNT, options, decisions, errors, &test_error));
    assert_non_null(strstr(errors[TOO_LONG].message, "limited to 8000"));
    for (size_t i = 0; i < COUNT; i++) {
        saker_decision *alone;
        assert_int_equal(
            saker_decide(decider, batch[i].data, batch[i].length, options, &alone, NULL),
            errors[i].status);
        assert_int_equal(!decisions[i], i == TOO_LONG || i == NOT_TEXT);
        if (!decisions[i])
            continue;
        check_same_answers(schema, decisions[i], alone);
        assert_int_equal(decisions[i]->info.steps, alone->info.steps);
        assert_int_equal(decisions[i]->info.suffix_tokens, alone->info.suffix_tokens);
        saker_decision_free(alone);
        saker_decision_free(decisions[i]);
    }
}

static void a_batch_changes_nothing_and_a_bad_text_fails_alone(void **state) {
    (void)state;
    open_decider(WORDS / 3);
    check_batch(NULL);
    check_batch(OPTIONS(.valid_mass = true, .remove_bias = true));
}

/* Asking for whole rows of logits cuts the steps elsewhere. */
static void where_steps_are_cut_does_not_matter(void **state) {
    (void)state;
    sk_buffer json = copy_of("{");
    for (int i = 0; i < 70; i++)
        sk_buffer_printf(&json, "\"%c%c\": {\"type\": \"boolean\"},", 'a' + i / 9, 'a' + i % 9);
    sk_buffer_append_text(&json, "\"");
    memset(sk_buffer_extend(&json, 300), 'z', 300);
    sk_buffer_append_text(&json, "\": {\"choices\": [\"a\", \"ab\", \"b\"]}}");
    assert_ok(try_decider(json, MAX_CONTEXT));
    saker_decision *plain = decide("a", NULL), *cut = decide("a", OPTIONS(.valid_mass = true));
    assert_true(plain->info.steps > 2 && cut->info.steps > plain->info.steps);
    assert_memory_equal(plain->probabilities, cut->probabilities,
                        schema->choice_count * sizeof(double));
    for (size_t i = 0; i < schema->field_count; i++)
        assert_true(isnan(plain->answers[i].valid_mass) && cut->answers[i].valid_mass > 0 &&
                    cut->answers[i].valid_mass < 1);
    saker_decision_free(plain);
    saker_decision_free(cut);
}

static void removing_bias_corrects_by_blank_texts(void **state) {
    (void)state;
    static const char *const blanks[] = {"N/A", "", "[MASK]"};
    assert_ok(try_decider(copy_of("{\"x\": {\"choices\": [\"a\", \"ba\", \"bb\"]},"
                                  " \"y\": {\"type\": \"boolean\"}}"),
                          0));
    double blank[5] = {0};
    for (size_t i = 0; i < SK_COUNT(blanks); i++) {
        saker_decision *decision = decide(blanks[i], OPTIONS(.keep_bias = true));
        for (size_t j = 0; j < SK_COUNT(blank); j++)
            blank[j] += decision->probabilities[j];
        saker_decision_free(decision);
    }
    saker_decision *plain = decide("good", OPTIONS(.keep_bias = true)),
                   *usual = decide("good", NULL),
                   *fair = decide("good", OPTIONS(.remove_bias = true));
    const double *p = plain->probabilities, *q = fair->probabilities;
    assert_float_equal(log(q[1] / q[2]), log(p[1] / p[2] / sqrt(blank[1] / blank[2])), 1e-5);
    assert_float_equal(log(q[0] / (1 - q[0])),
                       log(p[0] / (1 - p[0]) / sqrt(2 * blank[0] / (blank[1] + blank[2]))), 1e-5);
    assert_float_equal(log(q[3] / q[4]),
                       log(p[3] / p[4] * fmin(0.15 / 0.85 * blank[4] / blank[3], 1)), 1e-5);
    assert_memory_equal(usual->probabilities, q, SK_COUNT(blank) * sizeof *q);
    saker_decision_free(usual);
    saker_decision_free(plain);
    saker_decision_free(fair);
}

static bool count_down(void *polls) {
    return (*(size_t *)polls)-- == 0;
}

/* A step polls before each layer. */
static void a_short_text_and_its_suffixes_share_one_step(void **state) {
    (void)state;
    open_decider(3);
    saker_decision_free(decide("good", NULL));
    size_t polls = (size_t)model->network.shape.layers;
    saker_decision *decision = decide("bad", OPTIONS(.cancel = count_down, .user = &polls));
    assert_int_equal(decision->info.steps, 1);
    assert_true(decision->info.prefill_seconds > 0 && decision->info.suffix_seconds > 0);
    saker_decision_free(decision);
}

static void a_cancelled_decider_can_go_on(void **state) {
    (void)state;
    saker_status status = SAKER_ERROR_CANCELLED;
    open_decider(WORDS / 2);
    saker_decision *expected = decide("bad", OPTIONS(.remove_bias = true));
    for (size_t allowed = 0; status == SAKER_ERROR_CANCELLED; allowed += 3) {
        renew_decider();
        size_t polls = allowed;
        saker_decision *decision;
        status = saker_decide(decider, "bad", 3,
                              OPTIONS(.remove_bias = true, .cancel = count_down, .user = &polls),
                              &decision, NULL);
        assert_int_equal(decision != NULL, status == SAKER_OK);
        assert_true(allowed > 6 || status == SAKER_ERROR_CANCELLED);
        if (!decision)
            decision = decide("bad", OPTIONS(.remove_bias = true));
        check_same_answers(schema, decision, expected);
        saker_decision_free(decision);
    }
    assert_int_equal(status, SAKER_OK);
    saker_decision_free(expected);
}

static void *decide_on_thread(void *decision) {
    saker_decide(decider, "bad", 3, OPTIONS(.remove_bias = true), decision, NULL);
    return NULL;
}

static void threads_share_a_new_decider_beside_a_scheduler(void **state) {
    (void)state;
    open_decider(WORDS / 3);
    saker_decision *expected = decide("bad", OPTIONS(.remove_bias = true)), *decisions[4];
    renew_decider();
    saker_scheduler *scheduler;
    saker_request *request;
    saker_generate_options endless = {.size = sizeof endless, .ignore_eos = true};
    assert_ok(saker_scheduler_create(model, NULL, &scheduler, &test_error));
    assert_ok(saker_scheduler_submit(scheduler, (saker_token[]){TOY_PAD}, 1, &endless, NULL,
                                     &request, &test_error));
    pthread_t threads[SK_COUNT(decisions)];
    for (size_t i = 0; i < SK_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, decide_on_thread, &decisions[i]), 0);
    for (size_t i = 0; i < SK_COUNT(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_non_null(decisions[i]);
        check_same_answers(schema, decisions[i], expected);
        saker_decision_free(decisions[i]);
    }
    saker_request_free(request);
    saker_scheduler_free(scheduler);
    saker_decision_free(expected);
}

static void collect(void *streamed, const char *text, size_t length) {
    sk_buffer_append(streamed, text, length);
}

static void the_naive_reply_streams_stops_and_cancels(void **state) {
    (void)state;
    assert_ok(try_decider(toy_schema_text(3), 300));
    sk_buffer streamed = {0}, raw = copy_of("\"raw_text\":");
    saker_naive_options options = {.size = sizeof options, .on_token = collect, .user = &streamed};
    char *json;
    assert_ok(saker_decide_naive(decider, "bad", 3, &options, &json, NULL, &test_error));
    sk_append_string(&raw, (sk_bytes){streamed.data, streamed.size});
    assert_true(streamed.size > 1 && streamed.data[0] == '{' && strstr(json, raw.data));
    saker_free(json);
    sk_buffer_free(&streamed);
    sk_buffer_free(&raw);

    size_t polls = 1;
    options = (saker_naive_options){.size = sizeof options, .cancel = count_down, .user = &polls};
    assert_fails(saker_decide_naive(decider, "bad", 3, &options, &json, NULL, &test_error),
                 SAKER_ERROR_CANCELLED, "cancelled");
    assert_null(json);
}

static void check_bad_options(const saker_decide_options *options, const char *words) {
    saker_decision *decision;
    assert_fails(saker_decide(decider, "a", 1, options, &decision, &test_error),
                 SAKER_ERROR_ARGUMENT, words);
}

static void bad_calls_are_refused(void **state) {
    (void)state;
    assert_fails(try_decider(toy_schema_text(WORDS), 200), SAKER_ERROR_LIMIT,
                 "the schema is too long");
    assert_fails(try_decider(copy_of("{\"x\": {\"choices\": [\"a?\", \"a!\"]}}"), 0),
                 SAKER_ERROR_UNSUPPORTED, "field \"x\": the tokenizer cannot tell");
    open_decider(3);
    check_bad_options(OPTIONS(.temperature = 1e-5), "at least 0.0001");
    check_bad_options(OPTIONS(.temperature = NAN), "finite");
    check_bad_options(OPTIONS(.error_rate = 1), "below 1");
    check_bad_options(OPTIONS(.error_rate = 0.1), "needs a profile");
    saker_decider *untemplated;
    assert_fails(saker_decider_create(toy_model, schema, NULL, &untemplated, &test_error),
                 SAKER_ERROR_UNSUPPORTED, "need a chat template");
}

static void a_schema_without_alternatives_needs_no_suffix(void **state) {
    (void)state;
    assert_ok(try_decider(copy_of("{\"x\": {\"choices\": [\"a\"]}}"), 0));
    saker_decision *decision = decide("a", OPTIONS(.remove_bias = true));
    assert_true(decision->probabilities[0] == 1 && decision->info.steps == 0);
    saker_decision_free(decision);
}

static int load_with(const char *fixture, void **state) {
    load_toy_model(state);
    model = load_deciding_model(fixture);
    return 0;
}

static int load_attention(void **state) {
    return load_with(FIXTURES "/llama", state);
}

static int load_hybrid(void **state) {
    return load_with(FIXTURES "/qwen3_5-text", state);
}

static int unload(void **state) {
    close_decider();
    saker_model_free(model);
    return unload_toy_model(state);
}

int main(void) {
    spare_thread_sanitizer_the_rest();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(best_first_finds_the_best_five_and_owns_up_to_the_rest),
        cmocka_unit_test(the_best_choice_alone_takes_fewer_rows),
        cmocka_unit_test(rows_and_the_schema_are_computed_once),
        cmocka_unit_test(a_batch_changes_nothing_and_a_bad_text_fails_alone),
        cmocka_unit_test(where_steps_are_cut_does_not_matter),
        cmocka_unit_test(removing_bias_corrects_by_blank_texts),
        cmocka_unit_test(a_short_text_and_its_suffixes_share_one_step),
        cmocka_unit_test(a_cancelled_decider_can_go_on),
        cmocka_unit_test(threads_share_a_new_decider_beside_a_scheduler),
        cmocka_unit_test(the_naive_reply_streams_stops_and_cancels),
        cmocka_unit_test(bad_calls_are_refused),
        cmocka_unit_test(a_schema_without_alternatives_needs_no_suffix),
    };
    return cmocka_run_group_tests(tests, load_attention, unload) +
           cmocka_run_group_tests(tests, load_hybrid, unload);
}
