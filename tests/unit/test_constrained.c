/* Replies under a grammar, together with the other options. */
#include "toy_model.h"

#include <string.h>

#include "base/json.h"
#include "base/number.h"

static saker_grammar *grammar;

static saker_generate_options under(const char *schema, saker_generate_options options) {
    saker_grammar_free(grammar);
    assert_ok(
        saker_grammar_from_schema(toy_tokenizer, schema, strlen(schema), &grammar, &test_error));
    options.grammar = grammar;
    return options;
}

static int unload(void **state) {
    saker_grammar_free(grammar);
    return unload_toy_model(state);
}

#define LONG_TEXT "the quick brown fox jumps over the lazy dog and then the quick brown fox rests "

static void forced_tokens_run_as_one_batch_and_are_scored(void **state) {
    (void)state;
    saker_generate_options options =
        under("{\"enum\": [\"x " LONG_TEXT "\", \"y\"]}", (saker_generate_options){0});
    toy_script script = {.wishes = STRINGS("\"|x")};
    saker_generation reply, scored;
    assert_ok(toy_generate(&script, options, &reply));
    assert_string_equal(reply.text, "\"x " LONG_TEXT "\"");
    assert_int_equal(reply.finish, SAKER_FINISH_END);
    assert_in_range(reply.steps, 1, 6);

    options.logprobs = true;
    assert_ok(toy_generate(&script, options, &scored));
    check_same_reply(&scored, &reply);
    check_toy_logprobs(&scored, 0);
    assert_in_range(scored.steps, 1, 7);
    saker_generation_clear(&scored);
    saker_generation_clear(&reply);
}

static void a_forced_run_is_cut_at_any_token(void **state) {
    (void)state;
    saker_generate_options options =
        under("{\"const\": \"the fox\"}", (saker_generate_options){.logprobs = true});
    const char *whole = "\"the fox\"";
    for (size_t count = 1; count <= strlen(whole); count++) {
        for (int cancel = 0; cancel < 2; cancel++) {
            toy_script script = {.wishes = STRINGS("\""), .cancel_after = cancel ? count : 0};
            options.max_tokens = cancel ? 0 : (int32_t)count;
            saker_generation reply;
            assert_ok(toy_generate(&script, options, &reply));
            assert_int_equal(reply.finish, cancel ? SAKER_FINISH_CANCELLED : SAKER_FINISH_LENGTH);
            assert_int_equal(reply.length, count);
            assert_memory_equal(reply.text, whole, count);
            check_toy_logprobs(&reply, 0);
            saker_generation_clear(&reply);
        }
    }
    options.stop = STRINGS("e f");
    options.stop_count = 1;
    check_toy_text((toy_script){.wishes = STRINGS("\"")}, options, "\"th");
}

static void a_banned_token_is_not_forced(void **state) {
    (void)state;
    saker_generate_options options = {.banned_tokens = (saker_token[]){toy_token("c"), TOY_END},
                                      .banned_token_count = 2};
    toy_script script = {.wishes = STRINGS("\"")};
    saker_generation reply;
    assert_ok(toy_generate(&script, under("{\"const\": \"occur often\"}", options), &reply));
    assert_string_equal(reply.text, "\"occur often\"");
    assert_int_equal(reply.tokens[2], toy_token("cc"));
    assert_int_equal(reply.finish, SAKER_FINISH_END);
    saker_generation_clear(&reply);
}

static void check_banned_choice(const char *schema, const char *phrase, const char *wish,
                                const char *text) {
    saker_generate_options options = under(schema, (saker_generate_options){BANNED(phrase)});
    check_toy_text((toy_script){.wishes = STRINGS(wish)}, options, text);
}

static void a_ban_finds_the_choice_that_led_to_the_phrase(void **state) {
    (void)state;
    check_banned_choice("{\"enum\": [\"x " LONG_TEXT "deep\", \"y\"]}", "deep", "\"|x", "\"y\"");
    check_banned_choice("{\"enum\": [\"very bad\", \"very good\"]}", "very bad", "\"|v|e|r|y| bad",
                        "\"very good\"");
    check_banned_choice("{\"enum\": [\"xq\", \"xz\"]}", "XQ", "\"|x|q", "\"xz\"");
    check_banned_choice("{\"enum\": [\"xq\", \"xz\", \"yq\"]}", "q", "\"|y|q", "\"xz\"");
}

/* This model would rather write any white space than give up the comma. */
static void white_space_does_not_hide_the_way_round_a_phrase(void **state) {
    (void)state;
    saker_generate_options options =
        under("{\"type\": \"object\", \"required\": [\"n\"], \"additionalProperties\": false,"
              " \"properties\": {\"n\": {\"enum\": [0, 1]}, \"deep\": {}}}",
              (saker_generate_options){BANNED("deep")});
    toy_script script = {.wishes = STRINGS("{|\"|n|\"|:|0|,|\n|  |\"", "{|\"|n|\"|:|0|}")};
    check_toy_text(script, options, "{\"n\":0}");
}

static void a_grammar_that_needs_a_banned_phrase_fails(void **state) {
    (void)state;
    const char *record =
        "{\"type\": \"object\", \"required\": [\"n\", \"deep\"], \"additionalProperties\": false,"
        " \"properties\": {\"n\": {\"enum\": [0, 1]}, \"deep\": {\"type\": \"null\"}}}";
    const char *schemas[] = {
        "{\"const\": \"we dig deep down\"}",
        "{\"enum\": [\"x deep\", \"y deep\"]}",
        record,
    };
    for (size_t i = 0; i < SK_COUNT(schemas); i++) {
        saker_generate_options options =
            under(schemas[i], (saker_generate_options){BANNED("deep")});
        saker_generation reply;
        toy_script script = {0};
        assert_fails(toy_generate(&script, options, &reply), SAKER_ERROR_ARGUMENT,
                     "banned phrases");
        assert_in_range(script.choices, 0, 100);
    }
}

