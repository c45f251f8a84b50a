#include "support.h"

#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "decode/stops.h"

static void check_scan(const sk_stops *stops, const char *text, bool found, size_t clear) {
    size_t position = 0;
    assert_int_equal(sk_stops_scan(stops, (sk_bytes){text, strlen(text)}, &position), found);
    assert_int_equal(position, clear);
}

static void the_earliest_wins_and_prefixes_are_held(void **state) {
    (void)state;
    sk_stops stops;
    assert_ok(sk_stops_init(&stops, (const char *[]){"cd", "abcde", "🦙!"}, 3, &test_error));
    check_scan(&stops, "", false, 0);
    check_scan(&stops, "xyz", false, 3);
    check_scan(&stops, "xaab", false, 2);
    check_scan(&stops, "xabcd", true, 3);
    check_scan(&stops, "xabcde", true, 1);
    check_scan(&stops, "歪🦙", false, strlen("歪"));
    check_scan(&stops, "歪🦚", false, strlen("歪🦚"));
    sk_stops_free(&stops);
}

static void fill_at_random(char *text, size_t size, uint64_t *seed) {
    for (size_t i = 0; i < size; i++)
        text[i] = (char)('a' + sk_mix(++*seed) % 3);
    text[size] = '\0';
}

static void scanning_in_pieces_agrees_with_strstr(void **state) {
    (void)state;
    uint64_t seed = 0;
    for (int trial = 0; trial < 2000; trial++) {
        char first[8], second[8], text[64];
        fill_at_random(first, 1 + sk_mix(++seed) % 6, &seed);
        fill_at_random(second, 1 + sk_mix(++seed) % 6, &seed);
        sk_stops stops;
        assert_ok(sk_stops_init(&stops, (const char *[]){first, second}, 2, &test_error));
        bool found = false;
        for (size_t size = 0, clear = 0; !found && size < 50;) {
            size_t piece = sk_mix(++seed) % 5, clear_before = clear;
            fill_at_random(text + size, piece, &seed);
            size += piece;
            found = sk_stops_scan(&stops, (sk_bytes){text, size}, &clear);
            const char *a = strstr(text, first), *b = strstr(text, second);
            assert_int_equal(found, a || b);
            assert_true(clear >= clear_before);
            if (found)
                assert_ptr_equal(text + clear, a && (!b || a < b) ? a : b);
            else
                assert_true(strncmp(first, text + clear, size - clear) == 0 ||
                            strncmp(second, text + clear, size - clear) == 0);
        }
        sk_stops_free(&stops);
    }
}

static void check_refused(const char *string, size_t count, saker_status status,
                          const char *words) {
    sk_stops stops;
    assert_fails(sk_stops_init(&stops, (const char *[]){"fine", string}, count, &test_error),
                 status, words);
    sk_stops_free(&stops);
}

static void wrong_strings_are_refused(void **state) {
    (void)state;
    char too_long[SAKER_MAX_STOP_BYTES + 2] = {0};
    memset(too_long, 'a', sizeof too_long - 1);
    check_refused("", 2, SAKER_ERROR_ARGUMENT, "stop string 2: it is empty");
    check_refused(NULL, 2, SAKER_ERROR_ARGUMENT, "empty");
    check_refused("\xf0\x9f", 2, SAKER_ERROR_ARGUMENT, "UTF-8");
    check_refused(too_long, 2, SAKER_ERROR_LIMIT, "4096 bytes");
    check_refused("a", SAKER_MAX_STOP_STRINGS + 1, SAKER_ERROR_LIMIT, "1024");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_earliest_wins_and_prefixes_are_held),
        cmocka_unit_test(scanning_in_pieces_agrees_with_strstr),
        cmocka_unit_test(wrong_strings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
