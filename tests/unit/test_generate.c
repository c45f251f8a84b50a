#include "scratch_folder.h"

#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

enum { VOCABULARY = 101, MAX_TOKENS = 4000 };

/* The fixture's config makes 2 the end token. Three tokens hold the bytes of one llama. */
enum { A, B, END, MARK, SPACE_C, LLAMA_1, LLAMA_2, LLAMA_3 };
static const char tokenizer_json[] =
    "{\"added_tokens\": [{\"id\": 2, \"content\": \"<end>\", \"special\": true},"
    "                    {\"id\": 3, \"content\": \"<mark>\", \"special\": true}],"
    " \"decoder\": {\"type\": \"ByteLevel\"},"
    " \"model\": {\"type\": \"BPE\", \"merges\": [], \"vocab\": {\"a\": 0, \"b\": 1, \"<end>\": 2,"
    "     \"<mark>\": 3, \"Ġc\": 4, \"ðŁ\": 5, \"¦\": 6, \"Ļ\": 7}}}";

static saker_model *model;
static saker_token prompt[MAX_TOKENS];

static int load(void **state) {
    enter_scratch(state);
    write_text("tokenizer.json", tokenizer_json);
    saker_model_options options = {
        .size = sizeof options, .threads = 1, .tokenizer_file = "tokenizer.json"};
    assert_ok(saker_model_load(FIXTURES "/llama", &options, &model, &test_error));
    for (int i = 0; i < MAX_TOKENS; i++)
        prompt[i] = (i * i + 7 * i + 11) % VOCABULARY;
    return 0;
}

static int unload(void **state) {
    saker_model_free(model);
    return leave_scratch(state);
}

static saker_sequence *new_sequence(int32_t window) {
    saker_sequence_options options = {sizeof options, .window = window,
                                      .sink_tokens = window ? 4 : 0};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(model, &options, &sequence, &test_error));
    return sequence;
}

static saker_generation generate_on(saker_sequence *sequence, const saker_token *tokens,
                                    size_t count, saker_generate_options options) {
    options.size = sizeof options;
    saker_generation reply = {.size = sizeof reply};
    assert_ok(saker_generate(sequence, tokens, count, &options, &reply, &test_error));
    return reply;
}

static saker_generation generate(size_t count, saker_generate_options options) {
    saker_sequence *sequence = new_sequence(0);
    saker_generation reply = generate_on(sequence, prompt, count, options);
    saker_sequence_free(sequence);
    return reply;
}

static const saker_generate_options sampled = {
    .max_tokens = 12, .repetition_penalty = 1.3, .temperature = 0.3, .seed = 5, .ignore_eos = true};

/* Generates on a used sequence, compares with a new one, and returns the count of reused tokens. */
static size_t check_same_as_new(saker_sequence *used, int32_t window, const saker_token *tokens,
                                size_t count) {
    saker_sequence *fresh = new_sequence(window);
    saker_generation expected = generate_on(fresh, tokens, count, sampled);
    saker_generation actual = generate_on(used, tokens, count, sampled);
    assert_int_equal(actual.count, sampled.max_tokens);
    assert_memory_equal(actual.tokens, expected.tokens, actual.count * sizeof *actual.tokens);
    size_t reused = actual.reused_tokens;
    saker_generation_clear(&expected);
    saker_generation_clear(&actual);
    saker_sequence_free(fresh);
    return reused;
}

