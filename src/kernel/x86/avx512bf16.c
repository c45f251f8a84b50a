/* What AVX-512 BF16 adds to AVX-512: vdpbf16ps multiplies a whole line of bf16 weights in a step.
 * To the float product, a pair of bf16 is then like one f32. */
#define VECTOR_BYTES 64
#include "kernel/x86/avx512.h"

INLINE floats add_pair_products(floats weights, floats input, floats sum) {
    return _mm512_dpbf16_ps(sum, (__m512bh)weights, (__m512bh)input);
}

#define MULTIPLY_ADD add_pair_products
#include "kernel/vector/float_product.h"

static bool takes_pairs(const sk_matrix *matrix, bool f32_input) {
    return matrix->type == SK_TYPE_BF16 && !f32_input;
}

void sk_avx512bf16_arrange(const sk_matrix *matrix, bool f32_input, const float *input,
                           float *out) {
    if (!takes_pairs(matrix, f32_input)) {
        sk_kernels_avx512.arrange(matrix, f32_input, input, out);
        return;
    }
    typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));
    for (size_t i = 0; i < SK_ROUND_UP(matrix->columns, 2 * SK_LANES); i += LANES) {
        floats x = {0};
        if (i + LANES <= matrix->columns)
            x = load(input + i);
        else if (i < matrix->columns)
            memcpy(&x, input + i, (matrix->columns - i) * sizeof *input);
        halves rounded = __builtin_convertvector((words)round_to_bf16(x) >> 16, halves);
        memcpy(out + i / 2, &rounded, sizeof rounded);
    }
}

static void add_pair_lines(const float_strip *at) {
    add_lines(at, SK_TYPE_F32);
}

void sk_avx512bf16_matmul(const sk_float_matmul *product) {
    if (takes_pairs(product->matrix, product->f32_input))
        run_float_product(product, line_steps(SK_TYPE_F32), add_pair_lines);
    else
        sk_kernels_avx512.float_matmul(product);
}
