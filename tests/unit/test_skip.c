/* Early exit: layer plans against tools/make_skip_fixture.py's reference, and replies. */
#include "replies.h"
#include "scratch_folder.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "engine/generator.h"
#include "engine/skip/rows.h"

enum { PROMPT = 70, ROWS = 40, VOCABULARY = TINY_VOCABULARY, ALWAYS = -2 };

static saker_predictor *predictor, *other; /* of the hybrid: over layer 1; over layers 2 and 3 */

static saker_predictor *load_predictor(const saker_model *model, const char *name,
                                       int32_t exit_layer, int32_t skip_to) {
    char path[1024];
    snprintf(path, sizeof path, FIXTURES "/skip/%s.safetensors", name);
    saker_predictor *loaded;
    assert_ok(saker_predictor_load(model, path, exit_layer, skip_to, &loaded, &test_error));
    return loaded;
}

static int set_up(void **state) {
    tiny_fixture = HYBRID_FIXTURE;
    if (load_tiny_model(state))
        return 1;
    predictor = load_predictor(tiny_model, "qwen3_5-linear", SAKER_ANY_LAYER, SAKER_ANY_LAYER);
    other = load_predictor(tiny_model, "qwen3_5", SAKER_ANY_LAYER, SAKER_ANY_LAYER);
    return 0;
}

static int tear_down(void **state) {
    saker_predictor_free(predictor);
    saker_predictor_free(other);
    return free_tiny_model(state);
}

static saker_sequence *new_sequence(saker_model *model, int32_t window) {
    saker_sequence_options options = {.size = sizeof options, .window = window, .sink_tokens = 0};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(model, &options, &sequence, &test_error));
    return sequence;
}

/* Rows like `like` for the tokens, with logits [count][VOCABULARY] unless that is NULL. */
static void fill_rows(saker_row *rows, saker_row like, const saker_token *tokens, size_t count,
                      float *logits) {
    for (size_t i = 0; i < count; i++) {
        rows[i] = like;
        rows[i].token = tokens[i];
        rows[i].logits = logits ? logits + i * VOCABULARY : NULL;
    }
}

static saker_status step(saker_row *rows, size_t count) {
    return saker_step(saker_sequence_model(rows->sequence), rows, count, sizeof *rows, NULL,
                      &test_error);
}

static void run(saker_row like, const saker_token *tokens, size_t count, size_t chunk,
                float *logits) {
    saker_row rows[PROMPT];
    for (size_t done = 0; done < count; done += chunk) {
        size_t size = SK_MIN(chunk, count - done);
        fill_rows(rows, like, tokens + done, size, logits ? logits + done * VOCABULARY : NULL);
        assert_ok(step(rows, size));
    }
}

static json_object *read_json(const char *folder, const char *name) {
    char path[1024];
    snprintf(path, sizeof path, FIXTURES "/%s/%s", folder, name);
    json_object *json = json_object_from_file(path);
    assert_non_null(json);
    return json;
}

static void check_reference(const char *fixture, const char *name, sk_span span) {
    char path[1024];
    snprintf(path, sizeof path, FIXTURES "/%s", fixture);
    saker_model_options options = {.size = sizeof options, .threads = 1, .exact = true};
    saker_model *model;
    assert_ok(saker_model_load(path, &options, &model, &test_error));
    saker_predictor *bridge = load_predictor(model, name, span.exit_layer, span.skip_to);
    saker_token tokens[PROMPT + ROWS];
    json_object *ids = read_json(fixture, "tokens.json");
    for (size_t i = 0; i < SK_COUNT(tokens); i++)
        tokens[i] = json_object_get_int(json_object_array_get_idx(ids, i));

    saker_row like = {.sequence = new_sequence(model, 0), .predictor = bridge};
    run(like, tokens, PROMPT, 33, NULL);
    sk_similarity found = sk_sequence_similarity(like.sequence, PROMPT);
    json_object *all = read_json("skip", "measures.json"), *measures = sk_json_get(all, name);
    assert_float_equal(found.nci, json_object_get_double(sk_json_get(measures, "nci")), 1e-5);
    assert_float_equal(found.fidelity, json_object_get_double(sk_json_get(measures, "fidelity")),
                       1e-5);

    static float logits[ROWS * VOCABULARY];
    like.skips = true;
    run(like, tokens + PROMPT, ROWS, 1, logits);
    snprintf(path, sizeof path, FIXTURES "/skip/%s.f32", name);
    sk_buffer expected = read_bytes(path);
    assert_int_equal(expected.size, sizeof logits);
    float worst = 0;
    for (size_t i = 0; i < SK_COUNT(logits); i++) {
        assert_true(isfinite(logits[i]));
        worst = fmaxf(worst, fabsf(logits[i] - ((const float *)expected.data)[i]));
    }
    print_message("%s: the largest error is %.2g\n", name, worst);
    assert_true(worst < 1e-4f);

    sk_buffer_free(&expected);
    json_object_put(all);
    json_object_put(ids);
    saker_sequence_free(like.sequence);
    saker_predictor_free(bridge);
    saker_model_free(model);
}

