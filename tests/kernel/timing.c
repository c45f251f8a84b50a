/* One thread's rate for each kernel, on data that is in the cache. */
#include <stdio.h>

#include "base/clock.h"
#include "base/number.h"
#include "check.h"

enum { ROWS = 128, COLUMNS = 2048 };

static const size_t token_counts[] = {1, 2, 4, 8, 16, 256};
static const char *const type_names[] = {"f32", "f16", "bf16"};

/* Prints the best of some short rounds, in billions of units a second. */
#define PRINT_RATE(units, call)                                                                    \
    do {                                                                                           \
        double best = 0;                                                                           \
        for (double end = sk_seconds() + 0.1, start; (start = sk_seconds()) < end;) {              \
            double calls = 0, elapsed;                                                             \
            for (; (elapsed = sk_seconds() - start) < 0.002; calls++)                              \
                (void)(call);                                                                      \
            best = SK_MAX(best, calls / elapsed);                                                  \
        }                                                                                          \
        printf(" %7.2f", best *(double)(units)*1e-9);                                              \
    } while (0)

static void time_matmul(sk_trial *trial, sk_encoding encoding) {
    const sk_kernels *kernels = trial->kernels;
    sk_matrix matrix = sk_trial_packed_matrix(trial, ROWS, COLUMNS, encoding, false);
    const float *input = sk_trial_floats(trial, (size_t)256 * COLUMNS, 1);
    sk_input_block *blocks = sk_trial_blocks(trial, kernels, &matrix, input, COLUMNS, 256);
    sk_matmul product = {&matrix, .rows = ROWS, .input = blocks, .out_stride = ROWS + SK_LANES};
    product.out = sk_trial_floats(trial, 256 * product.out_stride, 1);
    product.scratch = guarded(trial, SK_MATMUL_SCRATCH);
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
    free_guarded();
}

static void time_float_matmul(sk_trial *trial, sk_type type) {
    const sk_kernels *kernels = trial->kernels;
    const size_t stride = COLUMNS + SK_LANES;
    sk_matrix matrix = sk_trial_float_matrix(trial, ROWS, COLUMNS, type);
    float *x = sk_trial_floats(trial, COLUMNS, 1), *input = sk_trial_floats(trial, 256 * stride, 1);
    for (size_t t = 0; t < 256; t++)
        kernels->arrange(&matrix, false, x, input + t * stride);
    sk_float_matmul product = {&matrix, .rows = ROWS, .input = input, .input_stride = stride,
                               .out_stride = ROWS + SK_LANES};
    product.out = sk_trial_floats(trial, 256 * product.out_stride, 1);
    printf("  %4s%19s", type_names[type], "");
    for (size_t i = 0; i < SK_COUNT(token_counts); i++) {
        product.tokens = token_counts[i];
        PRINT_RATE(product.tokens * ROWS * COLUMNS, kernels->float_matmul(&product));
    }
    PRINT_RATE(COLUMNS, kernels->arrange(&matrix, false, x, input));
    printf("\n");
    free_guarded();
}

static void time_floats(sk_trial *trial) {
    const sk_kernels *kernels = trial->kernels;
    float *x = sk_trial_floats(trial, 8192, 1), *y = sk_trial_floats(trial, 8192, 1), max;
    float *out = sk_trial_floats(trial, 8192, 1);
    for (sk_type type = SK_TYPE_F32; type <= SK_TYPE_BF16; type++) {
        sk_matrix matrix = sk_trial_float_matrix(trial, 64, 128, type);
        printf("  %-4s widen%s", type_names[type],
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
    free_guarded();
}

static void time_delta_rule(sk_trial *trial) {
    enum { SIZE = 128, TOKENS = 32, TAPS = 4 };
    const sk_kernels *kernels = trial->kernels;
    sk_delta_token *tokens = sk_trial_delta_tokens(trial, SIZE, SIZE, TOKENS);
    float *state = sk_trial_floats(trial, SIZE * SIZE, 1), *out = sk_trial_floats(trial, SIZE, 1);
    for (size_t t = 0; t < TOKENS; t++)
        tokens[t].out = out;
    printf("  delta_rule's cells for 1, 2, 8, 32 tokens; convolve\n ");
    for (size_t count = 1; count <= TOKENS; count *= count == 1 ? 2 : 4)
        PRINT_RATE(count * SIZE * SIZE,
                   kernels->delta_rule(&(sk_delta_rule){state, NULL, SIZE, SIZE, tokens, count}));
    const float *inputs[TAPS] = {tokens[0].key, tokens[1].key, tokens[2].key, tokens[3].key};
    PRINT_RATE(SIZE, kernels->convolve(out, inputs, state, TAPS, 0, SIZE, SIZE));
    printf("\n");
    free_guarded();
}

void time_kernels(sk_trial *trial) {
    printf("  billions a second:       matmul of tokens\n"
           "  bits group sub                1       2       4       8      16     256 quantize  "
           "widen\n");
    for (size_t i = 0; i < 2 * SK_COUNT(sk_layouts); i++) {
        sk_encoding encoding = sk_layouts[i / 2];
        encoding.scale_type = SK_TYPE_F16;
        encoding.has_bias = i % 2;
        encoding.has_column_scales = encoding.rotated = !encoding.has_bias;
        if (sk_layout_index(&encoding) >= 0)
            time_matmul(trial, encoding);
    }
    for (sk_type type = SK_TYPE_F32; type <= SK_TYPE_BF16; type++)
        time_float_matmul(trial, type);
    time_floats(trial);
    time_delta_rule(trial);
}
