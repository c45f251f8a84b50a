/* Admission and the sharing of rows, without a model. */
#include "support.h"

#include "base/hash.h"
#include "base/number.h"
#include "engine/schedule/policy.h"

#define STREAM                                                                                     \
    { .wanted = 1, .streaming = true }
#define PROMPT(rows)                                                                               \
    { .wanted = (rows) }

static void rows_are_shared_as_documented(void **state) {
    (void)state;
    struct {
        sk_demand demands[3];
        size_t granted[3];
    } cases[] = {
        {{PROMPT(5000)}, {256}},
        {{PROMPT(100)}, {100}},
        {{PROMPT(5000), STREAM}, {32, SK_STREAM_ROWS}},
        {{PROMPT(5000), PROMPT(10)}, {22, 10}},
        {{PROMPT(10), PROMPT(5000)}, {10, 22}},
        {{PROMPT(5000), PROMPT(100), PROMPT(60)}, {16, 100, 60}},
        {{PROMPT(5000), PROMPT(4000)}, {16, 240}},
        {{PROMPT(0), PROMPT(300)}, {0, 256}},
        {{{.wanted = 300, .streaming = true}}, {256}}, /* it was preempted */
    };
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_share_rows(cases[i].demands, 3, SK_PROMPT_ROWS);
        for (size_t j = 0; j < 3; j++)
            assert_int_equal(cases[i].demands[j].granted, cases[i].granted[j]);
    }
}

static void every_step_is_bounded_and_serves_the_streams_and_the_oldest(void **state) {
    (void)state;
    uint64_t random = 0;
    for (size_t round = 0; round < 5000; round++) {
        sk_demand demands[12];
        size_t count = 1 + round % SK_COUNT(demands), most = SK_PROMPT_ROWS, given = 0;
        for (size_t i = 0; i < count; i++) {
            random = sk_mix(random);
            demands[i] = random % 9 ? (sk_demand)PROMPT((random >> 8) % (1 << (random >> 40) % 12))
                                    : (sk_demand)STREAM;
        }
        sk_share_rows(demands, count, SK_PROMPT_ROWS);
        for (const sk_demand *demand = demands; demand < demands + count; demand++) {
            if (demand->streaming) {
                assert_int_equal(demand->granted, SK_STREAM_ROWS);
                most = SK_BRIEF_PROMPT_ROWS;
                continue;
            }
            assert_in_range(demand->granted, given ? 0 : SK_MIN(demand->wanted, 16),
                            demand->wanted);
            given += demand->granted;
        }
        assert_true(given <= most);
    }
}

static void requests_wait_for_a_prefix_or_for_memory(void **state) {
    (void)state;
    const struct {
        sk_applicant applicant;
        sk_verdict verdict;
    } cases[] = {
        {{.reusable = 99, .needed_bytes = 1000}, SK_START},
        {{.reusable = 99, .ready = 10, .coming = 25}, SK_START},
        {{.reusable = 99, .ready = 10, .coming = 26}, SK_AWAIT_PREFIX},
        {{.reusable = 99, .ready = 25, .coming = 26, .promised = 26}, SK_AWAIT_PREFIX},
        {{.reusable = 3, .ready = 2, .coming = 3}, SK_AWAIT_PREFIX},
        {{.reusable = 3, .ready = 3, .coming = 3}, SK_START},
        {{.reusable = 0}, SK_START},
        {{.needed_bytes = 1001, .overtaken = SK_MAX_OVERTAKES - 1}, SK_AWAIT_MEMORY},
        {{.needed_bytes = 1001, .overtaken = SK_MAX_OVERTAKES}, SK_HOLD_QUEUE},
    };
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_int_equal(sk_judge(&cases[i].applicant, 1, 1000), cases[i].verdict);
        assert_int_equal(sk_judge(&cases[i].applicant, 0, 1000), SK_START);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_shared_as_documented),
        cmocka_unit_test(every_step_is_bounded_and_serves_the_streams_and_the_oldest),
        cmocka_unit_test(requests_wait_for_a_prefix_or_for_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
