/* Fails the library's allocations in turn, on the way from a text to replies that exit early. */
#include "toy_model.h"

#include "failing_allocations.h"

enum { FIT_STRIDE = 11 }; /* a fit is slow, and most of its allocations are a sequence's */

static saker_status fit_and_save(void) {
    char text[2 * SAKER_MIN_SKIP_TEXT_TOKENS];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = "abc d"[i * i % 7 % 5];
    saker_skip_span span = {SAKER_ANY_LAYER, SAKER_ANY_LAYER, 2};
    saker_skip_fit_options options = {sizeof options, SAKER_MIN_SKIP_TEXT_TOKENS,
                                      .held_out_windows = 1};
    saker_predictor *predictor;
    SK_TRY(saker_predictor_fit(toy_model, text, sizeof text, &span, 1, &options, &predictor, NULL));
    saker_status status = saker_predictor_save(predictor, "predictor", NULL);
    saker_predictor_free(predictor);
    return status;
}

static saker_status load_and_reply(void) {
    saker_predictor *predictor;
    SK_TRY(saker_predictor_load(toy_model, "predictor", SAKER_ANY_LAYER, SAKER_ANY_LAYER,
                                &predictor, NULL));
    saker_sequence *sequence;
    saker_status status = saker_sequence_create(toy_model, NULL, &sequence, NULL);
    for (saker_skip_mode mode = 0; status == SAKER_OK && mode <= SAKER_SKIP_LOSSY; mode++) {
        saker_generate_options options = {.size = sizeof options,
                                          .max_tokens = 3,
                                          .ids_only = true,
                                          .fixed_draft = true,
                                          .skip = {predictor, mode, -2, -2}};
        saker_generation reply = {.size = sizeof reply};
        status = saker_generate(sequence, (saker_token[]){5, 6, 7}, 3, &options, &reply, NULL);
        saker_generation_clear(&reply);
    }
    saker_sequence_free(sequence);
    saker_predictor_free(predictor);
    return status;
}

/* A recurrence does without a landmark that it has no memory for. */
static void fail_in_turn(saker_status (*work)(void), size_t stride) {
    assert_int_equal(work(), SAKER_OK);
    size_t reported = 0;
    for (failing = 1;; failing += stride) {
        allocations = 0;
        saker_status status = work();
        if (status != SAKER_OK && (status != SAKER_ERROR_MEMORY || allocations < failing))
            fail_msg("status %d with allocation %zu failing", status, failing);
        reported += status != SAKER_OK;
        if (allocations < failing)
            break;
    }
    assert_true(reported * stride * 10 >= allocations * 9);
    failing = 0;
}

static void every_failure_is_reported(void **state) {
    (void)state;
    fail_in_turn(fit_and_save, FIT_STRIDE);
    fail_in_turn(load_and_reply, 1);
}

int main(void) {
    toy_fixture = HYBRID_FIXTURE;
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_failure_is_reported)};
    return cmocka_run_group_tests(tests, load_toy_model, unload_toy_model);
}
