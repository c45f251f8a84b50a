/* The float matrix product, for attention and for weights that are not quantized. Lanes are
 * outputs, so the order of each sum does not depend on the tile. */
#ifndef SK_KERNEL_VECTOR_GEMM_H
#define SK_KERNEL_VECTOR_GEMM_H

#include "kernel/vector/types.h"

enum { GEMM_ROWS = 6, GEMM_VECTORS = 8, CACHE_LINE = 64 };

INLINE floats load_any(const void *data, sk_type type, size_t index) {
    const char *address = (const char *)data + index * sk_type_size(type);
    return type == SK_TYPE_F16    ? load_f16(address)
           : type == SK_TYPE_F32  ? load(address)
           : type == SK_TYPE_BF16 ? load_bf16(address)
                                  : to_floats(load_i8(address));
}

INLINE void gemm_tile(const sk_gemm *product, size_t m, size_t n, const int rows, const int vectors,
                      const sk_type type) {
    const size_t a_stride = product->a_stride, b_stride = product->b_stride;
    const float *a = product->a + m * a_stride;
    const char *upcoming = product->upcoming && !m ? product->upcoming : product->b;
    floats sums[GEMM_ROWS * GEMM_VECTORS];
    SK_UNROLL
    for (int r = 0; r < rows; r++) {
        SK_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] = splat(0);
    }
    _Pragma("GCC unroll 2") for (size_t k = 0; k < product->k; k++) {
        floats b[GEMM_VECTORS];
        SK_UNROLL
        for (size_t byte = 0; byte < (size_t)vectors * LANES * sk_type_size(type);
             byte += CACHE_LINE)
            if (type != SK_TYPE_F32)
                __builtin_prefetch(upcoming + (k * b_stride + n) * sk_type_size(type) + byte, 0, 2);
        SK_UNROLL
        for (int v = 0; v < vectors; v++)
            b[v] = load_any(product->b, type, k * b_stride + n + (size_t)v * LANES);
        SK_UNROLL
        for (int r = 0; r < rows; r++) {
            floats factor = splat(a[r * a_stride + k]);
            SK_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] = fused(factor, b[v], sums[r * vectors + v]);
        }
    }
    const bool accumulate = product->accumulate;
    const size_t c_stride = product->c_stride;
    float *c = product->c + m * c_stride + n;
    SK_UNROLL
    for (int r = 0; r < rows; r++, c += c_stride) {
        SK_UNROLL
        for (int v = 0; v < vectors; v++) {
            floats sum = sums[r * vectors + v];
            store(c + v * LANES, accumulate ? load(c + v * LANES) + sum : sum);
        }
    }
}

/* Covers `rows` rows with the widest tiles that fit the registers: few rows need many vectors to
 * hide the latency of their sums. */
INLINE void gemm_rows(const sk_gemm *product, size_t m, const int rows, const sk_type type) {
    size_t n = 0;
    SK_UNROLL
    for (int vectors = GEMM_VECTORS; vectors * LANES >= SK_LANES; vectors /= 2)
        if (vectors * rows <= GEMM_SUMS)
            for (; n + (size_t)vectors * LANES <= product->n; n += (size_t)vectors * LANES)
                gemm_tile(product, m, n, rows, vectors, type);
}

INLINE void gemm_typed(const sk_gemm *product, const sk_type type) {
    for (size_t m = 0; m < product->m; m += GEMM_ROWS)
        switch (product->m - m) {
        case 1: gemm_rows(product, m, 1, type); break;
        case 2: gemm_rows(product, m, 2, type); break;
        case 3: gemm_rows(product, m, 3, type); break;
        case 4: gemm_rows(product, m, 4, type); break;
        case 5: gemm_rows(product, m, 5, type); break;
        default: gemm_rows(product, m, GEMM_ROWS, type); break;
        }
}

static void gemm(const sk_gemm *product) {
    if (product->b_type == SK_TYPE_F16)
        gemm_typed(product, SK_TYPE_F16);
    else if (product->b_type == SK_TYPE_I8)
        gemm_typed(product, SK_TYPE_I8);
    else
        gemm_typed(product, SK_TYPE_F32);
}

#endif
