#include "scratch_folder.h"

#include <math.h>
#include <string.h>

#include "base/json.h"
#include "decode/penalties.h"
#include "decode/repeats.h"

enum { VOCABULARY = 12 };

static sk_arena arena;

static int free_arena(void **state) {
    (void)state;
    sk_arena_free(&arena);
    return 0;
}

static saker_token_span tokens_of(json_object *list) {
    size_t count = json_object_array_length(list);
    saker_token *tokens = sk_arena_alloc(&arena, count, sizeof *tokens);
    for (size_t i = 0; i < count; i++)
        tokens[i] = json_object_get_int(json_object_array_get_idx(list, i));
    return (saker_token_span){tokens, count};
}

static float number_at(json_object *sample, const char *key, size_t index) {
    json_object *number = json_object_array_get_idx(sk_json_get(sample, key), index);
    return number ? (float)json_object_get_double(number) : -INFINITY;
}

static saker_generate_options options_of(json_object *sample) {
    saker_token_span biased = tokens_of(sk_json_get(sample, "biased_tokens"));
    saker_logit_bias *biases = sk_arena_alloc(&arena, biased.count, sizeof *biases);
    for (size_t i = 0; i < biased.count; i++)
        biases[i] = (saker_logit_bias){biased.tokens[i], number_at(sample, "biases", i)};
    json_object *lists = sk_json_get(sample, "recent_replies");
    size_t recent_count = json_object_array_length(lists);
    saker_token_span *recent = sk_arena_alloc(&arena, recent_count, sizeof *recent);
    for (size_t i = 0; i < recent_count; i++)
        recent[i] = tokens_of(json_object_array_get_idx(lists, i));
    saker_token_span penalized = tokens_of(sk_json_get(sample, "penalized_tokens"));
    saker_token_span banned = tokens_of(sk_json_get(sample, "banned_tokens"));
    return (saker_generate_options){
        .repetition_penalty = json_object_get_double(sk_json_get(sample, "repetition_penalty")),
        .logit_bias = biases,
        .logit_bias_count = biased.count,
        .penalized_tokens = penalized.tokens,
        .penalized_token_count = penalized.count,
        .banned_tokens = banned.tokens,
        .banned_token_count = banned.count,
        .no_repeat = json_object_get_int(sk_json_get(sample, "no_repeat")),
        .recent_replies = recent,
        .recent_reply_count = recent_count,
    };
}

static void check_sample(json_object *sample) {
    saker_generate_options options = options_of(sample);
    saker_token_span prompt = tokens_of(sk_json_get(sample, "prompt"));
    saker_token_span reply = tokens_of(sk_json_get(sample, "reply"));
    sk_penalties penalties;
    sk_repeats repeats;
    assert_ok(sk_penalties_init(&penalties, &options, prompt, VOCABULARY, &arena, &test_error));
    assert_ok(sk_repeats_init(&repeats, &options, &arena, &test_error));
    for (size_t i = 0; i < reply.count; i++)
        sk_penalties_remember(&penalties, reply.tokens[i]);

    float logits[VOCABULARY];
    for (size_t i = 0; i < VOCABULARY; i++)
        logits[i] = number_at(sample, "logits", i);
    sk_penalties_apply(&penalties, logits);
    sk_repeats_apply(&repeats, reply, logits);
    for (size_t i = 0; i < VOCABULARY; i++)
        assert_true(logits[i] == number_at(sample, "expected", i));
}

static void logits_equal_those_of_transformers(void **state) {
    (void)state;
    sk_buffer text = read_bytes(FIXTURES "/logits-processors.json");
    json_object *file;
    assert_ok(sk_json_parse((sk_bytes){text.data, text.size}, "fixture", &file, &test_error));
    json_object *samples = sk_json_get(file, "cases");
    assert_int_equal(json_object_array_length(samples), 40);
    for (size_t i = 0; i < json_object_array_length(samples); i++)
        check_sample(json_object_array_get_idx(samples, i));
    json_object_put(file);
    sk_buffer_free(&text);
}

static void check_applied(const sk_penalties *penalties, const float *expected) {
    float logits[] = {8, 8, 8, -8};
    sk_penalties_apply(penalties, logits);
    assert_memory_equal(logits, expected, sizeof logits);
}

/* OpenAI's formula: logit - uses * frequency - (uses > 0) * presence, over the reply alone. */
static void uses_in_the_reply_count_until_they_are_forgotten(void **state) {
    (void)state;
    saker_generate_options options = {
        .repetition_penalty = 2, .presence_penalty = 1, .frequency_penalty = -0.25};
    sk_penalties penalties;
    saker_token_span prompt = {(saker_token[]){0, 0}, 2};
    assert_ok(sk_penalties_init(&penalties, &options, prompt, 4, &arena, &test_error));
    const saker_token reply[] = {1, 3, 0, 1};
    const float after[][4] = {{4, 8, 8, -8},
                              {4, 3.25f, 8, -8},
                              {4, 3.25f, 8, -16.75f},
                              {3.25f, 3.25f, 8, -16.75f},
                              {3.25f, 3.5f, 8, -16.75f}};
    for (size_t i = 0; i < 4; i++) {
        sk_penalties_remember(&penalties, reply[i]);
        check_applied(&penalties, after[i + 1]);
    }
    for (size_t i = 4; i-- > 0;) {
        sk_penalties_forget(&penalties, reply[i]);
        check_applied(&penalties, after[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logits_equal_those_of_transformers),
        cmocka_unit_test(uses_in_the_reply_count_until_they_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
