/* The table of compute kernels. Each instruction set fills one, and each gives the same bits as
 * the plain C in ref/, which is the definition: integer sums are exact, float sums keep one order,
 * and reductions run in SK_LANES virtual lanes whatever the vector width.
 *
 * Kernels are pure: they allocate nothing and know of no threads. */
#ifndef SK_KERNEL_KERNEL_H
#define SK_KERNEL_KERNEL_H

#include "kernel/matrix.h"

enum {
    SK_LANES = 16,
    SK_STRIP_ROWS = 32,          /* matrix work comes in multiples of this many outputs */
    SK_TOKEN_TILE_MULTIPLE = 12, /* every token_tile divides this */
    SK_MAX_ISAS = 8,             /* in a build */
    SK_MATMUL_SCRATCH = 40 << 10,
    SK_MAX_DELTA_SIZE = 256, /* of a key or a value in the delta rule */
};

/* One group of one token's input, as 8-bit integers. */
typedef struct sk_input_block {
    int8_t codes[SK_MAX_GROUP]; /* within +-127 */
    float scale;
    float totals[SK_MAX_SUBGROUPS]; /* with biases: scale x the sum of each subgroup's codes */
    int32_t starts[4]; /* private to an instruction set: where its accumulators start */
} sk_input_block;

/* out[t][r] = the product of token t and row first_row + r. */
typedef struct sk_matmul {
    const sk_matrix *matrix;     /* packed */
    size_t first_row, rows;      /* multiples of SK_STRIP_ROWS; the last strip may overhang */
    const sk_input_block *input; /* [token tiles][groups][token_tile] */
    size_t tokens;
    float *out; /* [tokens][out_stride]; what overhangs the matrix is unspecified */
    size_t out_stride;
    void *scratch; /* [SK_MATMUL_SCRATCH] */
} sk_matmul;

/* The same for a matrix of floats. A row's columns are dealt to the virtual lanes in turn, and each
 * lane sums its products from zero. A bf16 matrix is multiplied as vdpbf16ps does it: the columns
 * are dealt in pairs, a pair's odd column goes first, and unless `f32_input` the input is rounded
 * to bf16. That instruction alone takes denormal numbers as zero. */
typedef struct sk_float_matmul {
    const sk_matrix *matrix;
    size_t first_row, rows;
    const float *input; /* [tokens][input_stride], as `arrange` left it */
    size_t tokens, input_stride;
    float *out;
    size_t out_stride;
    bool f32_input;
} sk_float_matmul;

/* c = a x b, or c += a x b. Each element's products are summed from zero, in order. */
typedef struct sk_gemm {
    size_t m, n, k; /* n is a multiple of SK_LANES */
    const float *a; /* [m][a_stride] */
    const void *b;  /* [k][b_stride] */
    float *c;       /* [m][c_stride] */
    size_t a_stride, b_stride, c_stride;
    sk_type b_type; /* F32, F16 or I8 */
    bool accumulate;
    const void *upcoming; /* optional: memory of b's size to prefetch while a narrow b is read */
} sk_gemm;

typedef struct sk_delta_token {
    const float *query; /* [key_size], or NULL if no output is wanted */
    const float *key;   /* [key_size] */
    const float *value; /* [value_size] */
    float *out;         /* [value_size] */
    float decay, strength;
    float overlap; /* the product of the query and the key */
} sk_delta_token;

/* The gated delta rule on one head's state S[key_size][value_size]. For each token in turn:
 *
 *     correction = strength x (value - decay x (key . S))
 *     out = decay x (query . S) + overlap x correction
 *     S = decay x S + key (x) correction
 *
 * A product with S sums its even and its odd rows apart. S is stored in strips of columns, as
 * [value_size / SK_LANES][key_size][SK_LANES]; both sizes are multiples of SK_LANES. */
typedef struct sk_delta_rule {
    const float *from;
    float *to; /* may be `from`; NULL if the last state is not wanted */
    size_t key_size, value_size;
    const sk_delta_token *tokens; /* [count], at least one */
    size_t count;
} sk_delta_rule;

typedef struct sk_kernels {
    const char *name;
    size_t token_tile; /* how many tokens' input blocks are interleaved */
    /* It is meant to be run without `f32_input`, which costs precision, so it is used only by name.
     */
    bool rounds_to_bf16;

    /* Transforms and quantizes one token's input [columns, zero-padded to a group] for a packed
     * matrix. Group g goes to blocks[g x token_tile]. */
    void (*quantize)(const sk_matrix *matrix, const float *input, sk_input_block *blocks);
    void (*matmul)(const sk_matmul *product);

    /* Puts one token's input [columns] into the form that `float_matmul` takes for a matrix of this
     * type, which is private to the instruction set: out[columns, rounded up to 2 x SK_LANES]. */
    void (*arrange)(const sk_matrix *matrix, bool f32_input, const float *input, float *out);
    void (*float_matmul)(const sk_float_matmul *product);

    /* Converts SK_STRIP_ROWS rows of any matrix to strip[columns][SK_STRIP_ROWS]; rows past the
     * matrix are unspecified. For a packed matrix the columns are whole groups. */
    void (*widen)(const sk_matrix *matrix, size_t first_row, size_t first_column, size_t columns,
                  float *strip);
    void (*gemm)(const sk_gemm *product);
    void (*delta_rule)(const sk_delta_rule *rule);

    /* The sizes below are multiples of SK_LANES. */

    /* Channels [first, first + size) of silu(the sum of inputs[tap] x weights[tap][stride]). */
    void (*convolve)(float *out, const float *const *inputs, const float *weights, size_t taps,
                     size_t first, size_t size, size_t stride);
    float (*sum_products)(const float *x, const float *y, size_t size);
    float (*sum_squares)(const float *x, size_t size);
    void (*multiply)(float *out, const float *x, float factor, const float *gains, size_t size);
    void (*blend)(float *x, float x_factor, const float *y, float y_factor, size_t size);
    void (*swiglu)(float *out, const float *gate, const float *up, size_t size);
    void (*geglu)(float *out, const float *gate, const float *up, size_t size); /* tanh's GELU */
    void (*sigmoid_gate)(float *out, const float *gate, const float *x, size_t size);
    void (*soft_cap)(float *x, float cap, size_t size); /* cap x tanh(x / cap) */
    void (*to_f16)(uint16_t *out, const float *x, size_t size);
    /* Returns the scale of the codes, which is finite. The size is a multiple of SK_MAX_GROUP. */
    float (*to_i8)(int8_t *out, const float *x, size_t size);

    /* Replaces x by exp(x - max x) and returns their sum. Some x is finite; -inf gives 0. */
    float (*exponentiate)(float *x, size_t size, float *max);
} sk_kernels;

typedef struct sk_isa {
    const sk_kernels *kernels;
    unsigned needs; /* SK_CPU_ flags */
    bool proven; /* it has passed the checker on a real processor, and needs no check at run time */
} sk_isa;

/* The instruction sets in this build, from the reference to the best, and then {0}. */
extern const sk_isa sk_isas[];

extern const sk_kernels sk_kernels_ref;
extern const sk_kernels sk_kernels_avx2, sk_kernels_avx512bw, sk_kernels_avxvnni, sk_kernels_avx512,
    sk_kernels_avx512bf16;
extern const sk_kernels sk_kernels_neon, sk_kernels_i8mm;

static inline size_t sk_input_block_index(size_t token_tile, size_t groups, size_t token) {
    return token / token_tile * token_tile * groups + token % token_tile;
}

#endif
