#include "toy_model.h"

#include <string.h>

#include "base/hash.h"
#include "base/number.h"

#define LLAMA "\xf0\x9f|\xa6|\x99"
#define PEACOCK "\xf0\x9f|\xa6|\x9a"

static void check_wishes(const char *const *wishes, saker_generate_options options,
                         const char *text) {
    check_toy_text((toy_script){.wishes = wishes}, options, text);
}

static void every_spelling_is_taken_back_to_where_it_began(void **state) {
    (void)state;
    const char *const *wishes = STRINGS("We| delve| in", "We| del|ve| in", "We| del|i",
                                        "We| DEL|VE", "We| |d|e|l|v|e", "We| |d|o", "We| |g|o");
    check_wishes(wishes, (saker_generate_options){BANNED("other")}, "We delve in");
    check_wishes(wishes, (saker_generate_options){BANNED("Delve")}, "We go");
    check_wishes(wishes, (saker_generate_options){BANNED(" delve")}, "We");
    check_wishes(wishes, (saker_generate_options){BANNED("ve i")}, "We deli");
}

static void a_character_is_taken_back_to_its_first_byte(void **state) {
    (void)state;
    const char *const *wishes = STRINGS("b|" LLAMA, "b|" PEACOCK, "b|a\xf0|\x9f|\xa6|\x99", "b|c");
    check_wishes(wishes, (saker_generate_options){BANNED("🦚")}, "b🦙");
    check_wishes(wishes, (saker_generate_options){BANNED("🦙")}, "bc");
    check_wishes(STRINGS("a|\xc3|\x9f", "a|SS", "a|s|ß", "a|Σ", "a|b"),
                 (saker_generate_options){BANNED("ß", "ς")}, "ab");
}

static void hidden_tokens_do_not_split_a_phrase(void **state) {
    (void)state;
    const char *const *wishes = STRINGS("a|<mark>|b", "c|<mark>");
    check_wishes(wishes, (saker_generate_options){BANNED("ab")}, "c");
    saker_generate_options options = {
        BANNED("mark", "ab"), .spelled_tokens = &(saker_token){TOY_MARK}, .spelled_token_count = 1};
    check_wishes(wishes, options, "c<mark>");
}

static void text_that_the_reply_lacks_is_not_banned(void **state) {
    (void)state;
    const char *const *wishes = STRINGS("c|abc", "d");
    saker_generate_options stopped = {BANNED("bc"), .stop = STRINGS("b"), .stop_count = 1};
    check_wishes(wishes, stopped, "ca");
    stopped.stop = STRINGS("c|");
    check_wishes(wishes, stopped, "c");
    check_wishes(STRINGS("a|b|c", "d"), (saker_generate_options){BANNED("abc"), .max_tokens = 2},
                 "ab");
    check_wishes(STRINGS("a|b|c", "d"), (saker_generate_options){BANNED("abc"), .max_tokens = 3},
                 "d");
}

/* "a" is streamed once "x" follows it. When "xy" is taken back, "b" must not complete "ab". */
static void a_rewind_cannot_complete_a_phrase_that_was_streamed(void **state) {
    (void)state;
    check_wishes(STRINGS("a|x|z|z|y", "a|b", "a|c"), (saker_generate_options){BANNED("ab", "xzzy")},
                 "ac");
}

static void a_dead_end_backs_up_further(void **state) {
    (void)state;
    toy_script script = {.wishes = STRINGS("a|b|a", "b|b|b"), .pieces = STRINGS("a", "b")};
    check_toy_text(script, (saker_generate_options){BANNED("aa", "ab"), .max_tokens = 3}, "bbb");
    /* Masking the first token of each phrase leaves nothing, but "bab" is fine. */
    script.wishes = STRINGS("a|a", "b|b", "b|a|b");
    check_toy_text(script, (saker_generate_options){BANNED("aa", "bb", "aba"), .max_tokens = 3},
                   "bab");
}

