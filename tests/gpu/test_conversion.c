/* Packed matrices in ggml's types, read back by ggml's own code. */
#include "support.h"

#include <math.h>
#include <stdlib.h>

#include "backend/ggml/weights/convert.h"
#include "base/hash.h"
#include "base/number.h"
#include "quant/pack.h"

enum { ROWS = 19, COLUMNS = 512 };

static sk_pool *pool;
static sk_packed packed;
static char converted[sizeof(float[ROWS][COLUMNS])];

typedef struct form {
    sk_encoding encoding;
    enum ggml_type type;
    int least_subscale, subscales; /* how many there are from the least on */
} form;

static const form forms[] = {
    /* Our own recipe's. */
    {{2, 64, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q4_0},
    {{3, 64, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q4_0},
    {{4, 64, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q4_0},
    {{5, 64, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q5_0},
    {{6, 64, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q8_0},
    {{8, 64, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q8_0},
    /* MLX's. */
    {{2, 32, SK_TYPE_BF16, .has_bias = true}, .type = GGML_TYPE_Q4_1},
    {{4, 64, SK_TYPE_BF16, .has_bias = true}, .type = GGML_TYPE_Q4_1},
    {{5, 64, SK_TYPE_F32, .has_bias = true}, .type = GGML_TYPE_Q5_1},
    /* GGUF's. */
    {{4, 32, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q4_0},
    {{8, 32, .scale_type = SK_TYPE_F16}, .type = GGML_TYPE_Q8_0},
    {{4, 32, SK_TYPE_F16, .has_codebook = true}, .type = GGML_TYPE_IQ4_NL},
    {{4, 64, SK_TYPE_F16, .subgroup = 32, .has_codebook = true}, GGML_TYPE_IQ4_XS, -32, 64},
    {{2, 64, SK_TYPE_F16, .has_bias = true, .subgroup = 16}, GGML_TYPE_Q2_K, 0, 16},
    {{3, 64, SK_TYPE_F16, .subgroup = 16}, GGML_TYPE_Q3_K, -32, 64},
    {{4, 64, SK_TYPE_F16, .has_bias = true, .subgroup = 32}, GGML_TYPE_Q4_K, 0, 64},
    {{5, 64, SK_TYPE_F16, .has_bias = true, .subgroup = 32}, GGML_TYPE_Q5_K, 0, 64},
    {{6, 64, SK_TYPE_F16, .subgroup = 16}, GGML_TYPE_Q6_K, -128, 256},
};

static int draw(int count) {
    static uint64_t draws;
    return count ? (int)(sk_mix(draws++) % (uint64_t)count) : 0;
}

/* Scales are small multiples of `unit`, so that no sum of products is rounded. */
static const sk_matrix *make_matrix(const form *wanted, float unit) {
    const sk_encoding *encoding = &wanted->encoding;
    assert_ok(sk_packed_reset(&packed, ROWS, COLUMNS, *encoding, &test_error));
    sk_row_group group = {0};
    for (size_t row = 0; row < ROWS; row++)
        for (size_t column = 0; column < COLUMNS; column += (size_t)encoding->group) {
            if (!encoding->subgroup || column % SK_MAX_BLOCK_COLUMNS == 0) {
                group.scale = (float)(draw(101) - 50) * unit;
                group.bias = (float)(draw(101) - 50) * unit;
            }
            for (size_t i = 0; i < SK_MAX_SUBGROUPS; i++) {
                group.subscales[i] = (int8_t)(wanted->least_subscale + draw(wanted->subscales));
                group.subbiases[i] = (int8_t)draw(wanted->subscales);
            }
            for (size_t i = 0; i < SK_MAX_GROUP; i++)
                group.codes[i] = (uint8_t)draw(1 << encoding->bits);
            sk_write_group(&packed.matrix, row, column, &group);
        }
    return &packed.matrix;
}

/* As a share of the largest weight. */
static float largest_change(const sk_matrix *matrix, enum ggml_type type) {
    float ours[COLUMNS], theirs[COLUMNS], change = 0, largest = 0;
    for (size_t row = 0; row < ROWS; row++) {
        sk_matrix_row(matrix, row, ours);
        ggml_get_type_traits(type)->to_float(converted + row * ggml_row_size(type, COLUMNS), theirs,
                                             COLUMNS);
        for (size_t i = 0; i < COLUMNS; i++) {
            assert_true(isfinite(theirs[i]));
            change = fmaxf(change, fabsf(ours[i] - theirs[i]));
            largest = fmaxf(largest, fabsf(ours[i]));
        }
    }
    return change / largest;
}

static void no_weight_changes_in_a_faithful_type(void **state) {
    (void)state;
    for (const form *next = forms; next < forms + SK_COUNT(forms); next++) {
        const sk_matrix *matrix = make_matrix(next, 0x1p-12f);
        assert_int_equal(sk_faithful_type(matrix), next->type);
        assert_true(sk_convert_faithfully(pool, matrix, converted));
        assert_true(largest_change(matrix, next->type) == 0);
    }
}

static void scales_that_a_type_lacks_are_noticed(void **state) {
    (void)state;
    form wide = {{4, 64, SK_TYPE_BF16, .has_bias = true}, .type = GGML_TYPE_Q4_1};
    assert_false(sk_convert_faithfully(pool, make_matrix(&wide, 0x1p-30f), converted));
    assert_false(sk_convert_faithfully(pool, make_matrix(&wide, 0x1p+14f), converted));
    form large = {{3, 64, SK_TYPE_F16, .subgroup = 16}, GGML_TYPE_Q3_K, -32, 65};
    assert_false(sk_convert_faithfully(pool, make_matrix(&large, 0x1p-12f), converted));
}

static void what_has_no_type_is_rounded(void **state) {
    (void)state;
    form biased = {{6, 64, SK_TYPE_BF16, .has_bias = true}, .type = GGML_TYPE_COUNT};
    const sk_matrix *matrix = make_matrix(&biased, 0x1p-12f);
    assert_int_equal(sk_faithful_type(matrix), biased.type);
    sk_convert_through_floats(pool, matrix, GGML_TYPE_Q8_0, converted);
    assert_true(largest_change(matrix, GGML_TYPE_Q8_0) < 0.005f);
}

static int start(void **state) {
    (void)state;
    ggml_free(ggml_init((struct ggml_init_params){0})); /* which fills its tables */
    return sk_pool_create(2, &pool, NULL);
}

static int finish(void **state) {
    (void)state;
    sk_pages_free(&packed.memory);
    sk_pool_free(pool);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_weight_changes_in_a_faithful_type),
        cmocka_unit_test(scales_that_a_type_lacks_are_noticed),
        cmocka_unit_test(what_has_no_type_is_rounded),
    };
    return cmocka_run_group_tests(tests, start, finish);
}
