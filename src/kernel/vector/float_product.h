/* The product with a matrix of floats, which is read as it is stored. Lanes are columns, so a row
 * is one sequential stream and nothing is transposed; the lanes are added up at the end. Work is
 * counted in lines of 64 bytes of a row, each of which takes one or two steps of SK_LANES. */
#ifndef SK_KERNEL_VECTOR_FLOAT_PRODUCT_H
#define SK_KERNEL_VECTOR_FLOAT_PRODUCT_H

#include "kernel/vector/types.h"

#ifndef MULTIPLY_ADD
#define MULTIPLY_ADD fused
#endif

enum {
    LINE_BYTES = 64,
    FLOAT_OUTPUTS = GEMM_SUMS / LANE_VECTORS, /* that a tile may accumulate */
    FLOAT_ROWS = 4,                           /* at most */
    FLOAT_TOKENS = FLOAT_OUTPUTS >= 24 ? 6 : 3,
    MOST_FLOAT_TOKENS = SK_MAX(FLOAT_TOKENS, 4), /* a few tokens read the weights only once */
    CACHED_LINES = 32, /* whose input stays in the first-level cache while a strip passes */
};

/* Some lines of a strip's rows, for one tile of tokens. */
typedef struct float_strip {
    const char *weights;
    size_t rows, row_bytes, lines;
    const float *input;
    size_t tokens, input_stride;
    bool resumed;                                 /* `lanes` holds the sums of earlier lines */
    floats (*lanes)[SK_STRIP_ROWS][LANE_VECTORS]; /* [tokens] */
} float_strip;

INLINE int line_steps(sk_type type) {
    return type == SK_TYPE_F32 ? 1 : 2;
}

INLINE floats load_step(const char *line, sk_type type, int step, int vector) {
    if (type == SK_TYPE_F16)
        return load_f16(line + (step * SK_LANES + vector * LANES) * 2);
    words x = load_words(line + vector * VECTOR_BYTES);
    return (floats)(type == SK_TYPE_F32 ? x : step ? x << 16 : x & 0xffff0000);
}

typedef floats float_sums[MOST_FLOAT_TOKENS][FLOAT_ROWS][LANE_VECTORS];

INLINE void add_line(float_sums sums, const char *const weights[], size_t offset,
                     const float *input, size_t input_stride, const int rows, const int tokens,
                     const sk_type type) {
    SK_UNROLL
    for (int i = 0; i < line_steps(type) * LANE_VECTORS; i++) {
        const int v = i % LANE_VECTORS;
        floats w[FLOAT_ROWS];
        SK_UNROLL
        for (int r = 0; r < rows; r++)
            w[r] = (floats)hold((words)load_step(weights[r] + offset, type, i / LANE_VECTORS, v));
        SK_UNROLL
        for (int t = 0; t < tokens; t++) {
            words x = load_words(input + t * input_stride + i * LANES);
            x = rows > 1 ? hold(x) : x;
            SK_UNROLL
            for (int r = 0; r < rows; r++)
                sums[t][r][v] = (floats)hold((words)MULTIPLY_ADD(w[r], (floats)x, sums[t][r][v]));
        }
    }
}

INLINE void run_float_tiles(const float_strip *at, const int tokens, const sk_type type) {
    const int fit = FLOAT_OUTPUTS / tokens, rows = fit >= FLOAT_ROWS ? FLOAT_ROWS : SK_MIN(fit, 2);
    const size_t bytes = at->lines * LINE_BYTES, ahead = FLOAT_ROWS * at->row_bytes;
    const size_t input_stride = at->input_stride;
    for (size_t row = 0; row < at->rows; row += (size_t)rows) {
        const char *weights[FLOAT_ROWS];
        float_sums sums;
        SK_UNROLL
        for (int r = 0; r < rows; r++) {
            weights[r] = at->weights + SK_MIN(row + r, at->rows - 1) * at->row_bytes;
            SK_UNROLL
            for (int i = 0; i < tokens * LANE_VECTORS; i++)
                sums[i / LANE_VECTORS][r][i % LANE_VECTORS] =
                    at->resumed ? at->lanes[i / LANE_VECTORS][row + r][i % LANE_VECTORS] : splat(0);
        }
        const float *input = at->input;
        const char *next = at->weights + row * at->row_bytes + ahead;
        for (size_t offset = 0; offset < bytes; offset += LINE_BYTES) {
            SK_UNROLL
            for (int r = 0; r < rows; r++, next += LINE_BYTES)
                __builtin_prefetch(next);
            add_line(sums, weights, offset, input, input_stride, rows, tokens, type);
            input += line_steps(type) * SK_LANES;
        }
        SK_UNROLL
        for (int r = 0; r < rows; r++) {
            SK_UNROLL
            for (int i = 0; i < tokens * LANE_VECTORS; i++)
                at->lanes[i / LANE_VECTORS][row + r][i % LANE_VECTORS] =
                    sums[i / LANE_VECTORS][r][i % LANE_VECTORS];
        }
    }
}