static void a_search_without_hope_ends(void **state) {
    (void)state;
    toy_script script = {.pieces = STRINGS("a", "A", "b", "B", "ab", "ba", "aB")};
    saker_generation reply;
    saker_generate_options options = {BANNED("aaa", "aab", "abb", "baa", "bbb", "ababa", "babab")};
    assert_fails(toy_generate(&script, options, &reply), SAKER_ERROR_ARGUMENT, "banned phrases");
    assert_in_range(script.choices, 2, 300);
}

static void tokens_that_hold_a_phrase_cost_no_step(void **state) {
    (void)state;
    saker_generate_options options = {BANNED("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k",
                                             "l", "m", "n", "o", "p", "q", "r", "s", "t", "u", "v"),
                                      .max_tokens = 3};
    toy_script script = {.wishes = STRINGS("a"),
                         .pieces = STRINGS("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k",
                                           "l", "m", "n", "o", "p", "q", "r", "s", "t", "u", "v",
                                           "w", "very")};
    saker_generation reply;
    assert_ok(toy_generate(&script, options, &reply));
    assert_string_equal(reply.text, "www");
    assert_int_equal(reply.steps, 2);
    saker_generation_clear(&reply);
}

/* After the rewind to "a", the 47 tokens before the quote each complete a phrase. */
static void a_long_search_at_one_position_is_spread_over_steps(void **state) {
    (void)state;
    static const char followers[] = " abcdefghijklmnopqrstuvwyz";
    char pairs[sizeof followers][3] = {0};
    const char *phrases[sizeof followers] = {"xzzy"};
    for (size_t i = 0; followers[i]; i++)
        phrases[i + 1] = memcpy(pairs[i], (char[]){'a', followers[i]}, 2);
    saker_generate_options options = {
        .banned_phrases = phrases,
        .banned_phrase_count = SK_COUNT(phrases),
        .logit_bias = (saker_logit_bias[]){{TOY_PAD, -5}, {TOY_MARK, -5}, {TOY_END, -5}},
        .logit_bias_count = 3,
        .stop = STRINGS("\""),
        .stop_count = 1,
        .logprobs = true};
    saker_generation reply;
    assert_ok(toy_generate(&(toy_script){.wishes = STRINGS("a|x|z|z|y")}, options, &reply));
    assert_string_equal(reply.text, "a");
    assert_int_equal(reply.steps, 4 + 2);
    check_toy_logprobs(&reply, 0);
    saker_generation_clear(&reply);
}

static void cancelling_writes_no_banned_replacement_character(void **state) {
    (void)state;
    toy_script script = {.wishes = STRINGS("b|" LLAMA "|c|c"), .cancel_after = 2};
    check_toy_text(script, (saker_generate_options){BANNED("x")}, "b\uFFFD");
    check_toy_text(script, (saker_generate_options){BANNED("B\uFFFD")}, "b");
}

/* With its old random number, a retry would favour the neighbours of the banned token. */
static void a_retry_samples_the_remaining_tokens_evenly(void **state) {
    (void)state;
    enum { REPLIES = 40, TOKENS = 50, LETTERS = 4 };
    int counts[LETTERS] = {0};
    for (uint64_t seed = 0; seed < REPLIES; seed++) {
        toy_script script = {.wishes = STRINGS(""), .pieces = STRINGS("a", "b", "c", "d")};
        saker_generate_options options = {BANNED("a"), .temperature = 1, .seed = seed,
                                          .max_tokens = TOKENS};
        saker_generation reply;
        assert_ok(toy_generate(&script, options, &reply));
        for (size_t i = 0; i < reply.length; i++)
            counts[reply.text[i] - 'a']++;
        saker_generation_clear(&reply);
    }
    for (int letter = 1; letter < LETTERS; letter++)
        assert_in_range(counts[letter], REPLIES * TOKENS / 3 - 75, REPLIES * TOKENS / 3 + 75);
}

