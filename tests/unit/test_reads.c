/* Fails the library's nth read of a file, for every n. A call then gives its usual result or names
 * the failure, nothing that was stored is lost, and the sanitizers find no leak. */
#include "failing_reads.h"
#include "scratch_folder.h"
#include "toy_model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

static size_t failing_from, failing_to, reads_made;

/* Runs `work` with the failures that are due, and returns whether it succeeded. */
static bool attempt(saker_status (*work)(void)) {
    fail_reads(failing_from, failing_to);
    saker_status status = work();
    reads_made = fail_reads(0, 0);
    if (reads_made < failing_from)
        assert_ok(status);
    else if (status != SAKER_OK)
        assert_fails(status, SAKER_ERROR_IO, strerror(EIO));
    return status == SAKER_OK;
}

/* Runs `trial` with one failure at each place, and with nothing but failures from there on. */
static void fail_everywhere(void (*trial)(void)) {
    for (failing_from = 1;; failing_from++) {
        failing_to = failing_from;
        trial();
        if (reads_made < failing_from)
            break;
        failing_to = SIZE_MAX;
        trial();
    }
    assert_true(failing_from > 2);
}

/* Models */

static const saker_token prompt[] = {5, 6, 7};
static const char *model_path;
static saker_model_options model_options;

typedef struct outcome {
    float logits[TOY_VOCABULARY];
    uint64_t template_tokens;
} outcome;

static outcome expected, found;

static saker_status use(saker_model *model) {
    static const char chat[] = "{\"messages\": [{\"role\": \"user\", \"content\": \"a\"}]}";
    const saker_tokenizer *tokenizer;
    saker_prompt rendered;
    SK_TRY(saker_model_tokenizer(model, &tokenizer, &test_error));
    SK_TRY(saker_encode_chat(tokenizer, chat, strlen(chat), &rendered, &test_error));
    found.template_tokens = rendered.count;
    saker_prompt_clear(&rendered);
    saker_sequence *sequence;
    SK_TRY(saker_sequence_create(model, NULL, &sequence, &test_error));
    saker_status status =
        saker_sequence_append(sequence, prompt, 3, found.logits, NULL, &test_error);
    saker_sequence_free(sequence);
    return status;
}

static saker_status load_and_use(void) {
    saker_model *model;
    SK_TRY(saker_model_load(model_path, &model_options, &model, &test_error));
    saker_status status = use(model);
    saker_model_free(model);
    return status;
}

static void try_a_model(void) {
    found = (outcome){0};
    if (!attempt(load_and_use))
        return;
    assert_memory_equal(found.logits, expected.logits, sizeof found.logits);
    assert_int_equal(found.template_tokens, expected.template_tokens);
}

static void check_model(const char *path, saker_model_options options) {
    write_text("template.jinja", "abab");
    options.size = sizeof options;
    options.threads = 1;
    options.tokenizer_file = "tokenizer.json";
    options.template_file = "template.jinja";
    model_path = path;
    model_options = options;
    assert_ok(load_and_use());
    expected = found;
    fail_everywhere(try_a_model);
}

static void shards_and_an_adapter(void **state) {
    (void)state;
    check_model(FIXTURES "/llama",
                (saker_model_options){.adapter = FIXTURES "/adapters/llama.rslora"});
}

static void a_gguf_file(void **state) {
    (void)state;
    check_model(FIXTURES "/qwen3_5-gguf/model.gguf", (saker_model_options){0});
}

static void weights_that_go_through_the_cache(void **state) {
    (void)state;
    check_model(FIXTURES "/mlx-2", (saker_model_options){0});
}

static void experts_that_stream(void **state) {
    (void)state;
    saker_model *model;
    saker_model_options options = {
        .size = sizeof options, .threads = 1, .tokenizer_file = "tokenizer.json"};
    assert_ok(saker_model_load(FIXTURES "/qwen3_moe", &options, &model, &test_error));
    saker_memory_info memory = {.size = sizeof memory};
    saker_model_describe_memory(model, &memory);
    saker_model_free(model);
    check_model(FIXTURES "/qwen3_moe",
                (saker_model_options){.memory_bytes = memory.least_bytes + 4096});
}

/* A folder's optional files */

