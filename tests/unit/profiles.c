#include "profiles.h"

#include <string.h>

#include "scratch_folder.h"

saker_model *profile_model;
saker_schema *profile_schema;

int start_profile_tests(void **state) {
    static const char schema[] = "{\"k\": {\"choices\": [\"a\", \"b\", \"c\"]}}";
    saker_model_options options = {.size = sizeof options, .threads = 1};
    assert_ok(saker_model_load(FIXTURES "/packed-v1/quantized.saker", &options, &profile_model,
                               &test_error));
    assert_ok(saker_schema_parse(schema, strlen(schema), &profile_schema, &test_error));
    return enter_scratch(state);
}

int end_profile_tests(void **state) {
    saker_schema_free(profile_schema);
    saker_model_free(profile_model);
    return leave_scratch(state);
}

saker_status fit_profile(saker_fit_options options, saker_profile **profile, saker_error *error) {
    static const char *const runs[] = {"aaaa", "bbbb", "cccc"};
    saker_text texts[SAKER_MIN_EXAMPLES];
    int32_t labels[SAKER_MIN_EXAMPLES];
    for (size_t i = 0; i < SAKER_MIN_EXAMPLES; i++) {
        texts[i] = (saker_text){runs[i % 3], 1 + i / 3};
        labels[i] = (int32_t)(i % 3);
    }
    options.size = sizeof options;
    return saker_profile_fit(profile_model, profile_schema, texts, labels, SAKER_MIN_EXAMPLES,
                             &options, profile, error);
}

saker_status use_profile(const saker_profile *profile, saker_error *error) {
    saker_decider_options setup = {.size = sizeof setup, .profile = profile};
    saker_decide_options options = {.size = sizeof options, .error_rate = 0.5};
    saker_decider *decider;
    saker_decision *decision = NULL;
    SK_TRY(saker_decider_create(profile_model, profile_schema, &setup, &decider, error));
    saker_status status = saker_decide(decider, "ab", 2, &options, &decision, error);
    saker_decision_free(decision);
    saker_decider_free(decider);
    return status;
}
