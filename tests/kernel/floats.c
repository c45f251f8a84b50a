/* The kernels over floats. */
#include <math.h>
#include <string.h>

#include "check.h"

static float *copy_floats(const float *values, size_t count) {
    return memcpy(guarded(count * sizeof *values), values, count * sizeof *values);
}

static void check_gemm(const sk_kernels *kernels, size_t m, size_t n, sk_type type) {
    size_t k = random_below(70);
    begin_case("gemm: %zu x %zu x %zu, type %d", m, n, k, type);
    sk_gemm product = {m, n, k, .a_stride = k + 1, .b_stride = n, .c_stride = n, .b_type = type};
    product.a = guarded_floats(m * product.a_stride, 1);
    product.b = type == SK_TYPE_I8 ? guarded(k * n) : random_float_matrix(k, n, type).data;
    product.accumulate = random_below(2);
    float *actual = guarded_floats(m * n, 1), *expected = copy_floats(actual, m * n);
    product.c = actual;
    kernels->gemm(&product);
    product.c = expected;
    sk_kernels_ref.gemm(&product);
    expect_same(actual, expected, m * n * sizeof(float));
    end_case();
}

/* Runs every row kernel, and returns all their results in one array. */
static float *run_row_kernels(const sk_kernels *kernels, const float *x, const float *y,
                              size_t size) {
    float *out = memset(guarded((6 * size + 4) * sizeof *out), 0, (6 * size + 4) * sizeof *out);
    float *scalars = out, *rows = out + 4;
    scalars[0] = kernels->sum_squares(x, size);
    kernels->multiply(rows, x, 0.3f, y, size);
    kernels->swiglu(rows + size, x, y, size);
    kernels->to_f16((uint16_t *)(rows + 2 * size), x, size);
    kernels->blend(memcpy(rows + 3 * size, x, size * sizeof *x), 0.7f, y, -1.3f, size);
    float *scores = memcpy(rows + 4 * size, x, size * sizeof *x);
    scores[1] = scores[size - 1] = -INFINITY;
    scalars[1] = kernels->exponentiate(scores, size, &scalars[2]);
    scalars[3] = kernels->to_i8((int8_t *)(rows + 5 * size), x, size - size % SK_MAX_GROUP);
    return out;
}

void check_floats(const sk_kernels *kernels) {
    for (size_t m = 1; m <= 13; m++)
        for (size_t n = SK_LANES; n <= 15 * (size_t)SK_LANES; n += (n < 64 ? 16 : 176)) {
            check_gemm(kernels, m, n, SK_TYPE_F32);
            check_gemm(kernels, m, n, SK_TYPE_F16);
            check_gemm(kernels, m, n, SK_TYPE_I8);
        }
    /* From values that are denormal in f16 to those that overflow it, and exp. */
    for (int exponent = -26; exponent <= 20; exponent++) {
        size_t size = (1 + random_below(20)) * (size_t)SK_LANES;
        begin_case("row kernels: %zu values up to 2^%d", size, exponent);
        float *x = guarded_floats(size, ldexpf(1, exponent)), *y = guarded_floats(size, 2);
        expect_same(run_row_kernels(kernels, x, y, size),
                    run_row_kernels(&sk_kernels_ref, x, y, size), (6 * size + 4) * sizeof(float));
        end_case();
    }
}
