#include "support.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/hash.h"
#include "quant/pack.h"

/* Sizes that are no multiple of a panel or a group. */
enum { ROWS = 45, COLUMNS = 300, STRIDE = 320, SAMPLES = 1000, FACTORS = 40 };

static float weights[ROWS][COLUMNS];
static float inputs[2][SAMPLES][STRIDE]; /* to calibrate on, and to judge by */
static const sk_matrix source = {ROWS, COLUMNS, SK_TYPE_F32, .data = weights};
static uint64_t seed;

static float gaussian(void) {
    float sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (float)(sk_mix(seed++) >> 40) * 0x1p-24f;
    return sum;
}

/* Inputs as models have them: correlated, with a few large channels. */
static int make_data(void **state) {
    (void)state;
    static float mixing[COLUMNS][FACTORS];
    seed = 0;
    for (size_t c = 0; c < COLUMNS; c++) {
        for (size_t r = 0; r < ROWS; r++)
            weights[r][c] = r == 3 ? 0 : 0.05f * gaussian();
        for (size_t f = 0; f < FACTORS; f++)
            mixing[c][f] = 0.3f * gaussian();
    }
    for (size_t s = 0; s < 2 * (size_t)SAMPLES; s++) {
        float factors[FACTORS], *input = inputs[s % 2][s / 2];
        for (size_t f = 0; f < FACTORS; f++)
            factors[f] = gaussian();
        for (size_t c = 0; c < COLUMNS; c++) {
            input[c] = gaussian();
            for (size_t f = 0; f < FACTORS; f++)
                input[c] += mixing[c][f] * factors[f];
            input[c] *= c % 97 ? 1 : 20;
        }
        for (size_t c = COLUMNS; c < STRIDE; c++)
            input[c] = NAN; /* padding must not count */
    }
    return 0;
}

static saker_status quantize(int bits, size_t samples, size_t sinks, int threads, const char *isa,
                             sk_packed *packed) {
    sk_compute compute;
    sk_statistics statistics = {0};
    assert_ok(sk_select_kernels(sk_isas, isa, &compute.kernels, &test_error));
    assert_ok(sk_pool_create(threads, &compute.pool, &test_error));
    saker_status status = sk_statistics_measure(
        &statistics, &compute, &(sk_samples){inputs[0][0], samples, STRIDE, COLUMNS, sinks},
        &test_error);
    if (status == SAKER_OK)
        status = sk_quantize(&compute, &source, bits, &statistics, packed, &test_error);
    sk_statistics_free(&statistics);
    sk_pool_free(compute.pool);
    return status;
}

/* The power of the outputs' error on `count` inputs, as a share of their own. Frees `packed`. */
static double error_on(sk_packed *packed, float (*tried)[STRIDE], size_t count) {
    double error = 0, power = 0;
    for (size_t r = 0; r < ROWS; r++) {
        float row[STRIDE];
        sk_matrix_row(&packed->matrix, r, row);
        for (size_t s = 0; s < count; s++) {
            double exact = 0, rounded = 0;
            for (size_t c = 0; c < COLUMNS; c++) {
                exact += weights[r][c] * tried[s][c];
                rounded += row[c] * tried[s][c];
            }
            error += (rounded - exact) * (rounded - exact);
            power += exact * exact;
        }
    }
    sk_pages_free(&packed->memory);
    return error / power;
}

/* On unseen inputs. */
static double output_error(int bits, size_t samples) {
    sk_packed packed = {0};
    assert_ok(quantize(bits, samples, 0, 1, NULL, &packed));
    return error_on(&packed, inputs[1], SAMPLES / 4);
}

/* Max (1960) gives the least error of evenly spaced levels on Gaussian values. */
static void rounding_is_near_the_best_possible(void **state) {
    (void)state;
    static const double least[] = {[2] = 0.1188, 0.03744, 0.01154, 0.00349, 0.00104, [8] = 8.8e-5};
    for (int bits = 2; bits <= 8; bits++)
        if (sk_bits_supported(bits))
            assert_true(output_error(bits, 0) < 1.2 * least[bits]);
}

static void calibration_lowers_the_error(void **state) {
    (void)state;
    for (int bits = 3; bits <= 6; bits++)
        assert_true(output_error(bits, SAMPLES) < output_error(bits, 0) / 6);
    assert_true(output_error(4, 20) < output_error(4, 0)); /* far fewer samples than columns */
}

static void a_huge_first_position_does_little_harm(void **state) {
    (void)state;
    double before = output_error(4, SAMPLES);
    inputs[0][0][70] = 1e5f;
    assert_true(output_error(4, SAMPLES) < 1.5 * before);
}

static void sinks_get_smaller_errors(void **state) {
    (void)state;
    enum { SINKS = 4 };
    sk_packed plain = {0}, favoured = {0};
    assert_ok(quantize(4, SAMPLES, 0, 1, NULL, &plain));
    assert_ok(quantize(4, SAMPLES, SINKS, 1, NULL, &favoured));
    assert_true(error_on(&favoured, inputs[0], SINKS) < 0.8 * error_on(&plain, inputs[0], SINKS));
}

static void any_threads_and_kernels_give_the_same_bytes(void **state) {
    (void)state;
    sk_packed first = {0}, second = {0};
    assert_ok(quantize(3, 200, 0, 1, NULL, &first));
    assert_ok(quantize(3, 200, 0, 3, "ref", &second));
    assert_memory_equal(first.matrix.data, second.matrix.data, sk_matrix_bytes(&first.matrix));
    sk_pages_free(&first.memory);
    sk_pages_free(&second.memory);
}

static void numbers_that_are_not_finite_are_refused(void **state) {
    (void)state;
    sk_packed packed = {0};
    weights[44][299] = NAN;
    assert_fails(quantize(4, 0, 0, 1, NULL, &packed), SAKER_ERROR_FORMAT, "weights are not finite");
    inputs[0][5][299] = INFINITY;
    assert_fails(quantize(4, 10, 0, 1, NULL, &packed), SAKER_ERROR_FORMAT, "input is not finite");
    sk_pages_free(&packed.memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(rounding_is_near_the_best_possible, make_data),
        cmocka_unit_test_setup(calibration_lowers_the_error, make_data),
        cmocka_unit_test_setup(a_huge_first_position_does_little_harm, make_data),
        cmocka_unit_test_setup(sinks_get_smaller_errors, make_data),
        cmocka_unit_test_setup(any_threads_and_kernels_give_the_same_bytes, make_data),
        cmocka_unit_test_setup(numbers_that_are_not_finite_are_refused, make_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