static void lossy_rows_and_measures_match_pytorch(void **state) {
    (void)state;
    const sk_span from_file = {SAKER_ANY_LAYER, SAKER_ANY_LAYER};
    check_reference("gemma3", "gemma3", (sk_span){0, 3});
    check_reference("qwen3_5", "qwen3_5", from_file);
    check_reference("qwen3_5", "qwen3_5-linear", from_file);
}

static void a_saved_predictor_is_the_same(void **state) {
    (void)state;
    assert_int_equal(predictor->direct.rows, predictor->width);
    assert_int_equal(other->direct.rows, 0);
    const saker_predictor *both[] = {predictor, other};
    for (size_t i = 0; i < SK_COUNT(both); i++) {
        saker_predictor *loaded;
        assert_ok(saker_predictor_save(both[i], "saved", &test_error));
        assert_ok(saker_predictor_load(tiny_model, "saved", SAKER_ANY_LAYER, SAKER_ANY_LAYER,
                                       &loaded, &test_error));
        assert_int_equal(loaded->identity, both[i]->identity);
        saker_predictor_free(loaded);
    }
}

static void plans_share_a_step_and_keep_their_bits(void **state) {
    (void)state;
    enum { PLANS = 7, EACH = 5 };
    const saker_row plans[PLANS] = {{.predictor = other, .skips = true, .transient = true},
                                    {.predictor = predictor, .skips = true},
                                    {.predictor = other},
                                    {.predictor = other, .skips = true},
                                    {0},
                                    {.transient = true},
                                    {.predictor = predictor}};
    const int32_t layers[PLANS] = {3, 4, 5, 3, 5, 5, 5};
    test_prompt text = noise(1, 30 + EACH);
    static float alone[PLANS][EACH * VOCABULARY], together[PLANS][EACH * VOCABULARY];
    saker_row rows[EACH][PLANS];
    sk_similarity measures[PLANS] = {0};
    int32_t counts[PLANS];
    for (size_t p = 0; p < PLANS; p++) {
        saker_row like = plans[p], own[EACH];
        like.sequence = new_sequence(tiny_model, 0);
        run((saker_row){like.sequence, .predictor = like.predictor}, text.tokens, 24 + p, 7, NULL);
        saker_row lone = {.predictor = like.predictor, .skips = like.skips};
        assert_ok(saker_sequence_fork(like.sequence, &lone.sequence, &test_error));
        run(lone, text.tokens + 30, EACH, 1, alone[p]);
        if (lone.predictor && !lone.skips)
            measures[p] = sk_sequence_similarity(lone.sequence, 24 + p + EACH);
        saker_sequence_free(lone.sequence);
        fill_rows(own, like, text.tokens + 30, EACH, together[p]);
        own[0].layers_run = &counts[p];
        for (size_t i = 0; i < EACH; i++) {
            rows[i][p] = own[i];
            rows[i][p].parent = like.transient && i ? PLANS : 0;
        }
    }
    assert_ok(step(&rows[0][0], sizeof rows / sizeof(saker_row)));
    assert_memory_equal(together, alone, sizeof alone);
    assert_memory_equal(counts, layers, sizeof layers);
    for (size_t p = 0; p < PLANS; p++) {
        if (plans[p].predictor && !plans[p].skips) {
            sk_similarity found = sk_sequence_similarity(rows[0][p].sequence, 24 + p + EACH);
            assert_memory_equal(&found, &measures[p], sizeof found);
        }
        saker_sequence_free(rows[0][p].sequence);
    }
}

