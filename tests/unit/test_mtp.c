/* MTP heads, against the reference of tools/make_mtp_fixture.py. */
#include "scratch_folder.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "decode/sampler.h"
#include "engine/draft/drafter.h"
#include "engine/model.h"

enum { TOKENS = 150, VOCABULARY = 101, MAX_WIDTH = 56, CHAIN_LENGTH = 3 };

static const struct fixture {
    const char *path;
    const char *final_norm;
    size_t quantized_matrices; /* of the head */
} fixtures[] =
    {
        {HYBRID_FIXTURE, "mtp.norm.weight", 8},
        {FIXTURES "/qwen3_5_moe", "mtp.norm.weight", 5 + 3 * 8},
        {FIXTURES "/deepseek_v3", "model.layers.2.shared_head.norm.weight", 5 + 3 * 10},
        {FIXTURES "/glm_moe_dsa", "model.layers.4.shared_head.norm.weight", 8 + 3 * 7},
},
  *fixture;

static const size_t chain_starts[] = {2, 3, 40, 64, 65, 130};

static saker_token tokens[TOKENS];
static float expected_rows[TOKENS - 1][VOCABULARY];
static float expected_chains[SK_COUNT(chain_starts)][CHAIN_LENGTH][VOCABULARY];

static saker_model *model;
static float states[TOKENS][MAX_WIDTH]; /* the model's */

static sk_buffer read_beside(const char *ending) {
    char path[1024];
    snprintf(path, sizeof path, "%s%s", fixture->path, ending);
    return read_bytes(path);
}

static void read_floats(const char *ending, void *floats, size_t size) {
    sk_buffer bytes = read_beside(ending);
    assert_int_equal(bytes.size, size);
    memcpy(floats, bytes.data, size);
    sk_buffer_free(&bytes);
}

static void read_rows(const char *tokens_ending, const char *logits_ending) {
    sk_buffer text = read_beside(tokens_ending);
    json_object *ids = json_tokener_parse(text.data);
    for (size_t i = 0; i < TOKENS; i++)
        tokens[i] = json_object_get_int(json_object_array_get_idx(ids, i));
    json_object_put(ids);
    sk_buffer_free(&text);
    read_floats(logits_ending, expected_rows, sizeof expected_rows);
}

static int read_reference(void **state) {
    (void)state;
    read_rows("/tokens.json", "-mtp/rows.f32");
    read_floats("-mtp/chains.f32", expected_chains, sizeof expected_chains);
    return 0;
}

static saker_sequence *new_sequence(void) {
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(model, NULL, &sequence, &test_error));
    return sequence;
}

/* Loads the model, and computes its states. */
static void load(const char *path, int32_t bits) {
    saker_model_options options = {
        .size = sizeof options, .bits = bits, .threads = 1, .exact = true, .mtp = true};
    assert_ok(saker_model_load(path, &options, &model, &test_error));
    saker_sequence *sequence = new_sequence();
    saker_row rows[TOKENS];
    for (size_t i = 0; i < TOKENS; i++)
        rows[i] = (saker_row){.sequence = sequence,
                              .token = tokens[i],
                              .hidden_layer = SAKER_AFTER_FINAL_NORM,
                              .hidden = states[i]};
    assert_ok(saker_step(model, rows, TOKENS, sizeof *rows, NULL, &test_error));
    saker_sequence_free(sequence);
}

/* Runs the head's rows that `sequence` lacks, and returns their logits' largest error. */
static float error_of_the_rest(saker_sequence *sequence) {
    float largest = 0, logits[VOCABULARY];
    for (size_t i = (size_t)sequence->draft->length; i < TOKENS - 1; i++) {
        saker_row row = {.sequence = sequence->draft, .token = tokens[i + 1], .logits = logits};
        assert_ok(
            sk_drafter_step(model->drafter, &row, &(const float *){states[i]}, 1, &test_error));
        for (size_t token = 0; token < VOCABULARY; token++) {
            assert_true(isfinite(logits[token]));
            largest = fmaxf(largest, fabsf(logits[token] - expected_rows[i][token]));
        }
    }
    saker_sequence_free(sequence);
    return largest;
}

static void check_draft_logits(const char *path) {
    load(path, 0);
    float error = error_of_the_rest(new_sequence());
    print_message("largest error: %g\n", (double)error);
    assert_true(error < 1e-3);
    saker_model_free(model);
}

static void draft_logits_are_the_references(void **state) {
    (void)state;
    check_draft_logits(fixture->path);
}

static void a_gguf_files_draft_logits_are_the_references(void **state) {
    (void)state;
    fixture = fixtures;
    read_rows("-gguf/tokens.json", "-gguf/mtp.f32");
    check_draft_logits(HYBRID_FIXTURE "-gguf/model.gguf");
}

static void check_guess(const sk_draft *draft, size_t index, const float *logits) {
    saker_token best = sk_likeliest(logits, VOCABULARY);
    double mass = 0;
    for (size_t token = 0; token < VOCABULARY; token++)
        mass += exp((double)logits[token] - logits[best]);
    assert_int_equal(draft->count, index + 1);
    assert_int_equal(draft->tokens[index], best);
    assert_float_equal(log(draft->confidence[index]), -log(mass), 1e-3);
}