static void greedy_follows_the_logits(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(0), *by_hand = new_sequence(0);
    saker_generate_options options = {.max_tokens = 10, .ids_only = true};
    saker_generation reply = generate_on(sequence, prompt, 5, options);
    assert_int_equal(reply.finish, SAKER_FINISH_LENGTH);
    assert_int_equal(reply.prompt_tokens, 5);
    assert_int_equal(reply.steps, 9);
    assert_int_equal(saker_sequence_length(sequence), 5 + 9);
    assert_string_equal(reply.text, "");

    float logits[VOCABULARY];
    assert_ok(saker_sequence_append(by_hand, prompt, 5, logits, NULL, &test_error));
    for (size_t i = 0; i < reply.count; i++) {
        for (int token = 0; token < VOCABULARY; token++)
            assert_true(logits[token] <= logits[reply.tokens[i]]);
        assert_ok(saker_sequence_append(by_hand, reply.tokens + i, 1, logits, NULL, &test_error));
    }
    saker_generation_clear(&reply);
    saker_sequence_free(sequence);
    saker_sequence_free(by_hand);
}

static void the_common_prefix_is_reused(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(0);
    assert_int_equal(check_same_as_new(sequence, 0, prompt, 40), 0);
    assert_int_equal(check_same_as_new(sequence, 0, prompt, 40), 39);
    assert_int_equal(check_same_as_new(sequence, 0, prompt, 20), 19);
    assert_int_equal(check_same_as_new(sequence, 0, saker_sequence_tokens(sequence), 25), 24);
    saker_token edited[30];
    memcpy(edited, prompt, sizeof edited);
    edited[7] = (edited[7] + 1) % VOCABULARY;
    assert_int_equal(check_same_as_new(sequence, 0, edited, 30), 7);
    saker_sequence_free(sequence);
}

static uint64_t state_bytes(void) {
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    return info.state_bytes;
}

static void a_window_bounds_memory_and_reuse(void **state) {
    (void)state;
    enum { WINDOW = 32 };
    saker_sequence *sequence = new_sequence(WINDOW);
    check_same_as_new(sequence, WINDOW, prompt, 1200);
    uint64_t bytes = state_bytes();
    saker_generation reply = generate_on(sequence, prompt, MAX_TOKENS, sampled);
    saker_generation_clear(&reply);
    assert_true(state_bytes() < bytes * 3 / 2);
    assert_int_equal(check_same_as_new(sequence, WINDOW, prompt, MAX_TOKENS - 200),
                     MAX_TOKENS - 201);
    assert_true(check_same_as_new(sequence, WINDOW, prompt, 500) < 499);
    saker_sequence_free(sequence);
}

/* Dictates a reply to a prompt of one token, and collects its stream. */
typedef struct script {
    const saker_token *tokens;
    size_t cancel_after; /* tokens; 0: never */
    size_t seen;
    char streamed[64];
} script;

static void dictate(void *user, const saker_token *tokens, size_t count, float *logits) {
    const script *play = user;
    assert_memory_equal(tokens + 1, play->tokens, (count - 1) * sizeof *tokens);
    for (saker_token token = 0; token < VOCABULARY; token++)
        if (token != play->tokens[count - 1])
            logits[token] = -INFINITY;
}

static bool collect(void *user, saker_token token, const char *text, size_t length) {
    script *play = user;
    assert_int_equal(sk_utf8_valid_prefix(text, length), length);
    strncat(play->streamed, text, length);
    if (token >= 0)
        assert_int_equal(token, play->tokens[play->seen++]);
    return play->seen == play->cancel_after;
}

static void check_script(script play, saker_generate_options options, const char *text,
                         size_t count, saker_finish finish) {
    options.on_logits = dictate;
    options.on_token = collect;
    options.user = &play;
    saker_generation reply = generate(1, options);
    assert_string_equal(reply.text, text);
    assert_string_equal(play.streamed, text);
    assert_int_equal(reply.count, count);
    assert_int_equal(play.seen, count);
    assert_int_equal(reply.steps, count - 1);
    assert_int_equal(reply.finish, finish);
    saker_generation_clear(&reply);
}

static const saker_token story[] = {A, MARK, SPACE_C, LLAMA_1, LLAMA_2, LLAMA_3, B, END, A};