static void wrong_plans_are_refused(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(tiny_model, 0);
    float hidden[64];
    saker_row rows[] = {{sequence, .skips = true}, {.sequence = sequence}};
    assert_fails(step(rows, 1), SAKER_ERROR_ARGUMENT, "needs a predictor");
    rows[0].predictor = other;
    assert_fails(step(rows, 2), SAKER_ERROR_ARGUMENT, "must agree");
    assert_ok(step(&rows[1], 1));
    assert_fails(step(&(saker_row){sequence, .predictor = other}, 1), SAKER_ERROR_ARGUMENT,
                 "no sums");
    saker_row asking = {sequence, .hidden_layer = 2, .hidden = hidden, .predictor = other,
                        .skips = true};
    assert_fails(step(&asking, 1), SAKER_ERROR_ARGUMENT, "a layer it skips");
    assert_ok(step(rows, 1));
    assert_fails(step(&rows[1], 1), SAKER_ERROR_ARGUMENT, "has skipped layers from position 1");
    assert_fails(saker_sequence_save(sequence, "state", &test_error), SAKER_ERROR_ARGUMENT,
                 "cannot be saved");
    assert_ok(saker_sequence_rewind(sequence, 0, NULL, &test_error));
    assert_ok(step(&rows[1], 1));
    saker_sequence_free(sequence);
}

static saker_generate_options skipping(const saker_predictor *bridge, saker_skip_mode mode,
                                       int32_t max_tokens) {
    saker_generate_options options = sampling(max_tokens, 3);
    options.skip = (saker_skip){bridge, mode, ALWAYS, ALWAYS};
    return options;
}

static saker_generation generate(saker_sequence *sequence, const test_prompt *prompt,
                                 saker_generate_options options) {
    saker_sequence *used = sequence ? sequence : new_sequence(tiny_model, 0);
    saker_generation reply = {.size = sizeof reply};
    assert_ok(saker_generate(used, prompt->tokens, prompt->count, &options, &reply, &test_error));
    if (!sequence)
        saker_sequence_free(used);
    return reply;
}

static void check_same_tokens(const saker_generation *a, const saker_generation *b) {
    assert_int_equal(a->count, b->count);
    assert_memory_equal(a->tokens, b->tokens, a->count * sizeof *a->tokens);
    for (size_t i = 0; i < a->count; i++)
        assert_memory_equal(&a->logprobs[i].logprob, &b->logprobs[i].logprob, sizeof(float));
}

/* Checks a reply from `sequence` against one from nothing, and adds it to the prompt. Returns how
 * many tokens were reused. */
static size_t check_turn(saker_sequence *sequence, test_prompt *prompt,
                         saker_generate_options options) {
    saker_generation got = generate(sequence, prompt, options);
    saker_sequence *fresh = new_sequence(tiny_model, sequence->timeline.window);
    saker_generation alone = generate(fresh, prompt, options);
    saker_sequence_free(fresh);
    check_same_tokens(&got, &alone);
    assert_true(got.skip.nci == alone.skip.nci && got.skip.fidelity == alone.skip.fidelity);
    memcpy(prompt->tokens + prompt->count, got.tokens, got.count * sizeof *got.tokens);
    prompt->count += got.count;
    size_t reused = got.reused_tokens;
    saker_generation_clear(&got);
    saker_generation_clear(&alone);
    return reused;
}

/* It is polled once before each layer of a step. */
static bool count_polls(void *user) {
    ++*(int64_t *)user;
    return false;
}

static void a_verified_reply_is_the_plain_one(void **state) {
    (void)state;
    test_prompt prompt = noise(2, 45);
    size_t accepted = 0, drafted = 0;
    for (int32_t most = 1; most <= 6; most++) {
        saker_generate_options options = skipping(predictor, SAKER_SKIP_VERIFIED, 60);
        options.temperature = most % 2 * 0.3;
        options.draft_tokens = most;
        options.fixed_draft = most < 6;
        int64_t polls = 0;
        options.cancel = count_polls;
        options.user = &polls;
        saker_generation got = generate(NULL, &prompt, options);
        assert_true(got.skip.early);
        /* A plain reply takes a step of 5 layers a token, and each guess took 4 more. */
        if (options.fixed_draft)
            assert_int_equal(got.skip.saved_layers, 5 * 60 - polls - 4 * (int64_t)got.drafted);
        options.skip.predictor = NULL;
        saker_generation plain = generate(NULL, &prompt, options);
        assert_false(plain.skip.measured);
        check_same_tokens(&got, &plain);
        accepted += got.accepted;
        drafted += got.drafted;
        saker_generation_clear(&got);
        saker_generation_clear(&plain);
    }
    assert_in_range(accepted, 1, drafted - 1);
}