static void later_guesses_read_the_heads_own_state(void **state) {
    (void)state;
    load(fixture->path, 0);
    saker_sequence *sequence = new_sequence();
    sk_drafter *drafter = sk_model_drafter(model);
    for (size_t chain = 0; chain < SK_COUNT(chain_starts); chain++) {
        sk_draft draft = {.sequence = sequence, .known = {tokens, chain_starts[chain]}};
        saker_row rows[TOKENS];
        size_t start = (size_t)sequence->length, count = draft.known.count - 1 - start;
        for (size_t i = 0; i < count; i++)
            rows[i] = (saker_row){.sequence = sequence, .token = tokens[start + i]};
        assert_ok(drafter->ops->prepare(drafter, rows, count, start, &test_error));
        assert_ok(saker_step(model, rows, count, sizeof *rows, NULL, &test_error));
        assert_ok(drafter->ops->follow(drafter, sequence, draft.known, false, &test_error));
        for (size_t i = 0; i < CHAIN_LENGTH; i++) {
            assert_ok(drafter->ops->guess(drafter, &draft, &test_error));
            check_guess(&draft, i, expected_chains[chain][i]);
        }
    }
    drafter->ops->destroy(drafter);
    saker_sequence_free(sequence);
    saker_model_free(model);
}

static void dictate(void *user, const saker_token *known, size_t count, float *logits) {
    (void)user;
    (void)known;
    logits[tokens[count]] = 1e9f;
}

/* Sometimes leaves the round to the head, and is wrong at some places. */
static size_t peek(void *user, const saker_token *known, size_t count, saker_token *draft,
                   size_t most) {
    (void)user;
    (void)known;
    for (size_t i = 0; i < most; i++)
        draft[i] = (count + i) % 7 ? tokens[count + i] : 0;
    return sk_mix(count) % 2 ? most : 0;
}

static void the_head_has_the_right_state_after_replies(void **state) {
    (void)state;
    load(fixture->path, 0);
    for (int fixed = 0; fixed < 2; fixed++) {
        saker_sequence *sequence = new_sequence();
        saker_generate_options options = {.size = sizeof options,
                                          .max_tokens = 45,
                                          .ids_only = true,
                                          .on_logits = dictate,
                                          .fixed_draft = fixed,
                                          .on_draft = fixed ? peek : NULL};
        for (size_t count = 40; count <= 90; count += 50) {
            saker_generation reply = {.size = sizeof reply};
            assert_ok(saker_generate(sequence, tokens, count, &options, &reply, &test_error));
            assert_true(reply.drafted > 0);
            assert_int_equal(sequence->draft->length, count + 44);
            saker_generation_clear(&reply);
        }
        assert_true(error_of_the_rest(sequence) < 1e-3);
    }
    saker_model_free(model);
}

static void the_head_is_packed_at_8_bits_even_if_unused(void **state) {
    (void)state;
    load(fixture->path, 4);
    float error = error_of_the_rest(new_sequence());
    size_t matrices = 0;
    for (const sk_weight *weight = model->drafter->network.weights; weight; weight = weight->next)
        matrices += weight->matrix.type == SK_TYPE_PACKED && weight->matrix.encoding.bits == 8;
    assert_int_equal(matrices, fixture->quantized_matrices);
    saker_model_free(model);

    saker_model_options options = {.size = sizeof options, .bits = 4, .threads = 1};
    assert_ok(saker_model_load(fixture->path, &options, &model, &test_error));
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    assert_true(info.has_mtp && info.drafter_weight_bytes == 0);
    assert_ok(saker_model_save(model, "packed.saker", &test_error));
    saker_model_free(model);
    load("packed.saker", 0);
    assert_true(error_of_the_rest(new_sequence()) == error);
    saker_model_free(model);
}

static void a_damaged_head_fails_only_those_who_ask_for_it(void **state) {
    (void)state;
    sk_buffer config = read_beside("/config.json");
    sk_buffer weights = read_beside("/model.safetensors");
    char *name =
        memmem(weights.data, weights.size, fixture->final_norm, strlen(fixture->final_norm));
    assert_non_null(name);
    name[strlen(fixture->final_norm) - 1] = 'w';
    write_bytes("config.json", config.data, config.size);
    write_bytes("model.safetensors", weights.data, weights.size);
    sk_buffer_free(&config);
    sk_buffer_free(&weights);

    saker_model_options options = {.size = sizeof options, .threads = 1};
    assert_ok(saker_model_load(".", &options, &model, &test_error));
    saker_model_free(model);
    options.mtp = true;
    assert_fails(saker_model_load(".", &options, &model, &test_error), SAKER_ERROR_FORMAT,
                 "norm.weight is missing");
    options.draft_model = fixture->path;
    assert_fails(saker_model_load(fixture->path, &options, &model, &test_error),
                 SAKER_ERROR_ARGUMENT, "mtp cannot go with");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draft_logits_are_the_references),
        cmocka_unit_test(later_guesses_read_the_heads_own_state),
        cmocka_unit_test(the_head_has_the_right_state_after_replies),
        scratch_test(the_head_is_packed_at_8_bits_even_if_unused),
        scratch_test(a_damaged_head_fails_only_those_who_ask_for_it),
    };
    const struct CMUnitTest gguf_tests[] = {
        scratch_test(a_gguf_files_draft_logits_are_the_references)};
    int failures = cmocka_run_group_tests(gguf_tests, NULL, NULL);
    for (fixture = fixtures; fixture < fixtures + SK_COUNT(fixtures); fixture++)
        failures += cmocka_run_group_tests_name(fixture->path, tests, read_reference, NULL);
    return failures != 0;
}
