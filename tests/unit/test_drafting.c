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

/* Guesses for as long as that promises to pay, and returns how many are worth checking. */
static size_t draft_length(const sk_step_costs *costs, sk_step_load load, size_t most,
                           double chance, double guess_cost) {
    sk_forecast forecast = sk_forecast_start(costs, load, most, guess_cost);
    while (sk_forecast_promises_more(&forecast, chance))
        sk_forecast_add(&forecast, chance);
    return sk_forecast_best(&forecast);
}

static double expected_tokens(double chance, size_t length) {
    return (1 - pow(chance, (double)length + 1)) / (1 - chance);
}

/* Before any step is measured, a row is taken to cost a fifth of one. */
static void the_draft_has_the_best_length(void **state) {
    (void)state;
    const sk_step_costs costs = {0};
    const sk_step_load alone = {1, 1};
    for (int percent = 3; percent < 95; percent += 7) {
        double chance = percent / 100.0, best = 0;
        size_t best_length = 0;
        for (size_t length = 0; length <= 64; length++) {
            double speed = expected_tokens(chance, length) / (1 + (0.2 + 0.1) * (double)length);
            best_length = speed > best ? length : best_length;
            best = fmax(best, speed);
        }
        assert_int_equal(draft_length(&costs, alone, 64, chance, 0.1), best_length);
    }
    assert_int_equal(draft_length(&costs, alone, 8, 0.9, 1), 0);
    assert_true(draft_length(&costs, alone, 8, 0.8, 0) >
                draft_length(&costs, (sk_step_load){4, 4}, 8, 0.8, 0));
    assert_int_equal(draft_length(&costs, (sk_step_load){32, 32}, 8, 0.8, 0), 0);
}

/* Drafts on a machine whose speed drifts by half, whose steps jitter by a tenth, and where some
 * take five times as long. Returns the speed, as a share of that of the best length. */
static double simulate(const double costs_by_length[9], double chance) {
    sk_step_costs costs = {0};
    double tokens = 0, cost = 0, best = 0;
    for (uint64_t step = 0; step < 600; step++) {
        bool has_guesses = sk_mix(step) % 4;
        size_t length = has_guesses ? draft_length(&costs, (sk_step_load){1, 1}, 8, chance, 0) : 0;
        double noise = step % 23 ? 0.95 + (double)(sk_mix(step + 2000) % 100) / 1000 : 5;
        double slowness = 1.25 + 0.25 * sin((double)step / 30);
        sk_step_costs_add(&costs, 1 + length, slowness * noise * costs_by_length[length]);
        tokens += has_guesses * expected_tokens(chance, length);
        cost += has_guesses * costs_by_length[length];
    }
    for (size_t length = 0; length <= 8; length++)
        best = fmax(best, expected_tokens(chance, length) / costs_by_length[length]);
    return tokens / cost / best;
}

static void the_cost_of_each_length_is_learned_on_a_noisy_machine(void **state) {
    (void)state;
    const double machines[][9] = {
        {1, 1.16, 1.36, 1.54, 2.04, 2.09, 2.14, 2.31, 3.54}, /* tiles of 4 rows, and a cliff */
        {1, 1.04, 1.08, 1.12, 1.16, 1.2, 1.24, 1.28, 1.32},  /* bound by memory */
        {1, 1.8, 2.6, 3.4, 4.2, 5, 5.8, 6.6, 7.4},           /* bound by arithmetic */
    };
    const double chances[] = {0.1, 0.4, 0.7, 0.97};
    for (size_t i = 0; i < SK_COUNT(machines); i++)
        for (size_t j = 0; j < SK_COUNT(chances); j++)
            assert_true(simulate(machines[i], chances[j]) > 0.9);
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

static void a_dear_guess_is_worth_checking_but_does_not_pay(void **state) {
    (void)state;
    for (int dear = 0; dear < 2; dear++) {
        sk_forecast forecast =
            sk_forecast_start(&(sk_step_costs){0}, (sk_step_load){1, 1}, 4, dear ? 0.9 : 0.1);
        sk_forecast_add(&forecast, 0.9);
        assert_int_equal(sk_forecast_best(&forecast), 1);
        assert_int_equal(sk_forecast_pays(&forecast), !dear);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dear_guess_is_worth_checking_but_does_not_pay),
        cmocka_unit_test(the_index_finds_what_a_search_does),
        cmocka_unit_test(the_cost_of_each_length_is_learned_on_a_noisy_machine),
        cmocka_unit_test(the_draft_has_the_best_length),
        cmocka_unit_test(a_record_overrules_the_drafters_opinion),
        cmocka_unit_test(trials_grow_rare_but_never_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
