/* The integer matrix product. A tile is two vectors of rows by up to TILE_TOKENS tokens: four
 * bytes of a token's input are broadcast from memory and serve both vectors, so the inner loop has
 * no shuffle. A few tokens read the packed weights directly, at the pace of memory. Many tokens
 * share a strip that is unpacked once into the first-level cache. */
#ifndef SK_KERNEL_VECTOR_MATMUL_H
#define SK_KERNEL_VECTOR_MATMUL_H

#include "kernel/vector/panel.h"

enum {
    TILE_ROWS = 2 * LANES,
    MOST_DIRECT_TOKENS = 2 * TILE_TOKENS,
    STRIP_BYTES = 18 << 10,
    PREFETCH_BYTES = 2048,
    CACHE_LINE = 64,
};

/* What a tile's code is specialized for. */
typedef struct variant {
    int bits, group, tokens;
    bool unpacked;
} variant;

/* An unpacked group is vectors in pairs: scales, offsets, then the codes of each step. */
enum { UNPACKED_OFFSETS = 2 * VECTOR_BYTES, UNPACKED_CODES = 4 * VECTOR_BYTES };

typedef struct tile {
    const sk_encoding *encoding;
    group_cursor weights[2];     /* if packed */
    const char *strip;           /* if unpacked */
    const char *ahead;           /* what to prefetch, at the pace that the tile reads */
    const sk_input_block *input; /* [groups][TILE_TOKENS] */
    size_t groups;
    float *out; /* [tokens][out_stride]; the tile adds to it */
    size_t out_stride;
} tile;

/* A step multiplies one slice, or one nibble of it. */
INLINE int step_count(const variant shape) {
    return shape.group / 4 * nibble_passes(shape.bits);
}

INLINE size_t unpacked_group_bytes(const variant shape) {
    return UNPACKED_CODES + (size_t)step_count(shape) * 2 * VECTOR_BYTES;
}

INLINE words load_step(group_cursor cursor, int step, const variant shape) {
    int slices = shape.group / 4;
    words codes = load_slice(cursor, step % slices, shape.bits);
    return nibble_passes(shape.bits) == 1 ? codes : codes >> (step / slices * 4) & 0x0f0f0f0f;
}

/* The weight of the zero code, which the integer sums leave out. */
INLINE floats load_offsets(group_cursor cursor, sk_type type, int bits) {
    return fused(load_scales(cursor, type), splat((float)sk_zero_code(bits)),
                 load_biases(cursor, type));
}

/* The exact products of one group, with the zero code taken off. */
INLINE void sum_group(const tile *at, words totals[TILE_TOKENS][2], const variant shape) {
    const int length = run_slices(shape.bits, shape.group);
    SK_UNROLL
    for (int run = 0; run < step_count(shape) / length; run++) {
        words sums[TILE_TOKENS][2];
        SK_UNROLL
        for (int t = 0; t < shape.tokens; t++)
            sums[t][0] = sums[t][1] = splat_word(&at->input[t].starts[run]);
        SK_UNROLL
        for (int step = run * length; step < (run + 1) * length; step++) {
            words codes[2];
            SK_UNROLL
            for (int v = 0; v < 2; v++)
                codes[v] =
                    shape.unpacked
                        ? load_words(at->strip + UNPACKED_CODES + (2 * step + v) * VECTOR_BYTES)
                        : load_step(at->weights[v], step, shape);
            SK_UNROLL
            for (int t = 0; t < shape.tokens; t++) {
                words input = splat_word(at->input[t].codes + step * 4 % shape.group);
                sums[t][0] = dot(sums[t][0], codes[0], input);
                sums[t][1] = dot(sums[t][1], codes[1], input);
            }
        }
        SK_UNROLL
        for (int i = 0; i < shape.tokens * 2; i++)
            totals[i / 2][i % 2] =
                close_run(run ? totals[i / 2][i % 2] : (words){0}, sums[i / 2][i % 2],
                          &at->input[i / 2], run, shape.bits);
    }
}

INLINE void run_tile(const tile *start, const variant shape) {
    tile at = *start;
    const sk_type type = at.encoding->scale_type;
    const bool has_bias = at.encoding->has_bias;
    const size_t group_bytes = sk_group_bytes(at.encoding);
    for (size_t g = 0; g < at.groups; g++, at.input += TILE_TOKENS) {
        if (!shape.unpacked) {
            SK_UNROLL
            for (int i = 0; i <= shape.group * shape.bits / 8 * TILE_ROWS / CACHE_LINE; i++)
                __builtin_prefetch(at.ahead + i * CACHE_LINE);
            at.ahead += group_bytes * TILE_ROWS / SK_PANEL_ROWS;
        }
        words totals[TILE_TOKENS][2];
        sum_group(&at, totals, shape);
        SK_UNROLL
        for (int v = 0; v < 2; v++) {
            floats scales = shape.unpacked ? load(at.strip + v * VECTOR_BYTES)
                                           : load_scales(at.weights[v], type);
            SK_UNROLL
            for (int t = 0; t < shape.tokens; t++) {
                float *out = at.out + t * at.out_stride + v * LANES;
                store(out, fused(to_floats(totals[t][v]), scales * at.input[t].scale, load(out)));
            }
        }
        for (int v = 0; has_bias && v < 2; v++) {
            floats offsets =
                shape.unpacked ? load(at.strip + UNPACKED_OFFSETS + v * VECTOR_BYTES)
                               : load_offsets(v ? at.weights[1] : at.weights[0], type, shape.bits);
            SK_UNROLL
            for (int t = 0; t < shape.tokens; t++) {
                float *out = at.out + t * at.out_stride + v * LANES;
                store(out, fused(offsets, splat(at.input[t].total), load(out)));
            }
        }
        if (shape.unpacked) {
            at.strip += unpacked_group_bytes(shape);
        } else {
            next_group(&at.weights[0], group_bytes);
            next_group(&at.weights[1], group_bytes);
        }
    }
}

