/* Fails the library's allocations in turn, on the way from examples to a fitted decision. */
#include "profiles.h"

#include "base/error.h"
#include "failing_allocations.h"

enum { STRIDE = 5 }; /* most of the allocations render prompts, which other tests cover */

static saker_status fit_store_and_use(void) {
    saker_profile *fitted, *loaded = NULL;
    SK_TRY(fit_profile((saker_fit_options){.method = SAKER_FIT_HEADS, .baseline_examples = 1},
                       &fitted, NULL));
    saker_status status = saker_profile_save(fitted, "profile", NULL);
    if (status == SAKER_OK)
        status = saker_profile_load("profile", &loaded, NULL);
    if (status == SAKER_OK)
        status = use_profile(loaded, NULL);
    saker_profile_free(fitted);
    saker_profile_free(loaded);
    return status;
}

static void every_failure_is_reported(void **state) {
    (void)state;
    assert_int_equal(fit_store_and_use(), SAKER_OK);
    for (failing = 1;; failing += STRIDE) {
        allocations = 0;
        saker_status status = fit_store_and_use();
        if (status != (allocations < failing ? SAKER_OK : SAKER_ERROR_MEMORY))
            fail_msg("status %d with allocation %zu failing", status, failing);
        if (allocations < failing)
            break;
    }
    failing = 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_failure_is_reported)};
    return cmocka_run_group_tests(tests, start_profile_tests, end_profile_tests);
}