/* With its old random numbers, the token after the one blamed would be "b" more often. */
static void the_tokens_after_a_rewind_are_drawn_anew(void **state) {
    (void)state;
    enum { REPLIES = 600 };
    int repeats = 0;
    for (uint64_t seed = 0; seed < REPLIES; seed++) {
        toy_script script = {.wishes = STRINGS(""), .pieces = STRINGS("a", "b")};
        saker_generate_options options = {BANNED("ab"), .temperature = 1, .seed = seed,
                                          .max_tokens = 2};
        saker_generation reply;
        assert_ok(toy_generate(&script, options, &reply));
        repeats += strcmp(reply.text, "bb") == 0;
        saker_generation_clear(&reply);
    }
    /* A quarter at once, and half of the quarter that began as "ab". Old numbers would give 1/2. */
    assert_in_range(repeats, REPLIES * 3 / 8 - 36, REPLIES * 3 / 8 + 36);
}

typedef struct trial {
    char phrases[4][8];
    const char *list[4];
    toy_script script;
    saker_generate_options options;
} trial;

static void make_trial(trial *made, uint64_t seed) {
    static const char *const pieces[] = {"<end>", "<mark>", "a",  "b",    "c",  "A",
                                         "B",     " ",      "ab", "ba",   "aB", "abc",
                                         " a",    "b ",     "cc", "\xc3", NULL};
    static const char *const stop = "cb a";
    uint64_t counter = seed << 16;
    size_t count = 1 + sk_mix(++counter) % SK_COUNT(made->list);
    *made = (trial){.script = {.seed = seed, .pieces = pieces + (seed % 4 != 0)}};
    for (size_t i = 0; i < count; i++) {
        for (size_t size = 2 + sk_mix(++counter) % 4; size-- > 0;)
            made->phrases[i][size] = "abcAB "[sk_mix(++counter) % 6];
        made->list[i] = made->phrases[i];
    }
    made->options = (saker_generate_options){.max_tokens = (int32_t)(1 + sk_mix(++counter) % 40),
                                             .temperature = seed % 3 ? 1 : 0,
                                             .seed = seed,
                                             .frequency_penalty = 0.1,
                                             .stop = &stop,
                                             .stop_count = seed % 2,
                                             .banned_phrases = made->list,
                                             .banned_phrase_count = count,
                                             .logprobs = true,
                                             .top_logprobs = 2};
}

static bool holds_a_phrase(const trial *made, const char *text) {
    for (size_t i = 0; i < made->options.banned_phrase_count; i++)
        if (strcasestr(text, made->list[i]))
            return true;
    return false;
}

static void check_text_is_that_of_the_tokens(const saker_generation *reply) {
    char *text;
    size_t length;
    assert_ok(saker_decode(toy_tokenizer, reply->tokens, reply->count, SAKER_DECODE_SKIP_SPECIAL,
                           &text, &length, &test_error));
    assert_true(reply->finish == SAKER_FINISH_STOP ? length > reply->length
                                                   : length == reply->length);
    assert_memory_equal(text, reply->text, reply->length);
    saker_free(text);
}

static void random_replies_hold_no_phrase_and_differ_for_no_other_reason(void **state) {
    (void)state;
    int changed = 0;
    for (uint64_t seed = 0; seed < 150; seed++) {
        trial made;
        make_trial(&made, seed);
        saker_generation reply, free_reply;
        assert_ok(toy_generate(&made.script, made.options, &reply));
        assert_false(holds_a_phrase(&made, reply.text));
        check_text_is_that_of_the_tokens(&reply);
        check_toy_logprobs(&reply, 0);

        saker_generate_options unbanned = made.options;
        unbanned.banned_phrase_count = 0;
        assert_ok(toy_generate(&made.script, unbanned, &free_reply));
        if (holds_a_phrase(&made, free_reply.text))
            changed++;
        else if (free_reply.finish != SAKER_FINISH_STOP)
            check_same_reply(&reply, &free_reply);
        saker_generation_clear(&free_reply);

        made.script.cancel_after = 1 + seed % reply.count;
        saker_generation part;
        assert_ok(toy_generate(&made.script, made.options, &part));
        assert_int_equal(part.count, made.script.cancel_after);
        assert_memory_equal(part.tokens, reply.tokens, part.count * sizeof *part.tokens);
        saker_generation_clear(&part);
        saker_generation_clear(&reply);
    }
    assert_in_range(changed, 50, 140);
}