static void a_lossy_reply_is_that_of_rows_which_skip(void **state) {
    (void)state;
    test_prompt prompt = noise(3, 40);
    saker_generate_options options = skipping(other, SAKER_SKIP_LOSSY, ROWS);
    options.temperature = 0;
    saker_sequence *sequence = new_sequence(tiny_model, 0);
    saker_generation reply = generate(sequence, &prompt, options);
    assert_int_equal(reply.skip.saved_layers, 2 * (ROWS - 1));
    assert_int_equal(saker_sequence_length(sequence), prompt.count);

    static float logits[ROWS * VOCABULARY];
    run((saker_row){sequence, .predictor = other, .skips = true}, reply.tokens, ROWS, ROWS, logits);
    for (size_t i = 0; i + 1 < ROWS; i++)
        for (size_t token = 0; token < VOCABULARY; token++)
            assert_true(logits[i * VOCABULARY + token] <=
                        logits[i * VOCABULARY + (size_t)reply.tokens[i + 1]]);

    /* Another drafter's rows skip too, and a lossy sequence is computed anew. */
    options.ngram = 1;
    options.fixed_draft = true;
    saker_generation drafted = generate(sequence, &prompt, options);
    assert_true(drafted.drafted > 0 && drafted.reused_tokens == 0);
    check_same_tokens(&drafted, &reply);
    saker_generation_clear(&drafted);
    saker_generation_clear(&reply);
    saker_sequence_free(sequence);
}

static void each_measure_can_close_the_gate(void **state) {
    (void)state;
    test_prompt prompt = noise(4, 20);
    saker_generation plain = generate(NULL, &prompt, sampling(10, 3));
    saker_generate_options options = skipping(other, SAKER_SKIP_LOSSY, 10);
    saker_generation early = generate(NULL, &prompt, options);
    assert_memory_not_equal(early.tokens, plain.tokens, 10 * sizeof *early.tokens);
    for (int gate = 0; gate < 2; gate++) {
        options.skip.nci_threshold = gate ? ALWAYS : early.skip.nci;
        options.skip.fidelity_threshold = gate ? early.skip.fidelity : ALWAYS;
        saker_generation full = generate(NULL, &prompt, options);
        assert_true(full.skip.measured && !full.skip.early && full.skip.saved_layers == 0);
        check_same_tokens(&full, &plain);
        saker_generation_clear(&full);
    }
    saker_generation_clear(&early);
    saker_generation_clear(&plain);
}

static void sums_are_kept_with_the_prefix(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(tiny_model, 0);
    saker_generate_options verified = skipping(predictor, SAKER_SKIP_VERIFIED, 20);
    saker_generate_options lossy = skipping(predictor, SAKER_SKIP_LOSSY, 20);
    verified.rewind_tokens = lossy.rewind_tokens = 8;
    test_prompt prompt = noise(5, 100);
    assert_int_equal(check_turn(sequence, &prompt, verified), 0);
    add_noise(&prompt, 6, 30);
    assert_int_equal(check_turn(sequence, &prompt, lossy), 119);
    add_noise(&prompt, 7, 10);

    assert_ok(saker_sequence_save(sequence, "state", &test_error));
    saker_sequence_free(sequence);
    sequence = new_sequence(tiny_model, 0);
    assert_ok(saker_sequence_load(sequence, "state", &test_error));
    assert_int_equal(check_turn(sequence, &prompt, verified), 150); /* not the lossy reply */
    prompt.count = 96;
    assert_int_equal(check_turn(sequence, &prompt, verified), 95); /* near a mark */

    /* Rows without sums for the predictor run again. */
    assert_int_equal(check_turn(sequence, &prompt, sampling(20, 0)), 115);
    assert_int_equal(check_turn(sequence, &prompt, verified), 115);
    assert_int_equal(check_turn(sequence, &prompt, skipping(other, SAKER_SKIP_VERIFIED, 4)), 0);
    saker_sequence_free(sequence);
}

static bool note_most_bytes(void *user) {
    size_t *most = user;
    *most = SK_MAX(*most, sk_model_state_bytes(tiny_model));
    return false;
}