INLINE void add_lines(const float_strip *at, const sk_type type) {
    SK_UNROLL
    for (int tokens = 1; tokens <= MOST_FLOAT_TOKENS; tokens++)
        if (at->tokens == (size_t)tokens)
            run_float_tiles(at, tokens, type);
}

/* As sk_sum_lanes for LANES outputs at once: each fold leaves two outputs' halves in one vector. */
INLINE floats fold_outputs(floats lanes[LANES][LANE_VECTORS]) {
    floats x[LANES];
    SK_UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = fold_vectors(lanes[i]);
    SK_UNROLL
    for (int distance = LANES / 2; distance; distance /= 2) {
        words upper = {0};
        SK_UNROLL
        for (int i = 0; i < LANES; i++)
            upper[i] = i & distance ? UINT32_MAX : 0;
        SK_UNROLL
        for (int i = 0; i < distance; i++) {
            words a = (words)x[i], b = (words)x[i + distance], exchange = (a ^ b) & upper;
            x[i] = (floats)(a ^ exchange) + swap_lanes((floats)(b ^ exchange), distance);
        }
    }
    return x[0];
}

typedef void line_adder(const float_strip *at);

/* Takes whole rows, `span` lines at a time. A last, partial line is read from a padded copy. */
static void add_rows(const float_strip *whole, size_t span, int steps, line_adder *add) {
    float_strip at = *whole;
    for (size_t line = 0; line < whole->lines; line += span, at.resumed = true) {
        at.weights = whole->weights + line * LINE_BYTES;
        at.input = whole->input + line * steps * SK_LANES;
        at.lines = SK_MIN(span, whole->lines - line);
        add(&at);
    }
    size_t done = whole->lines * LINE_BYTES;
    if (done == whole->row_bytes)
        return;
    char padded[SK_STRIP_ROWS][LINE_BYTES] = {0};
    for (size_t r = 0; r < at.rows; r++)
        memcpy(padded[r], whole->weights + r * whole->row_bytes + done, whole->row_bytes - done);
    at.weights = padded[0];
    at.input = whole->input + whole->lines * steps * SK_LANES;
    at.row_bytes = LINE_BYTES;
    at.lines = 1;
    add(&at);
}

static void run_float_product(const sk_float_matmul *product, int steps, line_adder *add) {
    const sk_matrix *matrix = product->matrix;
    floats lanes[MOST_FLOAT_TOKENS][SK_STRIP_ROWS][LANE_VECTORS];
    float_strip at = {.row_bytes = matrix->columns * sk_type_size(matrix->type),
                      .input_stride = product->input_stride,
                      .lanes = lanes};
    at.lines = at.row_bytes / LINE_BYTES;
    for (size_t row = 0; row < product->rows; row += SK_STRIP_ROWS) {
        at.weights = (const char *)matrix->data + (product->first_row + row) * at.row_bytes;
        at.rows = SK_MIN(matrix->rows - product->first_row - row, (size_t)SK_STRIP_ROWS);
        if (at.rows < SK_STRIP_ROWS)
            memset(lanes, 0, sizeof lanes);
        for (size_t t = 0; t < product->tokens; t += at.tokens) {
            size_t left = product->tokens - t;
            at.tokens = left <= MOST_FLOAT_TOKENS ? left : FLOAT_TOKENS;
            at.input = product->input + t * at.input_stride;
            /* The first tokens bring the strip from memory, which is quickest in its own order. */
            add_rows(&at, t ? CACHED_LINES : at.lines, steps, add);
            for (size_t i = 0; i < at.tokens; i++)
                for (size_t r = 0; r < at.rows; r += LANES)
                    store(product->out + (t + i) * product->out_stride + row + r,
                          fold_outputs(lanes[i] + r));
        }
    }
}

#endif
