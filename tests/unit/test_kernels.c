/* Choosing kernels, and the comparison with the reference before their first use. */
#include "support.h"

#include <math.h>

#include "backend/cpu/cpu.h"
#include "base/number.h"
#include "kernel/scalar.h"

static int wrong_layout, calls;

static void nudge(float *x) {
    *x = nextafterf(*x, INFINITY);
}

static void wrong_matmul(const sk_matmul *product) {
    sk_kernels_ref.matmul(product);
    if (sk_layout_index(&product->matrix->encoding) == wrong_layout && product->tokens == 2)
        nudge(product->out + product->out_stride + SK_STRIP_ROWS - 1);
}

static void wrong_quantize(const sk_matrix *matrix, const float *input, sk_input_block *blocks) {
    sk_kernels_ref.quantize(matrix, input, blocks);
    blocks->codes[0] ^= 1;
}

static void unrounded_arrange(const sk_matrix *matrix, bool f32_input, const float *input,
                              float *out) {
    (void)f32_input;
    sk_kernels_ref.arrange(matrix, true, input, out);
}

static void wrong_widen(const sk_matrix *matrix, size_t row, size_t column, size_t columns,
                        float *strip) {
    sk_kernels_ref.widen(matrix, row, column, columns, strip);
    nudge(strip);
}

static void wrong_gemm(const sk_gemm *product) {
    sk_kernels_ref.gemm(product);
    if (product->b_type == SK_TYPE_I8)
        nudge(product->c);
}

static void wrong_delta_rule(const sk_delta_rule *rule) {
    sk_kernels_ref.delta_rule(rule);
    if (rule->to)
        nudge(rule->to + rule->key_size * rule->value_size - 1);
}

static float wrong_sum_squares(const float *x, size_t size) {
    return nextafterf(sk_kernels_ref.sum_squares(x, size), INFINITY);
}

static void counted_gemm(const sk_gemm *product) {
    calls++;
    sk_kernels_ref.gemm(product);
}

static sk_kernels named_copy(const char *name) {
    sk_kernels kernels = sk_kernels_ref;
    kernels.name = name;
    return kernels;
}

/* The advice must pass over a set that this CPU lacks, and one that is wrong too. */
static void expect_refusal(const sk_kernels *wrong, const char *words) {
    static sk_kernels right, absent;
    right = named_copy("right");
    absent = named_copy("absent");
    const sk_isa isas[] = {sk_isas[0],          {&right, .needs = 0},
                           {wrong, .needs = 0}, {&absent, .needs = ~0u},
                           {wrong, .needs = 0}, {0}};
    const sk_kernels *chosen;
    assert_fails(sk_select_kernels(isas, NULL, &chosen, &test_error), SAKER_ERROR_UNSUPPORTED,
                 words);
    assert_null(chosen);
    assert_ok(sk_select_kernels(isas, "right", &chosen, &test_error));
    assert_ptr_equal(chosen, &right);
}

static void one_wrong_bit_in_any_layout_is_refused(void **state) {
    (void)state;
    sk_kernels wrong = named_copy("wrong");
    wrong.matmul = wrong_matmul;
    for (wrong_layout = 0; wrong_layout < (int)SK_COUNT(sk_layouts); wrong_layout++)
        expect_refusal(&wrong, "the wrong kernels differ from the reference on this CPU, in the "
                               "integer product; use --isa right");
}

static void any_wrong_kernel_is_refused(void **state) {
    (void)state;
    static const char *const words[] = {"integer product", "float product", "widening", "gemm",
                                        "row kernels",     "delta rule"};
    sk_kernels wrong[SK_COUNT(words)];
    for (size_t i = 0; i < SK_COUNT(words); i++)
        wrong[i] = named_copy("wrong");
    wrong[0].quantize = wrong_quantize;
    wrong[1].arrange = unrounded_arrange;
    wrong[2].widen = wrong_widen;
    wrong[3].gemm = wrong_gemm;
    wrong[4].sum_squares = wrong_sum_squares;
    wrong[5].delta_rule = wrong_delta_rule;
    for (size_t i = 0; i < SK_COUNT(words); i++)
        expect_refusal(&wrong[i], words[i]);
}

static void a_set_is_compared_once(void **state) {
    (void)state;
    static sk_kernels counted;
    counted = named_copy("counted");
    counted.gemm = counted_gemm;
    const sk_isa isas[] = {sk_isas[0], {&counted, .needs = 0}, {0}};
    const sk_kernels *chosen;
    assert_ok(sk_select_kernels(isas, NULL, &chosen, &test_error));
    assert_true(calls > 0);
    calls = 0;
    assert_ok(sk_select_kernels(isas, NULL, &chosen, &test_error));
    assert_int_equal(calls, 0);
}

static void a_set_that_rounds_its_input_is_used_only_by_name(void **state) {
    (void)state;
    static sk_kernels rounding;
    rounding = named_copy("rounding");
    rounding.rounds_to_bf16 = true;
    const sk_isa isas[] = {sk_isas[0], {&rounding, .proven = true}, {0}};
    const sk_kernels *chosen;
    assert_ok(sk_select_kernels(isas, NULL, &chosen, &test_error));
    assert_ptr_equal(chosen, &sk_kernels_ref);
    assert_ok(sk_select_kernels(isas, "rounding", &chosen, &test_error));
    assert_ptr_equal(chosen, &rounding);
}

static void inputs_round_to_the_nearest_even_bf16(void **state) {
    (void)state;
    static const uint32_t cases[][2] = {{0x3f808000, 0x3f800000}, {0x3f818000, 0x3f820000},
                                        {0xbf808001, 0xbf810000}, {0x7f7fffff, 0x7f800000},
                                        {0xff800000, 0xff800000}, {0x7fffffff, 0x7fff0000}};
    for (size_t i = 0; i < SK_COUNT(cases); i++)
        assert_int_equal(sk_float_bits(sk_round_to_bf16(sk_float_from_bits(cases[i][0]))),
                         cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_wrong_bit_in_any_layout_is_refused),
        cmocka_unit_test(any_wrong_kernel_is_refused),
        cmocka_unit_test(a_set_is_compared_once),
        cmocka_unit_test(a_set_that_rounds_its_input_is_used_only_by_name),
        cmocka_unit_test(inputs_round_to_the_nearest_even_bf16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