/* The list can go on for ever, so no position is a dead end, but it can never close. */
static void a_reply_that_bans_keep_from_ending_fails(void **state) {
    (void)state;
    saker_generate_options options =
        under("{\"type\": \"object\", \"required\": [\"n\", \"deep\"], \"properties\": {"
              "   \"n\": {\"type\": \"array\", \"items\": {\"enum\": [0, 1]}}, \"deep\": {}}}",
              (saker_generate_options){BANNED("deep")});
    toy_script script = {.pieces = STRINGS("{", "\"", "n", ":", "[", "]", ",", "0", "1")};
    options = toy_options(&script, options);
    options.on_token = NULL;
    saker_sequence *sequence = toy_sequence(16);
    saker_generation reply = {.size = sizeof reply};
    assert_fails(
        saker_generate(sequence, &(saker_token){TOY_PAD}, 1, &options, &reply, &test_error),
        SAKER_ERROR_ARGUMENT, "banned phrases");
    assert_true(saker_sequence_length(sequence) > 1000);
    saker_sequence_free(sequence);
}

static void no_repeat_yields_to_the_grammar(void **state) {
    (void)state;
    saker_generate_options options =
        under("{\"type\": \"array\", \"items\": {\"enum\": [0, 1]}, \"minItems\": 12}",
              (saker_generate_options){.no_repeat = 1});
    saker_generation reply;
    assert_ok(toy_generate(&(toy_script){0}, options, &reply));
    json_object *list = json_tokener_parse(reply.text);
    assert_true(list && json_object_array_length(list) >= 12);
    json_object_put(list);
    saker_generation_clear(&reply);
}

static void check_record(const char *text) {
    json_object *record;
    assert_ok(sk_json_parse((sk_bytes){text, strlen(text)}, "the reply", &record, &test_error));
    const char *kind = json_object_get_string(sk_json_get(record, "kind"));
    assert_true(strcmp(kind, "acca") == 0 || strcmp(kind, "bb") == 0);
    const char *word = json_object_get_string(sk_json_get(record, "word"));
    assert_in_range(strlen(word), 6, 12);
    assert_int_equal(strspn(word, "abc"), strlen(word));
    json_object_put(record);
}

static void random_replies_keep_to_both_the_grammar_and_the_bans(void **state) {
    (void)state;
    saker_generate_options options =
        under("{\"type\": \"object\", \"required\": [\"kind\", \"word\"],"
              " \"additionalProperties\": false, \"properties\": {"
              "   \"kind\": {\"enum\": [\"abba\", \"acca\", \"bb\", \"bb then cab\"]},"
              "   \"word\": {\"type\": \"string\", \"pattern\": \"^[abc]{6,12}$\"}}}",
              (saker_generate_options){BANNED("AB", "aa", "ccc", "cbc"), .logprobs = true});
    for (uint64_t seed = 0; seed < 40; seed++) {
        options.temperature = (double)(seed % 2);
        options.no_repeat = (int32_t)(seed % 3);
        saker_generation reply;
        assert_ok(toy_generate(&(toy_script){.seed = seed}, options, &reply));
        assert_int_equal(reply.finish, SAKER_FINISH_END);
        check_record(reply.text);
        for (size_t i = 0; i < options.banned_phrase_count; i++)
            assert_null(strcasestr(reply.text, options.banned_phrases[i]));
        check_toy_logprobs(&reply, 0);
        saker_generation_clear(&reply);
    }
}

static void options_that_contradict_a_grammar_are_refused(void **state) {
    (void)state;
    saker_generation reply;
    saker_generate_options options = under("{}", (saker_generate_options){.ignore_eos = true});
    assert_fails(toy_generate(&(toy_script){0}, options, &reply), SAKER_ERROR_ARGUMENT,
                 "ignore_eos");

    saker_tokenizer *other;
    saker_tokenizer_options file = {.size = sizeof file, .tokenizer_file = "tokenizer.json"};
    assert_ok(saker_tokenizer_load(NULL, &file, &other, &test_error));
    saker_grammar *foreign;
    assert_ok(saker_grammar_from_schema(other, "{}", 2, &foreign, &test_error));
    options = (saker_generate_options){.grammar = foreign};
    assert_fails(toy_generate(&(toy_script){0}, options, &reply), SAKER_ERROR_ARGUMENT,
                 "the model's tokenizer");
    saker_grammar_free(foreign);
    saker_tokenizer_free(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forced_tokens_run_as_one_batch_and_are_scored),
        cmocka_unit_test(a_forced_run_is_cut_at_any_token),
        cmocka_unit_test(a_banned_token_is_not_forced),
        cmocka_unit_test(a_ban_finds_the_choice_that_led_to_the_phrase),
        cmocka_unit_test(white_space_does_not_hide_the_way_round_a_phrase),
        cmocka_unit_test(a_grammar_that_needs_a_banned_phrase_fails),
        cmocka_unit_test(a_reply_that_bans_keep_from_ending_fails),
        cmocka_unit_test(no_repeat_yields_to_the_grammar),
        cmocka_unit_test(random_replies_keep_to_both_the_grammar_and_the_bans),
        cmocka_unit_test(options_that_contradict_a_grammar_are_refused),
    };
    return cmocka_run_group_tests(tests, load_toy_model, unload);
}