static void the_stream_equals_the_text_wherever_it_is_cut(void **state) {
    (void)state;
    const char *texts[] = {"a", "a", "a c", "a c\uFFFD", "a c\uFFFD", "a c🦙", "a c🦙b"};
    const char *never_completed[] = {"c🦙b!"};
    for (size_t count = 1; count <= SK_COUNT(texts); count++) {
        saker_generate_options options = {.stop = never_completed, .stop_count = 1};
        check_script((script){.tokens = story, .cancel_after = count}, options, texts[count - 1],
                     count, SAKER_FINISH_CANCELLED);
        options.max_tokens = (int32_t)count;
        check_script((script){.tokens = story}, options, texts[count - 1], count,
                     SAKER_FINISH_LENGTH);
    }
}

static void end_tokens_and_stop_strings_end_a_reply(void **state) {
    (void)state;
    script play = {.tokens = story};
    check_script(play, (saker_generate_options){.max_tokens = 8}, "a c🦙b", 8, SAKER_FINISH_END);
    check_script(play, (saker_generate_options){.max_tokens = 9, .ignore_eos = true}, "a c🦙ba",
                 9, SAKER_FINISH_LENGTH);
    saker_generate_options options = {
        .max_tokens = 6, .stop = (const char *[]){"🦙", "c🦙"}, .stop_count = 2};
    check_script(play, options, "a ", 6, SAKER_FINISH_STOP);
}

static bool count_down(void *user) {
    return --*(int *)user < 0;
}

static void a_cancelled_sequence_stays_usable(void **state) {
    (void)state;
    saker_generation whole = generate(30, sampled);
    for (int polls = 0; polls < 8; polls++) {
        saker_sequence *sequence = new_sequence(0);
        int left = polls;
        saker_generate_options options = sampled;
        options.cancel = count_down;
        options.user = &left;
        saker_generation part = generate_on(sequence, prompt, 30, options);
        assert_int_equal(part.finish, SAKER_FINISH_CANCELLED);
        assert_true(polls > 0 || part.count == 0);
        assert_memory_equal(part.tokens, whole.tokens, part.count * sizeof *part.tokens);
        check_same_as_new(sequence, 0, prompt, 30);
        saker_generation_clear(&part);
        saker_sequence_free(sequence);
    }
    saker_generation_clear(&whole);
}

static void check_refused(saker_sequence *sequence, const saker_token *tokens, size_t count,
                          saker_generate_options options, const char *words) {
    options.size = sizeof options;
    saker_generation reply = {.size = sizeof reply};
    assert_fails(saker_generate(sequence, tokens, count, &options, &reply, &test_error),
                 SAKER_ERROR_ARGUMENT, words);
    assert_null(reply.text);
}

static void a_wrong_call_leaves_the_sequence_alone(void **state) {
    (void)state;
    saker_sequence *sequence = new_sequence(0);
    assert_ok(saker_sequence_append(sequence, prompt, 3, NULL, NULL, &test_error));
    check_refused(sequence, prompt, 0, sampled, "no tokens");
    check_refused(sequence, (saker_token[]){VOCABULARY}, 1, sampled, "token 101");
    check_refused(sequence, prompt, 1, (saker_generate_options){.max_tokens = -1}, "max_tokens");
    saker_generate_options no_text = {
        .ids_only = true, .stop = (const char *[]){"a"}, .stop_count = 1};
    check_refused(sequence, prompt, 1, no_text, "tokenizer");
    assert_int_equal(saker_sequence_length(sequence), 3);
    saker_sequence_free(sequence);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(greedy_follows_the_logits),
        cmocka_unit_test(the_common_prefix_is_reused),
        cmocka_unit_test(a_window_bounds_memory_and_reuse),
        cmocka_unit_test(the_stream_equals_the_text_wherever_it_is_cut),
        cmocka_unit_test(end_tokens_and_stop_strings_end_a_reply),
        cmocka_unit_test(a_cancelled_sequence_stays_usable),
        cmocka_unit_test(a_wrong_call_leaves_the_sequence_alone),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