static saker_status load_tokenizer(void) {
    saker_tokenizer *tokenizer;
    SK_TRY(saker_tokenizer_load(".", NULL, &tokenizer, &test_error));
    saker_tokenizer_info info = {.size = sizeof info};
    saker_tokenizer_describe(tokenizer, &info);
    assert_true(info.has_template);
    assert_int_equal(info.end_token_count, 2);
    saker_tokenizer_free(tokenizer);
    return SAKER_OK;
}

static void try_a_tokenizer(void) {
    attempt(load_tokenizer);
}

static void no_file_is_passed_over(void **state) {
    (void)state;
    write_text("generation_config.json", "{\"eos_token_id\": [1, 2]}");
    write_text("chat_template.jinja", "abab");
    fail_everywhere(try_a_tokenizer);
}

/* Saved state */

enum { SAVED_LENGTH = 66 };

static saker_status load_state(void) {
    saker_sequence *sequence = toy_sequence(0);
    saker_status status = saker_sequence_load(sequence, "state", &test_error);
    assert_true(status != SAKER_OK || saker_sequence_length(sequence) == SAVED_LENGTH);
    saker_sequence_free(sequence);
    return status;
}

static saker_sequence *saved;

static saker_status save_state(void) {
    return saker_sequence_save(saved, "state", &test_error);
}

static void try_loading_state(void) {
    attempt(load_state);
    assert_ok(load_state());
}

static void try_saving_state(void) {
    attempt(save_state);
    assert_ok(load_state());
}

static void saved_state_stays_whole(void **state) {
    (void)state;
    saved = toy_sequence(0);
    assert_ok(saker_sequence_append(saved, (saker_token[SAVED_LENGTH]){5}, SAVED_LENGTH, NULL, NULL,
                                    &test_error));
    assert_ok(save_state());
    fail_everywhere(try_loading_state);
    fail_everywhere(try_saving_state);
    saker_sequence_free(saved);
}

/* Packing that goes on */

static sk_buffer whole, partial;
static int tensors_left;

static bool count_down(void *user) {
    (void)user;
    return tensors_left-- == 0;
}

static saker_status pack(void) {
    saker_model_options options = {.size = sizeof options, .threads = 1, .cancel = count_down};
    return saker_model_pack(FIXTURES "/mlx-2", &options, "packed", &test_error);
}

static void try_packing(void) {
    write_bytes("packed.partial", partial.data, partial.size);
    unlink("packed");
    bool finished = attempt(pack);
    sk_buffer left = read_bytes(finished ? "packed" : "packed.partial");
    assert_true(left.size >= partial.size);
    if (finished)
        assert_int_equal(
            sk_bytes_compare((sk_bytes){left.data, left.size}, (sk_bytes){whole.data, whole.size}),
            0);
    sk_buffer_free(&left);
}

static void packing_keeps_its_progress(void **state) {
    (void)state;
    tensors_left = 5;
    assert_fails(pack(), SAKER_ERROR_CANCELLED, "cancelled");
    partial = read_bytes("packed.partial");
    assert_ok(pack());
    whole = read_bytes("packed");
    fail_everywhere(try_packing);
    sk_buffer_free(&partial);
    sk_buffer_free(&whole);
}

/* What was fitted */

static saker_status load_fitted(void) {
    saker_profile *profile;
    SK_TRY(saker_profile_load(FIXTURES "/profile-v1/heads.profile", &profile, &test_error));
    saker_profile_free(profile);
    saker_predictor *predictor;
    SK_TRY(saker_predictor_load(toy_model, FIXTURES "/skip/fitted-v1.safetensors", SAKER_ANY_LAYER,
                                SAKER_ANY_LAYER, &predictor, &test_error));
    saker_predictor_free(predictor);
    return SAKER_OK;
}

static void try_fitted(void) {
    attempt(load_fitted);
}

static void a_profile_and_a_predictor(void **state) {
    (void)state;
    fail_everywhere(try_fitted);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_and_an_adapter),
        cmocka_unit_test(a_gguf_file),
        cmocka_unit_test(weights_that_go_through_the_cache),
        cmocka_unit_test(experts_that_stream),
        cmocka_unit_test(no_file_is_passed_over),
        cmocka_unit_test(saved_state_stays_whole),
        cmocka_unit_test(packing_keeps_its_progress),
        cmocka_unit_test(a_profile_and_a_predictor),
    };
    toy_fixture = HYBRID_FIXTURE;
    return cmocka_run_group_tests(tests, load_toy_model, unload_toy_model);
}
