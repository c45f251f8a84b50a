/* The checker's cases: random shapes, at every number of tokens that takes a path of its own. */
#include <math.h>

#include "base/number.h"
#include "check.h"

static const sk_type float_types[] = {SK_TYPE_F16, SK_TYPE_BF16, SK_TYPE_F32};

enum { MOST_TOKENS = 19, TOKENS_OF_LONG_ROWS = 13 };

/* A product of a random shape, whose matrix is still to be made. */
static sk_product_case random_product(sk_trial *trial, size_t tokens) {
    sk_product_case product = {.fewest_tokens = tokens, .tokens = tokens};
    uint32_t rows = 1 + sk_trial_below(trial, 100);
    product.matrix.rows = rows;
    product.matrix.columns = 1 + sk_trial_below(trial, tokens == TOKENS_OF_LONG_ROWS ? 2400 : 400);
    product.first_row = sk_trial_below(trial, rows) / SK_STRIP_ROWS * (size_t)SK_STRIP_ROWS;
    return product;
}

static void check_matmul(sk_trial *trial, size_t layout, sk_product_case product, bool extreme) {
    size_t rows = product.matrix.rows, columns = product.matrix.columns;
    sk_encoding encoding = sk_layouts[layout];
    encoding.scale_type = float_types[sk_trial_below(trial, 3)];
    encoding.has_bias = !encoding.has_codebook && sk_trial_below(trial, 2);
    encoding.has_column_scales = !extreme && sk_trial_below(trial, 2);
    encoding.rotated = !extreme && sk_trial_below(trial, 2);
    product.matrix = sk_trial_packed_matrix(trial, rows, columns, encoding, extreme);
    product.extreme = extreme;
    report(sk_same_product(trial, &product), "matmul: layout %zu, %zu x %zu, %zu tokens", layout,
           rows, columns, product.tokens);
}

/* A lone token's panels are dealt to several streams, with some left over. */
static void check_streams(sk_trial *trial, size_t layout) {
    for (size_t strips = 1; strips <= 5; strips++) {
        sk_product_case product = random_product(trial, 1);
        product.matrix.rows =
            product.first_row + strips * SK_STRIP_ROWS - sk_trial_below(trial, SK_STRIP_ROWS);
        check_matmul(trial, layout, product, strips % 2 == 0);
    }
}

static void check_layout(sk_trial *trial, size_t layout) {
    for (size_t tokens = 1; tokens <= MOST_TOKENS; tokens++) {
        check_matmul(trial, layout, random_product(trial, tokens), false);
        check_matmul(trial, layout, random_product(trial, tokens), true);
    }
    check_streams(trial, layout);
    for (size_t variant = 0; variant < 2 * SK_COUNT(float_types); variant++) {
        sk_encoding encoding = sk_layouts[layout];
        encoding.scale_type = float_types[variant / 2];
        encoding.has_bias = !encoding.has_codebook && variant % 2;
        sk_matrix matrix =
            sk_trial_packed_matrix(trial, 1 + sk_trial_below(trial, 70), 384, encoding, false);
        report(sk_same_widen(trial, &matrix, SK_MAX_GROUP), "widen: layout %zu, variant %zu",
               layout, variant);
    }
}

static void check_float_matmul(sk_trial *trial, sk_type type, size_t tokens, bool f32_input) {
    sk_product_case product = random_product(trial, tokens);
    size_t rows = product.matrix.rows, columns = product.matrix.columns;
    if (tokens == TOKENS_OF_LONG_ROWS)
        columns += 1024; /* more than is kept in the cache at once */
    if (sk_trial_below(trial, 2))
        columns = SK_ROUND_UP(columns, 2 * SK_LANES);
    product.matrix = sk_trial_float_matrix(trial, rows, columns, type);
    product.f32_input = f32_input;
    report(sk_same_product(trial, &product), "float_matmul: type %d, %zu x %zu, %zu tokens%s", type,
           rows, columns, tokens, f32_input ? ", f32 input" : "");
}

static void check_float_type(sk_trial *trial, sk_type type) {
    for (size_t tokens = 1; tokens <= MOST_TOKENS; tokens++) {
        check_float_matmul(trial, type, tokens, false);
        check_float_matmul(trial, type, tokens, true);
    }
    for (size_t i = 0; i < 10; i++) {
        uint32_t rows = 20 + sk_trial_below(trial, 60), columns = 1 + sk_trial_below(trial, 150);
        sk_matrix matrix = sk_trial_float_matrix(trial, rows, columns, type);
        report(sk_same_widen(trial, &matrix, sk_trial_below(trial, columns)),
               "widen: type %d, %u x %u", type, rows, columns);
    }
}

static void check_gemm(sk_trial *trial, sk_type type) {
    for (size_t m = 1; m <= 13; m++)
        for (size_t n = SK_LANES; n <= 15 * (size_t)SK_LANES; n += (n < 64 ? 16 : 176)) {
            size_t k = sk_trial_below(trial, 70);
            report(sk_same_gemm(trial, m, n, k, type), "gemm: %zu x %zu x %zu, type %d", m, n, k,
                   type);
        }
}

static void check_delta_rule(sk_trial *trial, sk_delta_target target) {
    for (size_t count = 1; count <= MOST_TOKENS; count += count < 4 ? 1 : 5) {
        size_t key_size = (1 + sk_trial_below(trial, SK_MAX_DELTA_SIZE / SK_LANES)) * SK_LANES;
        size_t value_size = (1 + sk_trial_below(trial, 4)) * SK_LANES;
        report(sk_same_delta_rule(trial, key_size, value_size, count, target),
               "delta_rule: %zu x %zu, %zu tokens, target %d", key_size, value_size, count, target);
    }
}

void check_kernels(sk_trial *trial) {
    for (size_t layout = 0; layout < SK_COUNT(sk_layouts); layout++)
        check_layout(trial, layout);
    for (size_t i = 0; i < SK_COUNT(float_types); i++)
        check_float_type(trial, float_types[i]);
    check_gemm(trial, SK_TYPE_F32);
    check_gemm(trial, SK_TYPE_F16);
    check_gemm(trial, SK_TYPE_I8);
    for (sk_delta_target target = 0; target < SK_DELTA_TARGETS; target++)
        check_delta_rule(trial, target);
    /* From values that are denormal in f16 to those that overflow it, and exp. */
    for (int exponent = -26; exponent <= 20; exponent++) {
        size_t size = (1 + sk_trial_below(trial, 20)) * (size_t)SK_LANES;
        report(sk_same_row_kernels(trial, size, ldexpf(1, exponent)),
               "row kernels: %zu values up to 2^%d", size, exponent);
    }
    const char *difference =
        sk_find_difference(trial->kernels, guarded(trial, SK_COMPARISON_BYTES));
    report(!difference, "the library's quick round: %s", difference ? difference : "");
}
