/* The parts of speculation that need no model: n-gram lookup, and the pacing. */
#include "support.h"

#include <math.h>

#include "base/hash.h"
#include "base/number.h"
#include "decode/ngram.h"
#include "decode/pacing.h"

enum { TOKENS = 700 };

static sk_ngram_match search(const saker_token *tokens, size_t indexed, size_t count,
                             size_t least) {
    sk_ngram_match best = {0};
    for (size_t place = 1; place <= indexed && place < count; place++) {
        size_t length = 0;
        while (length < place && length < SAKER_MAX_NGRAM &&
               tokens[place - 1 - length] == tokens[count - 1 - length])
            length++;
        if (length >= least && length >= best.length)
            best = (sk_ngram_match){place, length};
    }
    return best;
}

static void the_index_finds_what_a_search_does(void **state) {
    (void)state;
    saker_token tokens[TOKENS];
    for (size_t i = 0; i < TOKENS; i++)
        tokens[i] = i >= 500 && i < 600 ? tokens[i - 450] : (saker_token)(sk_mix(i) % 20);
    for (size_t length = 1; length <= 4; length++) {
        sk_ngram_index index = {.length = length};
        size_t longest = 0;
        for (size_t count = 1; count <= TOKENS; count++) {
            size_t indexed = count - count % 3;
            assert_ok(sk_ngram_add(&index, (saker_token_span){tokens, indexed}, &test_error));
            sk_ngram_match found = sk_ngram_find(&index, (saker_token_span){tokens, count});
            sk_ngram_match expected = search(tokens, indexed, count, length);
            assert_int_equal(found.place, expected.place);
            assert_int_equal(found.length, expected.length);
            longest = SK_MAX(longest, found.length);
        }
        assert_int_equal(longest, SAKER_MAX_NGRAM);
        sk_ngram_free(&index);
    }
}

/* The machine's speed drifts by half, steps jitter by a tenth, and some take five times as long. */
static void the_cost_of_a_row_is_learned_on_a_noisy_machine(void **state) {
    (void)state;
    const double shares[] = {0.03, 0.2, 0.7};
    for (size_t i = 0; i < SK_COUNT(shares); i++) {
        sk_step_costs costs = sk_step_costs_initial();
        double speed = 1;
        for (uint64_t step = 0; step < 200; step++) {
            size_t rows = sk_mix(step) % 2 ? 1 : 2 + sk_mix(step + 1000) % 8;
            double noise = step % 23 ? 0.95 + (double)(sk_mix(step + 2000) % 100) / 1000 : 5;
            speed = 1.25 + 0.25 * sin((double)step / 30);
            sk_step_costs_add(&costs, rows, speed * noise * (1 + shares[i] * (double)(rows - 1)));
        }
        assert_float_equal(costs.row_share, shares[i], 0.01 + 0.15 * shares[i]);
        assert_float_equal(costs.seconds, speed, 0.15 * speed);
    }
}

static size_t draft_length(double row_share, size_t sharers, double chance, double drafting_cost) {
    sk_forecast forecast = sk_forecast_plain(&(sk_step_costs){.row_share = row_share}, sharers);
    size_t length = 0;
    for (; sk_forecast_improves(&forecast, chance, drafting_cost); length++)
        sk_forecast_add(&forecast, chance, drafting_cost);
    return length;
}

/* Against the expected tokens a second of every length. */
static void the_draft_has_the_best_length(void **state) {
    (void)state;
    for (int percent = 3; percent < 95; percent += 7) {
        double chance = percent / 100.0, best = 0;
        size_t best_length = 0;
        for (size_t length = 0; length < 100; length++) {
            double tokens = (1 - pow(chance, (double)length + 1)) / (1 - chance);
            double speed = tokens / (1 + (0.15 + 0.1) * (double)length);
            best_length = speed > best ? length : best_length;
            best = fmax(best, speed);
        }
        assert_int_equal(draft_length(0.15, 1, chance, 0.1), best_length);
    }
    assert_int_equal(draft_length(0.2, 1, 0.9, 1), 0);
    assert_true(draft_length(0.2, 1, 0.8, 0) > draft_length(0.2, 4, 0.8, 0));
    assert_int_equal(draft_length(0.2, 32, 0.8, 0), 0);
}

static void a_record_overrules_the_drafters_opinion(void **state) {
    (void)state;
    sk_track_record record = {0};
    assert_float_equal(sk_record_chance(&record, 0.9), 0.9, 1e-6);
    for (int i = 0; i < 30; i++) {
        sk_record_add(&record, 0.9, false);
        sk_record_add(&record, 0.3, true);
    }
    assert_true(sk_record_chance(&record, 1) < 0.1 && sk_record_chance(&record, 0.3) > 0.9);
    assert_float_equal(sk_record_rate(&record), 0.5, 0.05);
    for (int i = 0; i < 60; i++)
        sk_record_add(&record, 0.9, true);
    assert_true(sk_record_chance(&record, 0.9) > 0.85);
}

static void trials_grow_rare_but_never_end(void **state) {
    (void)state;
    sk_track_record record = {0};
    size_t trials = 0, latest = 0;
    assert_true(sk_record_wants_trial(&record));
    for (size_t round = 0; round < 1000; round++) {
        if (sk_record_wants_trial(&record)) {
            trials++;
            latest = round;
        }
        sk_record_end_round(&record, false);
    }
    assert_in_range(trials, 15, 20);
    assert_in_range(latest, 930, 999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_index_finds_what_a_search_does),
        cmocka_unit_test(the_cost_of_a_row_is_learned_on_a_noisy_machine),
        cmocka_unit_test(the_draft_has_the_best_length),
        cmocka_unit_test(a_record_overrules_the_drafters_opinion),
        cmocka_unit_test(trials_grow_rare_but_never_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
