#include "support.h"

#include <string.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/cpu.h"
#include "base/half.h"
#include "base/json.h"
#include "base/number.h"
#include "base/pool.h"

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

static void escaped_pairs_keep_their_character(void **state) {
    (void)state;
    const char text[] = "{\"a\": \"\\ud876\\udc00\\uD83E\\uDD99\\\\ud876\\u00e9\"}";
    json_object *object;
    assert_ok(sk_json_parse((sk_bytes){text, strlen(text)}, "f", &object, &test_error));
    assert_string_equal(json_object_get_string(sk_json_get(object, "a")),
                        "\U0002d800\U0001f999\\ud876\u00e9");
    json_object_put(object);
}

static void every_half_survives_a_round_trip(void **state) {
    (void)state;
    for (uint32_t half = 0; half <= 0xffff; half++)
        if ((half & 0x7c00) != 0x7c00)
            assert_int_equal(sk_to_f16(sk_from_f16((uint16_t)half)), half);
    assert_true(sk_from_f16(sk_to_f16(-1e9f)) == -SK_F16_MAX);
}

static void count_task(void *counts, size_t task, int thread) {
    ((int *)counts)[task] += thread < 4;
}

static void a_pool_runs_each_task_once(void **state) {
    (void)state;
    sk_pool *pool;
    assert_ok(sk_pool_create(4, &pool, &test_error));
    int counts[100] = {0};
    for (size_t tasks = 0; tasks <= SK_COUNT(counts); tasks++) {
        sk_pool_run(pool, tasks, count_task, counts);
        if (tasks % 40 == 0)
            usleep(10000); /* lets the workers fall asleep */
    }
    for (size_t i = 0; i < SK_COUNT(counts); i++)
        assert_int_equal(counts[i], SK_COUNT(counts) - i);
    sk_pool_free(pool);
}

/* Most of these loops are over before a worker arrives. */
static void a_late_worker_touches_no_finished_loop(void **state) {
    (void)state;
    sk_pool *pool;
    assert_ok(sk_pool_create(4, &pool, &test_error));
    for (size_t loop = 0; loop < 20000; loop++) {
        int counts[8] = {0};
        size_t tasks = 2 + loop % 7;
        sk_pool_run(pool, tasks, count_task, counts);
        for (size_t i = 0; i < SK_COUNT(counts); i++)
            assert_int_equal(counts[i], i < tasks);
    }
    sk_pool_free(pool);
}

static void the_tightest_cgroup_quota_holds(void **state) {
    (void)state;
    assert_int_equal(sk_cpu_quota(FIXTURES "/cgroups/version-2", FIXTURES "/cgroups"), 3);
    assert_int_equal(sk_cpu_quota(FIXTURES "/cgroups/version-1", FIXTURES "/cgroups"), 2);
    assert_int_equal(sk_cpu_quota(FIXTURES "/cgroups/absent", FIXTURES "/cgroups"), 0);
    assert_int_equal(sk_memory_quota(FIXTURES "/cgroups/version-2", FIXTURES "/cgroups"), 8L << 30);
    assert_int_equal(sk_memory_quota(FIXTURES "/cgroups/version-1", FIXTURES "/cgroups"), 1L << 30);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_one_line),
        cmocka_unit_test(options_of_other_versions_are_read),
        cmocka_unit_test(a_failed_buffer_stays_failed),
        cmocka_unit_test(arenas_refuse_sizes_that_overflow),
        cmocka_unit_test(json_errors_name_the_cause),
        cmocka_unit_test(escaped_pairs_keep_their_character),
        cmocka_unit_test(every_half_survives_a_round_trip),
        cmocka_unit_test(a_pool_runs_each_task_once),
        cmocka_unit_test(a_late_worker_touches_no_finished_loop),
        cmocka_unit_test(the_tightest_cgroup_quota_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
