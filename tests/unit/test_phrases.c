#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "decode/phrases.h"

static bool finds(const char *phrase, const char *text) {
    sk_phrases *phrases;
    assert_ok(sk_phrases_create(&phrase, 1, &phrases, &test_error));
    bool found = sk_phrases_scan(phrases, (sk_bytes){text, strlen(text)}, &(sk_phrase_scan){0});
    sk_phrases_free(phrases);
    return found;
}

/* Each pair is equal under Python's str.casefold. */
static void letter_case_is_folded_as_unicode_says(void **state) {
    (void)state;
    const char *pairs[][2] = {
        {"Delve", "dELVE"},   {"Straße", "STRASSE"},
        {"ẞ", "ss"},          {"ΟΔΟΣ", "οδος"},
        {"\u212a", "k"},      {"ǅ", "Ǆ"},
        {"ﬃ", "FFI"},         {"𐐀", "𐐨"},
        {"İ", "i\u0307"},     {"ПРИВЕТ", "привет"},
        {"\u0390", "\u1fd3"},
    };
    for (size_t i = 0; i < SK_COUNT(pairs); i++)
        assert_true(finds(pairs[i][0], pairs[i][1]) && finds(pairs[i][1], pairs[i][0]));
    assert_false(finds("cafe", "café"));
    assert_false(finds("[", "{"));
    assert_false(finds("🦙", "🦚"));
}

static void an_accent_that_is_typed_apart_is_found_either_way(void **state) {
    (void)state;
    assert_true(finds("cafe\u0301", "CAFÉ"));
    assert_true(finds("cafe\u0301", "cafe\u0301"));
    assert_true(finds("\u1112\u1161\u11ab", "한"));
    assert_false(finds("cafe\u0301", "cafe"));
}

static void fill_at_random(char *text, size_t size, uint64_t *seed) {
    for (size_t i = 0; i < size; i++)
        text[i] = "abcABC"[sk_mix(++*seed) % 6];
    text[size] = '\0';
}

/* Where the longest phrase that ends `text` begins, or else the longest start of one. */
static size_t search_by_hand(const char *const *phrases, size_t count, const char *text,
                             bool *found) {
    size_t size = strlen(text), earliest = size;
    for (size_t start = 0; start < size; start++)
        for (size_t i = 0; i < count; i++) {
            if ((*found = strcasecmp(text + start, phrases[i]) == 0))
                return start;
            if (strncasecmp(text + start, phrases[i], size - start) == 0)
                earliest = SK_MIN(earliest, start);
        }
    return earliest;
}

static void scanning_agrees_with_a_search_by_hand(void **state) {
    (void)state;
    uint64_t seed = 0;
    for (int trial = 0; trial < 2000; trial++) {
        char strings[6][8], text[64];
        const char *list[SK_COUNT(strings)];
        size_t count = 1 + sk_mix(++seed) % SK_COUNT(strings);
        for (size_t i = 0; i < count; i++) {
            fill_at_random(strings[i], 2 + sk_mix(++seed) % 6, &seed);
            list[i] = strings[i];
        }
        sk_phrases *phrases;
        assert_ok(sk_phrases_create(list, count, &phrases, &test_error));
        sk_phrase_scan scan = {0};
        bool found = false;
        for (size_t size = 0; !found && size < 50; size++) {
            fill_at_random(text + size, 1, &seed);
            size_t start = search_by_hand(list, count, text, &found);
            assert_int_equal(sk_phrases_scan(phrases, (sk_bytes){text + size, 1}, &scan), found);
            assert_int_equal(scan.start, start);
        }
        sk_phrases_free(phrases);
    }
}

static void check_refused(const char *string, size_t count, saker_status status,
                          const char *words) {
    const char **list = calloc(count, sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i] = i ? string : "fine";
    sk_phrases *phrases;
    assert_fails(sk_phrases_create(list, count, &phrases, &test_error), status, words);
    free(list);
}

static void wrong_phrases_are_refused(void **state) {
    (void)state;
    char too_long[SAKER_MAX_PHRASE_BYTES + 2] = {0};
    memset(too_long, 'a', sizeof too_long - 1);
    check_refused("", 2, SAKER_ERROR_ARGUMENT, "banned phrase 2: it is empty");
    check_refused(NULL, 2, SAKER_ERROR_ARGUMENT, "empty");
    check_refused("\xf0\x9f", 2, SAKER_ERROR_ARGUMENT, "UTF-8");
    check_refused(too_long, 2, SAKER_ERROR_LIMIT, "1024 bytes");
    check_refused(too_long + 1, 5000, SAKER_ERROR_LIMIT, "4194304");
    check_refused("a", SAKER_MAX_BANNED_PHRASES + 1, SAKER_ERROR_LIMIT, "100000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(letter_case_is_folded_as_unicode_says),
        cmocka_unit_test(an_accent_that_is_typed_apart_is_found_either_way),
        cmocka_unit_test(scanning_agrees_with_a_search_by_hand),
        cmocka_unit_test(wrong_phrases_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
