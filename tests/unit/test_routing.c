/* The choice of experts, where an oracle cannot say: ties, and values that are not finite. */
#include <math.h>

#include "backend/cpu/mixture/internal.h"
#include "support.h"

enum { EXPERTS = 8, CHOSEN = 3 };

static const float no_biases[EXPERTS];

static void expect(sk_routing routing, const float logits[static SK_LANES],
                   const int32_t expected[CHOSEN], sk_pick picks[CHOSEN]) {
    float room[3 * (SK_MAX_GROUP + SK_LANES)];
    const sk_kernels *kernels;
    assert_ok(sk_select_kernels(sk_isas, NULL, &kernels, &test_error));
    routing.experts = EXPERTS;
    routing.chosen = CHOSEN;
    sk_route_row(kernels, &routing, logits, room, picks);
    for (size_t rank = 0; rank < CHOSEN; rank++)
        assert_int_equal(picks[rank].expert, expected[rank]);
}

static void a_tie_goes_to_the_lower_id(void **state) {
    (void)state;
    const float logits[SK_LANES] = {0, 1, 0, 2, 1, 1, 0, 2};
    sk_pick picks[CHOSEN];
    expect((sk_routing){.scoring = SK_SOFTMAX}, logits, (int32_t[]){3, 7, 1}, picks);
    expect((sk_routing){SK_SIGMOID, .biases = no_biases}, logits, (int32_t[]){3, 7, 1}, picks);
    sk_routing grouped = {SK_SIGMOID, .groups = 2, .chosen_groups = 1, .biases = no_biases};
    expect(grouped, (float[SK_LANES]){0, 1, 0, 2, 1, 0, 0, 2}, (int32_t[]){3, 1, 0}, picks);
}

static void a_bias_chooses_but_does_not_weigh(void **state) {
    (void)state;
    const float biases[EXPERTS] = {0, 0, 0, 0, 0, 0.9f, 0, -1};
    sk_routing routing = {SK_SIGMOID, .biases = biases, .normalized = true, .scale = 3};
    sk_pick picks[CHOSEN];
    float three = logf(3); /* whose sigmoid is 3/4 */
    expect(routing, (float[SK_LANES]){0, -1, three, -1, -1, -three, -1, 9}, (int32_t[]){5, 2, 0},
           picks);
    assert_float_equal(picks[0].weight, 0.5f, 1e-6f);
    assert_float_equal(picks[1].weight, 1.5f, 1e-6f);
    assert_float_equal(picks[2].weight, 1.0f, 1e-6f);
}

static void a_group_is_judged_by_its_best_two(void **state) {
    (void)state;
    const float biases[EXPERTS] = {-2, -2, -2, -2, -2, -2, -2, -2}; /* a barred one is no zero */
    sk_routing routing = {SK_SIGMOID, .groups = 2, .chosen_groups = 1, .biases = biases};
    sk_pick picks[CHOSEN];
    expect(routing, (float[SK_LANES]){9, 0, 0, 0, -9, 2, -8, 3}, (int32_t[]){7, 5, 6}, picks);
}

static void damaged_logits_still_choose_different_experts(void **state) {
    (void)state;
    const float logits[SK_LANES] = {NAN, -INFINITY, NAN, 1, NAN, NAN, NAN, NAN};
    sk_pick picks[CHOSEN];
    expect((sk_routing){.scoring = SK_SOFTMAX}, logits, (int32_t[]){3, 0, 1}, picks);
    sk_routing grouped = {SK_SIGMOID, .groups = 4, .chosen_groups = 2, .biases = logits};
    expect(grouped, (float[SK_LANES]){0}, (int32_t[]){3, 0, 1}, picks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tie_goes_to_the_lower_id),
        cmocka_unit_test(a_bias_chooses_but_does_not_weigh),
        cmocka_unit_test(a_group_is_judged_by_its_best_two),
        cmocka_unit_test(damaged_logits_still_choose_different_experts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