/* `other` skips the last recurrent layer. */
static void a_window_bounds_memory_in_both_modes(void **state) {
    (void)state;
    for (saker_skip_mode mode = 0; mode <= SAKER_SKIP_LOSSY; mode++) {
        size_t most[2] = {0};
        for (size_t i = 0; i < 2; i++) {
            saker_sequence *sequence = new_sequence(tiny_model, 32);
            test_prompt prompt = noise(8, 50);
            saker_generate_options options = skipping(other, mode, i ? 500 : 250);
            options.rewind_tokens = 8;
            options.draft_tokens = 1;
            options.fixed_draft = true;
            options.cancel = note_most_bytes;
            options.user = &most[i];
            saker_generation reply = generate(sequence, &prompt, options);
            saker_generation_clear(&reply);
            saker_sequence_free(sequence);
        }
        assert_in_range(most[1], 1, most[0] + most[0] / 4);
    }
}

static void a_reply_goes_on_from_another_sequence(void **state) {
    (void)state;
    test_prompt prompt = noise(9, 30);
    for (saker_skip_mode mode = 0; mode <= SAKER_SKIP_LOSSY; mode++) {
        saker_generate_options options = skipping(other, mode, 24);
        saker_generation alone = generate(NULL, &prompt, options), got = {.size = sizeof got};
        /* The one that takes over has full rows for the whole reply. */
        saker_sequence *first = new_sequence(tiny_model, 0), *second = new_sequence(tiny_model, 0);
        run((saker_row){second, .predictor = other}, prompt.tokens, prompt.count, PROMPT, NULL);
        run((saker_row){second, .predictor = other}, alone.tokens, alone.count, PROMPT, NULL);
        sk_generator *generator;
        assert_ok(sk_generator_create(tiny_model, prompt.tokens, prompt.count, &options, &generator,
                                      &test_error));
        sk_generator_attach(generator, first);
        for (size_t steps = 0; sk_generator_phase(generator) != SK_PHASE_FINISHED; steps++) {
            if (steps == 15)
                sk_generator_attach(generator, second);
            saker_row rows[8];
            size_t count;
            assert_ok(sk_generator_plan(generator, rows, SK_COUNT(rows), &count, &test_error));
            assert_ok(step(rows, count));
            assert_ok(sk_generator_advance(generator, &test_error));
        }
        assert_ok(sk_generator_result(generator, &got, &test_error));
        check_same_tokens(&got, &alone);
        sk_generator_free(generator);
        saker_generation_clear(&got);
        saker_generation_clear(&alone);
        saker_sequence_free(first);
        saker_sequence_free(second);
    }
}

static void scheduled_replies_are_those_of_lone_threads(void **state) {
    (void)state;
    enum { REPLIES = 5 };
    saker_generate_options options[REPLIES] = {
        skipping(other, SAKER_SKIP_LOSSY, 70), skipping(predictor, SAKER_SKIP_VERIFIED, 70),
        sampling(70, 3), skipping(predictor, SAKER_SKIP_LOSSY, 70),
        skipping(other, SAKER_SKIP_LOSSY, 70)};
    for (int tight = 0; tight < 2; tight++) {
        saker_scheduler *scheduler = start_scheduler(
            (saker_scheduler_options){.memory_bytes = tight ? budget_of_pages(5) : 0});
        test_prompt prompts[REPLIES];
        for (size_t i = 0; i < REPLIES; i++)
            prompts[i] = noise(10, 40);
        for (uint64_t turn = 0; turn < 2; turn++) {
            saker_request *requests[REPLIES];
            hold_scheduler(scheduler);
            for (size_t i = 0; i < REPLIES; i++)
                requests[i] = submit(scheduler, &prompts[i], &options[i]);
            release_scheduler();
            for (size_t i = 0; i < REPLIES; i++) {
                check_reply(requests[i], &prompts[i], options[i]);
                add_noise(&prompts[i], turn, 9);
            }
        }
        assert_int_equal(describe(scheduler).preemptions > 0, tight);
        saker_scheduler_free(scheduler);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lossy_rows_and_measures_match_pytorch),
        scratch_test(a_saved_predictor_is_the_same),
        cmocka_unit_test(plans_share_a_step_and_keep_their_bits),
        scratch_test(wrong_plans_are_refused),
        cmocka_unit_test(a_verified_reply_is_the_plain_one),
        cmocka_unit_test(a_lossy_reply_is_that_of_rows_which_skip),
        cmocka_unit_test(each_measure_can_close_the_gate),
        scratch_test(sums_are_kept_with_the_prefix),
        cmocka_unit_test(a_window_bounds_memory_in_both_modes),
        cmocka_unit_test(a_reply_goes_on_from_another_sequence),
        cmocka_unit_test(scheduled_replies_are_those_of_lone_threads),
    };
    spare_thread_sanitizer_the_rest();
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
