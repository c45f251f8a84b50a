/* Fails each of the library's allocations in turn, on the way from a schema to its results. */
#include "toy_decider.h"

#include "failing_allocations.h"

static saker_model *model;
static saker_schema *kept_schema;
static saker_decision *expected;

static const saker_decide_options options = {
    .size = sizeof options, .valid_mass = true, .remove_bias = true};

static saker_status use(saker_decider *decider) {
    saker_decision *decision;
    SK_TRY(saker_decide(decider, "bad", 3, &options, &decision, &test_error));
    check_same_answers(kept_schema, decision, expected);
    char *json;
    saker_status status = saker_decision_json(decision, &json, NULL, &test_error);
    saker_free(json);
    saker_decision_free(decision);
    SK_TRY(status);
    status = saker_decide_naive(decider, "bad", 3, NULL, &json, NULL, &test_error);
    saker_free(json);
    return status;
}

static saker_status run(const sk_buffer *text) {
    saker_schema *schema;
    SK_TRY(saker_schema_parse(text->data, text->size, &schema, &test_error));
    saker_decider_options limits = {.size = sizeof limits, .max_context = 230};
    saker_decider *decider;
    saker_status status = saker_decider_create(model, schema, &limits, &decider, &test_error);
    if (status == SAKER_OK)
        status = use(decider);
    saker_decider_free(decider);
    saker_schema_free(schema);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    model = load_deciding_model(FIXTURES "/llama");
    sk_buffer text = toy_schema_text(2);
    assert_ok(saker_schema_parse(text.data, text.size, &kept_schema, &test_error));
    saker_decider *decider;
    assert_ok(saker_decider_create(model, kept_schema, NULL, &decider, &test_error));
    assert_ok(saker_decide(decider, "bad", 3, &options, &expected, &test_error));
    saker_decider_free(decider);
    assert_ok(run(&text));
    for (failing = 1, allocations = 1; allocations >= failing - 1; failing++) {
        allocations = 0;
        saker_status status = run(&text);
        if (status != SAKER_OK)
            assert_fails(status, SAKER_ERROR_MEMORY, "out of memory");
    }
    assert_true(failing > 100);
    failing = 0;
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    assert_int_equal(info.state_bytes, 0);
    saker_decision_free(expected);
    saker_schema_free(kept_schema);
    sk_buffer_free(&text);
    saker_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, load_toy_model, unload_toy_model);
}
