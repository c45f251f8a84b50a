#include "kernel/compare.h"

#include <math.h>
#include <string.h>

#include "base/number.h"

static bool same_bits(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

/* Of two arrays [count][stride], the first `width` of each row. */
static bool same_rows(const float *a, const float *b, size_t count, size_t stride, size_t width) {
    for (size_t i = 0; i < count; i++)
        if (!same_bits(a + i * stride, b + i * stride, width * sizeof *a))
            return false;
    return true;
}

static float *copy_floats(sk_trial *trial, const float *values, size_t count) {
    return memcpy(trial->allocate(trial, count * sizeof *values), values, count * sizeof *values);
}

/* One side of a product's comparison: the one of the two that suits the matrix is filled in. */
typedef struct side {
    const sk_kernels *kernels;
    sk_matmul packed;
    sk_float_matmul floats;
    size_t rows;
    float *out; /* [tokens][rows] */
} side;

static side prepare_side(sk_trial *trial, const sk_kernels *kernels, const sk_product_case *product,
                         const float *input, size_t stride) {
    const sk_matrix *matrix = &product->matrix;
    size_t rows = SK_ROUND_UP(matrix->rows - product->first_row, SK_STRIP_ROWS);
    float *out = trial->allocate(trial, product->tokens * rows * sizeof *out);
    side result = {kernels, .rows = rows, .out = out};
    if (matrix->type == SK_TYPE_PACKED) {
        result.packed =
            (sk_matmul){matrix, product->first_row, rows, .out = out, .out_stride = rows};
        result.packed.input =
            sk_trial_blocks(trial, kernels, matrix, input, stride, product->tokens);
        result.packed.scratch = trial->allocate(trial, SK_MATMUL_SCRATCH);
        return result;
    }
    size_t padded = SK_ROUND_UP(stride, 2 * SK_LANES);
    float *arranged = trial->allocate(trial, product->tokens * padded * sizeof *arranged);
    for (size_t t = 0; t < product->tokens; t++)
        kernels->arrange(matrix, product->f32_input, input + t * stride, arranged + t * padded);
    result.floats = (sk_float_matmul){matrix, product->first_row, rows, arranged, 0, padded, out,
                                      rows,   product->f32_input};
    return result;
}

static void run_side(side *at, size_t tokens) {
    memset(at->out, 0x55, tokens * at->rows * sizeof *at->out);
    at->packed.tokens = at->floats.tokens = tokens;
    if (at->packed.matrix)
        at->kernels->matmul(&at->packed);
    else
        at->kernels->float_matmul(&at->floats);
}

/* The first tokens are at full scale throughout. Later ones have codes whose magnitudes sum to just
 * under, and then just over, what 5-bit weights can take in 16 bits. */
static float extreme_input(size_t token, size_t column) {
    size_t place = column % SK_MAX_GROUP;
    int code = token < 4 || place == 0 ? 127 : place == 1 && token < 8 ? 60 : 62;
    return (float)(token % 2 ? code : -code);
}

bool sk_same_product(sk_trial *trial, const sk_product_case *product) {
    const sk_matrix *matrix = &product->matrix;
    size_t stride = matrix->columns;
    if (matrix->type == SK_TYPE_PACKED)
        stride = SK_ROUND_UP(stride, (size_t)matrix->encoding.group);
    float *input = sk_trial_floats(trial, product->tokens * stride, 3);
    for (size_t t = 0; t < product->tokens; t++)
        for (size_t i = 0; i < stride; i++)
            if (product->extreme)
                input[t * stride + i] = extreme_input(t, i);
            else if (i >= matrix->columns || t == 6) /* padding, and one token with no scale */
                input[t * stride + i] = 0;

    side actual = prepare_side(trial, trial->kernels, product, input, stride);
    side expected = prepare_side(trial, &sk_kernels_ref, product, input, stride);
    run_side(&expected, product->tokens);
    for (size_t tokens = product->fewest_tokens; tokens <= product->tokens; tokens++) {
        run_side(&actual, tokens);
        if (!same_rows(actual.out, expected.out, tokens, actual.rows,
                       matrix->rows - product->first_row))
            return false;
    }
    return true;
}

bool sk_same_widen(sk_trial *trial, const sk_matrix *matrix, size_t first_column) {
    size_t columns = matrix->columns - first_column, size = columns * SK_STRIP_ROWS * sizeof(float);
    float *actual = trial->allocate(trial, size), *expected = trial->allocate(trial, size);
    for (size_t row = 0; row < matrix->rows; row += SK_STRIP_ROWS) {
        trial->kernels->widen(matrix, row, first_column, columns, memset(actual, 0x55, size));
        sk_kernels_ref.widen(matrix, row, first_column, columns, expected);
        if (!same_rows(actual, expected, columns, SK_STRIP_ROWS,
                       SK_MIN(matrix->rows - row, (size_t)SK_STRIP_ROWS)))
            return false;
    }
    return true;
}

bool sk_same_gemm(sk_trial *trial, size_t m, size_t n, size_t k, sk_type type) {
    sk_gemm product = {m, n, k, .a_stride = k + 1, .b_stride = n, .c_stride = n, .b_type = type};
    product.a = sk_trial_floats(trial, m * product.a_stride, 1);
    product.b = type == SK_TYPE_I8 ? sk_trial_bytes(trial, k * n)
                                   : sk_trial_float_matrix(trial, k, n, type).data;
    product.accumulate = sk_trial_below(trial, 2);
    float *actual = sk_trial_floats(trial, m * n, 1), *expected = copy_floats(trial, actual, m * n);
    product.c = actual;
    trial->kernels->gemm(&product);
    product.c = expected;
    sk_kernels_ref.gemm(&product);
    return same_bits(actual, expected, m * n * sizeof(float));
}

/* Returns the last state, where it is wanted, and then the tokens' outputs. */
static float *run_delta_rule(sk_trial *trial, const sk_kernels *kernels, sk_delta_rule rule,
                             sk_delta_token *tokens, sk_delta_target target) {
    size_t cells = rule.key_size * rule.value_size;
    size_t bytes = (cells + rule.count * rule.value_size) * sizeof(float);
    float *results = memset(trial->allocate(trial, bytes), 0, bytes);
    rule.to = target == SK_TO_NOWHERE ? NULL : results;
    if (target == SK_TO_SOURCE)
        rule.from = memcpy(results, rule.from, cells * sizeof *results);
    for (size_t t = 0; t < rule.count; t++)
        tokens[t].out = results + cells + t * rule.value_size;
    kernels->delta_rule(&rule);
    return results;
}

bool sk_same_delta_rule(sk_trial *trial, size_t key_size, size_t value_size, size_t count,
                        sk_delta_target target) {
    sk_delta_token *tokens = sk_trial_delta_tokens(trial, key_size, value_size, count);
    for (size_t t = 0; t < count; t++)
        if (sk_trial_below(trial, 3) == 0)
            tokens[t].query = NULL;
    sk_delta_rule rule = {sk_trial_floats(trial, key_size * value_size, 1),
                          NULL,
                          key_size,
                          value_size,
                          tokens,
                          count};
    const float *actual = run_delta_rule(trial, trial->kernels, rule, tokens, target);
    return same_bits(actual, run_delta_rule(trial, &sk_kernels_ref, rule, tokens, target),
                     (key_size + count) * value_size * sizeof *actual);
}

static size_t row_results_bytes(size_t size) {
    return (10 * size + 5) * sizeof(float);
}

/* Runs every row kernel, and returns all their results in one array. */
static float *run_row_kernels(sk_trial *trial, const sk_kernels *kernels, const float *x,
                              const float *y, size_t size) {
    float *out =
        memset(trial->allocate(trial, row_results_bytes(size)), 0, row_results_bytes(size));
    float *scalars = out, *rows = out + 5;
    scalars[0] = kernels->sum_squares(x, size);
    kernels->multiply(rows, x, 0.3f, y, size);
    kernels->swiglu(rows + size, x, y, size);
    kernels->to_f16((uint16_t *)(rows + 2 * size), x, size);
    kernels->blend(memcpy(rows + 3 * size, x, size * sizeof *x), 0.7f, y, -1.3f, size);
    float *scores = memcpy(rows + 4 * size, x, size * sizeof *x);
    scores[1] = scores[size - 1] = -INFINITY;
    scalars[1] = kernels->exponentiate(scores, size, &scalars[2]);
    scalars[3] = kernels->to_i8((int8_t *)(rows + 5 * size), x, size - size % SK_MAX_GROUP);
    kernels->geglu(rows + 6 * size, x, y, size);
    kernels->sigmoid_gate(rows + 7 * size, x, y, size);
    kernels->soft_cap(memcpy(rows + 8 * size, x, size * sizeof *x), 15, size);
    kernels->convolve(rows + 9 * size, (const float *[]){x, y, x}, y, 3, 2, size - SK_LANES, 7);
    scalars[4] = kernels->sum_products(x, y, size);
    return out;
}

bool sk_same_row_kernels(sk_trial *trial, size_t size, float magnitude) {
    float *x = sk_trial_floats(trial, size, magnitude), *y = sk_trial_floats(trial, size, 2);
    return same_bits(run_row_kernels(trial, trial->kernels, x, y, size),
                     run_row_kernels(trial, &sk_kernels_ref, x, y, size), row_results_bytes(size));
}

/* The quick round. Its cases have fixed sizes, and each fits the memory. */
typedef struct quick_trial {
    sk_trial trial;
    char *memory;
    size_t used;
} quick_trial;

static void *take_memory(sk_trial *trial, size_t size) {
    quick_trial *quick = (quick_trial *)trial;
    char *memory = quick->memory + quick->used;
    quick->used += SK_ROUND_UP(size, sizeof(void *));
    return memory;
}

static sk_trial *next_case(quick_trial *quick) {
    quick->used = 0;
    return &quick->trial;
}

static const char *compare_layout(quick_trial *quick, size_t layout) {
    static const sk_type scale_types[] = {SK_TYPE_F16, SK_TYPE_BF16, SK_TYPE_F32};
    sk_encoding encoding = sk_layouts[layout];
    encoding.scale_type = scale_types[layout / 2 % SK_COUNT(scale_types)];
    encoding.has_bias = !encoding.has_codebook;
    encoding.has_column_scales = encoding.rotated = layout % 2;
    sk_trial *trial = next_case(quick);
    /* Up to three tiles of tokens: every short tile, and then an unpacked strip. */
    sk_product_case product = {
        sk_trial_packed_matrix(trial, SK_STRIP_ROWS, 2 * (size_t)encoding.group, encoding, false),
        .fewest_tokens = 1, .tokens = 3 * trial->kernels->token_tile};
    if (!sk_same_product(trial, &product))
        return "the integer product";
    return sk_same_widen(trial, &product.matrix, (size_t)encoding.group) ? NULL : "widening";
}

static const char *compare_float_type(quick_trial *quick, sk_type type) {
    for (int f32_input = 0; f32_input <= (type == SK_TYPE_BF16); f32_input++) {
        sk_trial *trial = next_case(quick);
        sk_product_case product = {sk_trial_float_matrix(trial, SK_STRIP_ROWS, 70, type),
                                   .fewest_tokens = 1, .tokens = 8, .f32_input = f32_input};
        if (!sk_same_product(trial, &product))
            return "the float product";
        if (!sk_same_widen(trial, &product.matrix, 32))
            return "widening";
    }
    return NULL;
}

const char *sk_find_difference(const sk_kernels *kernels, void *memory) {
    quick_trial quick = {{kernels, .allocate = take_memory}, .memory = memory};
    const char *difference = NULL;
    for (size_t layout = 0; !difference && layout < SK_COUNT(sk_layouts); layout++)
        difference = compare_layout(&quick, layout);
    for (sk_type type = SK_TYPE_F32; !difference && type <= SK_TYPE_BF16; type++)
        difference = compare_float_type(&quick, type);
    /* 15 is 8 + 4 + 2 + 1, so it takes a tile of every width. */
    for (sk_type type = SK_TYPE_F32; !difference && type <= SK_TYPE_I8; type++)
        for (size_t m = 1; type != SK_TYPE_BF16 && m <= 6; m++)
            if (!sk_same_gemm(next_case(&quick), m, 15 * SK_LANES, 3, type))
                difference = "gemm";
    for (size_t count = 1; !difference && count <= 9; count++)
        if (!sk_same_delta_rule(next_case(&quick), 2 * SK_LANES, 2 * SK_LANES, count,
                                count % SK_DELTA_TARGETS))
            difference = "the delta rule";
    for (int exponent = -20; !difference && exponent <= 20; exponent += 4)
        if (!sk_same_row_kernels(next_case(&quick), 2 * SK_MAX_GROUP, ldexpf(1, exponent)))
            difference = "the row kernels";
    return difference;
}
