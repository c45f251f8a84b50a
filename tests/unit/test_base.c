#include "support.h"

#include <string.h>

#include "base/arena.h"
#include "base/json.h"
#include "base/number.h"

static void messages_are_one_line(void **state) {
    (void)state;
    saker_status status = sk_fail(&test_error, SAKER_ERROR_IO, "a\nb");
    assert_fails(sk_error_context(status, &test_error, "file"), SAKER_ERROR_IO, "file: a b");
}

static void options_of_other_versions_are_read(void **state) {
    (void)state;
    size_t ours[2], older[] = {sizeof(size_t), 7}, newer[] = {3 * sizeof(size_t), 7, 0};
    assert_ok(sk_options_read(ours, sizeof ours, older, &test_error));
    assert_int_equal(ours[1], 0);
    assert_ok(sk_options_read(ours, sizeof ours, newer, &test_error));
    assert_int_equal(ours[1], 7);
    newer[2] = 1;
    assert_fails(sk_options_read(ours, sizeof ours, newer, &test_error), SAKER_ERROR_UNSUPPORTED,
                 "lacks");
    older[0] = 0;
    assert_fails(sk_options_read(ours, sizeof ours, older, &test_error), SAKER_ERROR_ARGUMENT,
                 "size");
}

static void a_failed_buffer_stays_failed(void **state) {
    (void)state;
    sk_buffer buffer = {0};
    sk_buffer_printf(&buffer, "%d", 12);
    assert_null(sk_buffer_extend(&buffer, SIZE_MAX));
    sk_buffer_append_text(&buffer, "3");
    assert_string_equal(buffer.data, "12");
    assert_fails(sk_buffer_status(&buffer, &test_error), SAKER_ERROR_MEMORY, "memory");
    sk_buffer_free(&buffer);
}

static void arenas_refuse_sizes_that_overflow(void **state) {
    (void)state;
    sk_arena arena = {0};
    assert_null(sk_arena_alloc(&arena, SIZE_MAX / 2, 4));
    assert_string_equal(sk_arena_copy(&arena, "abc", 2), "ab");
    sk_arena_free(&arena);
}

static void json_errors_name_the_cause(void **state) {
    (void)state;
    const char *cases[][2] = {{"", "cut off"},         {"{\"a\": 1", "cut off"},
                              {"[1]", "object"},       {"{} x", "follows"},
                              {"{\"a\" 1}", "byte 5"}, {"{\"\xff\": 1}", "UTF-8"}};
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        json_object *object;
        sk_bytes text = {cases[i][0], strlen(cases[i][0])};
        assert_fails(sk_json_parse(text, "f", &object, &test_error), SAKER_ERROR_FORMAT,
                     cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_one_line),
        cmocka_unit_test(options_of_other_versions_are_read),
        cmocka_unit_test(a_failed_buffer_stays_failed),
        cmocka_unit_test(arenas_refuse_sizes_that_overflow),
        cmocka_unit_test(json_errors_name_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