INLINE void unpack_strip(const tile *start, char *strip, const variant shape) {
    const sk_encoding encoding = *start->encoding;
    group_cursor weights[2] = {start->weights[0], start->weights[1]};
    for (size_t g = 0; g < start->groups; g++, strip += unpacked_group_bytes(shape))
        for (int v = 0; v < 2; v++) {
            char *vectors = strip + v * VECTOR_BYTES;
            group_cursor cursor = weights[v];
            store(vectors, load_scales(cursor, encoding.scale_type));
            if (encoding.has_bias)
                store(vectors + UNPACKED_OFFSETS,
                      load_offsets(cursor, encoding.scale_type, shape.bits));
            SK_UNROLL
            for (int step = 0; step < step_count(shape); step++)
                store_words(vectors + UNPACKED_CODES + 2 * step * VECTOR_BYTES,
                            load_step(cursor, step, shape));
            next_group(&weights[v], sk_group_bytes(&encoding));
        }
}

/* The code for one width and group size. */
typedef struct tile_set {
    void (*direct)(const tile *at, size_t tokens);
    void (*unpack)(const tile *at, char *strip);
    void (*unpacked)(const tile *at);
} tile_set;

INLINE void run_direct_tile(const tile *at, size_t tokens, const int bits, const int group) {
    SK_UNROLL
    for (int count = 1; count <= TILE_TOKENS; count++)
        if (tokens == (size_t)count)
            run_tile(at, (variant){bits, group, count, false});
}

#define DEFINE_TILES(bits, group)                                                                  \
    static void direct_##bits##_##group(const tile *at, size_t tokens) {                           \
        run_direct_tile(at, tokens, bits, group);                                                  \
    }                                                                                              \
    static void unpack_##bits##_##group(const tile *at, char *strip) {                             \
        unpack_strip(at, strip, (variant){bits, group, 0, false});                                 \
    }                                                                                              \
    static void unpacked_##bits##_##group(const tile *at) {                                        \
        run_tile(at, (variant){bits, group, TILE_TOKENS, true});                                   \
    }
#define LIST_TILES(bits, group)                                                                    \
    [bits][(group) / SK_MAX_GROUP] = {direct_##bits##_##group, unpack_##bits##_##group,            \
                                      unpacked_##bits##_##group},
#define FOR_EACH_WIDTH(f, group)                                                                   \
    f(2, group) f(3, group) f(4, group) f(5, group) f(6, group) f(8, group)

FOR_EACH_WIDTH(DEFINE_TILES, 32)
FOR_EACH_WIDTH(DEFINE_TILES, 64)

static const tile_set tile_sets[9][2] = {FOR_EACH_WIDTH(LIST_TILES, 32)
                                             FOR_EACH_WIDTH(LIST_TILES, 64)};

/* Runs all tokens over some groups of one tile's rows. */
static void run_strip(const sk_matmul *product, size_t row, size_t first_group, size_t groups) {
    const sk_matrix *matrix = product->matrix;
    const sk_encoding *encoding = &matrix->encoding;
    const tile_set *code = &tile_sets[encoding->bits][encoding->group / SK_MAX_GROUP];
    size_t all_groups = sk_group_count(encoding, matrix->columns);
    size_t panel_bytes = all_groups * sk_group_bytes(encoding);
    tile at = {.encoding = encoding, .groups = groups, .out_stride = product->out_stride};
    for (size_t v = 0; v < 2; v++)
        at.weights[v] = seek_group(matrix, product->first_row + row + v * LANES,
                                   first_group * (size_t)encoding->group);
    /* A tile of several panels reads several streams, so it fetches the next tile's as one. */
    at.ahead = at.weights[0].scales + PREFETCH_BYTES + (TILE_ROWS > SK_PANEL_ROWS) * panel_bytes;

    if (product->tokens > MOST_DIRECT_TOKENS) {
        code->unpack(&at, product->scratch);
        at.strip = product->scratch;
    }
    for (size_t t = 0; t < product->tokens; t += TILE_TOKENS) {
        size_t tokens = SK_MIN(product->tokens - t, (size_t)TILE_TOKENS);
        at.input = product->input + t * all_groups + first_group * TILE_TOKENS;
        at.out = product->out + t * product->out_stride + row;
        if (at.strip && tokens == TILE_TOKENS)
            code->unpacked(&at);
        else
            code->direct(&at, tokens);
    }
}

static void matmul(const sk_matmul *product) {
    const sk_encoding *encoding = &product->matrix->encoding;
    size_t groups = sk_group_count(encoding, product->matrix->columns), strip = groups;
    if (product->tokens > MOST_DIRECT_TOKENS)
        strip =
            STRIP_BYTES / unpacked_group_bytes((variant){encoding->bits, encoding->group, 0, 0});
    for (size_t t = 0; t < product->tokens; t++)
        memset(product->out + t * product->out_stride, 0, product->rows * sizeof(float));
    for (size_t g = 0; g < groups; g += strip)
        for (size_t row = 0; row < product->rows; row += TILE_ROWS)
            run_strip(product, row, g, SK_MIN(strip, groups - g));
}

#endif
