/* One thread's rate for each kernel, on data that is in the cache. */
#include <stdio.h>

#include "base/clock.h"
#include "base/number.h"
#include "check.h"

enum { ROWS = 128, COLUMNS = 2048 };

/* Prints the best of some short rounds, in billions of units a second. */
#define PRINT_RATE(units, call)                                                                    \
    do {                                                                                           \
        double best = 0;                                                                           \
        for (double end = sk_seconds() + 0.1, start; (start = sk_seconds()) < end;) {              \
            double calls = 0, elapsed;                                                             \
            for (; (elapsed = sk_seconds() - start) < 0.002; calls++)                              \
                call;                                                                              \
            best = SK_MAX(best, calls / elapsed);                                                  \
        }                                                                                          \
        printf(" %7.2f", best *(double)(units)*1e-9);                                              \
    } while (0)

static void time_matmul(const sk_kernels *kernels, sk_encoding encoding) {
    static const size_t token_counts[] = {1, 2, 4, 8, 16, 256};
    sk_matrix matrix = random_packed_matrix(ROWS, COLUMNS, encoding, false);
    const float *input = guarded_floats((size_t)256 * COLUMNS, 1);
    sk_input_block *blocks = quantize_tokens(kernels, &matrix, input, COLUMNS, 256);
    sk_matmul product = {&matrix, .rows = ROWS, .input = blocks, .out_stride = ROWS + SK_LANES};
    product.out = guarded_floats(256 * product.out_stride, 1);
    product.scratch = guarded(SK_MATMUL_SCRATCH);
    printf("  %4d %5d %3d %-8s", encoding.bits, encoding.group, encoding.subgroup,
           encoding.has_codebook ? "codebook"
           : encoding.has_bias   ? "biases"
                                 : "");
    for (size_t i = 0; i < SK_COUNT(token_counts); i++) {
        product.tokens = token_counts[i];
        PRINT_RATE(product.tokens * ROWS * COLUMNS, kernels->matmul(&product));
    }
    PRINT_RATE(COLUMNS, kernels->quantize(&matrix, input, blocks));
    PRINT_RATE(SK_STRIP_ROWS * 128, kernels->widen(&matrix, 0, 0, 128, product.out));
    printf("\n");
    end_case();
}

static void time_floats(const sk_kernels *kernels) {
    float *x = guarded_floats(8192, 1), *y = guarded_floats(8192, 1), max;
    float *out = guarded_floats(8192, 1);
    for (sk_type type = SK_TYPE_F32; type <= SK_TYPE_BF16; type++) {
        sk_matrix matrix = random_float_matrix(64, 128, type);
        printf("  %-4s widen%s", (const char *[]){"f32", "f16", "bf16"}[type],
               type == SK_TYPE_BF16 ? "" : "; gemm of 1, 4, 24 rows");
        PRINT_RATE(SK_STRIP_ROWS * 128, kernels->widen(&matrix, 0, 0, 128, out));
        for (size_t m = 1; type != SK_TYPE_BF16 && m <= 24; m *= m == 1 ? 4 : 6)
            PRINT_RATE(m * 64 * 64, kernels->gemm(&(sk_gemm){m, 64, 64, x, matrix.data, out, 64, 64,
                                                             64, .b_type = type}));
        printf("\n");
    }
    printf("  sum_squares, multiply, blend, swiglu, to_f16, exponentiate\n ");
    PRINT_RATE(2048, kernels->sum_squares(x, 2048));
    PRINT_RATE(2048, kernels->multiply(out, x, 2, y, 2048));
    PRINT_RATE(2048, kernels->blend(out, 0.5f, y, 1, 2048));
    PRINT_RATE(2048, kernels->swiglu(out, x, y, 2048));
    PRINT_RATE(2048, kernels->to_f16((uint16_t *)out, x, 2048));
    PRINT_RATE(2048, kernels->exponentiate(x, 2048, &max));
    printf("\n");
    end_case();
}

void time_kernels(const sk_kernels *kernels) {
    printf("  billions a second:       matmul of tokens\n"
           "  bits group sub                1       2       4       8      16     256 quantize  "
           "widen\n");
    for (size_t i = 0; i < 2 * SK_COUNT(sk_layouts); i++) {
        sk_encoding encoding = sk_layouts[i / 2];
        encoding.scale_type = SK_TYPE_F16;
        encoding.has_bias = i % 2;
        encoding.has_column_scales = encoding.rotated = !encoding.has_bias;
        if (sk_layout_index(&encoding) >= 0)
            time_matmul(kernels, encoding);
    }
    time_floats(kernels);
}