/* Pages are released as the window moves, but never those that a ban may return to. */
static void rewinds_compute_nothing_again_in_a_rotating_window(void **state) {
    (void)state;
    enum { WINDOW = 16 };
    saker_generation replies[2];
    for (size_t i = 0; i < SK_COUNT(replies); i++) {
        toy_script script = {.pieces = STRINGS("a", "b", "c")};
        saker_generate_options options = {BANNED("abca", "cbab", "bbac"), .max_tokens = 400,
                                          .logprobs = true, .rewind_tokens = i ? 1 : 1000};
        options = toy_options(&script, options);
        saker_sequence *sequence = toy_sequence(WINDOW);
        replies[i] = (saker_generation){.size = sizeof *replies};
        assert_ok(saker_generate(sequence, &(saker_token){TOY_PAD}, 1, &options, &replies[i],
                                 &test_error));
        check_stream(&script, &replies[i]);
        assert_int_equal(replies[i].steps + 1, script.choices);
        saker_sequence_free(sequence);
    }
    assert_true(replies[0].steps > 420);
    check_same_reply(&replies[1], &replies[0]);
    check_toy_logprobs(&replies[1], WINDOW);
    saker_generation_clear(&replies[0]);
    saker_generation_clear(&replies[1]);
}

static void repeated_n_grams_are_avoided_while_anything_else_is_allowed(void **state) {
    (void)state;
    const char *const *wishes = STRINGS("a|b|a|b|a", "a|b|a|c|c", "a|c|a|c");
    check_wishes(wishes, (saker_generate_options){.no_repeat = 4}, "ababa");
    check_wishes(wishes, (saker_generate_options){.no_repeat = 2}, "abacc");
    saker_token recent[] = {toy_token("a"), toy_token("b"), toy_token("a"), TOY_END};
    saker_generate_options options = {
        .no_repeat = 2, .recent_replies = &(saker_token_span){recent, 4}, .recent_reply_count = 1};
    check_wishes(wishes, options, "aca");
    toy_script cornered = {.wishes = wishes, .pieces = STRINGS("a", "b")};
    check_toy_text(cornered, (saker_generate_options){.no_repeat = 1, .max_tokens = 5}, "ababa");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_is_taken_back_to_where_it_began),
        cmocka_unit_test(a_character_is_taken_back_to_its_first_byte),
        cmocka_unit_test(hidden_tokens_do_not_split_a_phrase),
        cmocka_unit_test(text_that_the_reply_lacks_is_not_banned),
        cmocka_unit_test(a_rewind_cannot_complete_a_phrase_that_was_streamed),
        cmocka_unit_test(a_dead_end_backs_up_further),
        cmocka_unit_test(a_search_without_hope_ends),
        cmocka_unit_test(tokens_that_hold_a_phrase_cost_no_step),
        cmocka_unit_test(a_long_search_at_one_position_is_spread_over_steps),
        cmocka_unit_test(cancelling_writes_no_banned_replacement_character),
        cmocka_unit_test(a_retry_samples_the_remaining_tokens_evenly),
        cmocka_unit_test(the_tokens_after_a_rewind_are_drawn_anew),
        cmocka_unit_test(random_replies_hold_no_phrase_and_differ_for_no_other_reason),
        cmocka_unit_test(rewinds_compute_nothing_again_in_a_rotating_window),
        cmocka_unit_test(repeated_n_grams_are_avoided_while_anything_else_is_allowed),
    };
    const struct CMUnitTest hybrid_tests[] = {
        cmocka_unit_test(the_tokens_after_a_rewind_are_drawn_anew),
        cmocka_unit_test(random_replies_hold_no_phrase_and_differ_for_no_other_reason),
        cmocka_unit_test(rewinds_compute_nothing_again_in_a_rotating_window),
    };
    int failures = cmocka_run_group_tests(tests, load_toy_model, unload_toy_model);
    toy_fixture = HYBRID_FIXTURE;
    return failures + cmocka_run_group_tests(hybrid_tests, load_toy_model, unload_toy_model);
}
