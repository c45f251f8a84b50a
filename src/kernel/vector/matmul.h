/* The integer matrix product, as tiles. A few tokens read the packed weights directly, at the pace
 * of memory. Many tokens share a strip that is unpacked once into the cache. */
#ifndef SK_KERNEL_VECTOR_MATMUL_H
#define SK_KERNEL_VECTOR_MATMUL_H

#include "kernel/vector/tile.h"

#ifndef DIRECT_TILE_TOKENS /* 0 for an instruction set that multiplies only strips */
#define DIRECT_TILE_TOKENS TILE_TOKENS
#endif

enum {
    MOST_DIRECT_TOKENS = 2 * DIRECT_TILE_TOKENS,
    STRIP_BYTES = 36 << 10,
    PREFETCH_BYTES = 2048,
};

/* The code for one layout. */
typedef struct tile_set {
    void (*direct)(const tile *at, size_t tokens);
    void (*unpack)(const tile *at, char *strip);
    void (*unpacked)(const tile *at);
} tile_set;

INLINE void run_direct_tile(const tile *at, size_t tokens, const sk_encoding layout) {
    SK_UNROLL
    for (int count = 1; count <= DIRECT_TILE_TOKENS; count++)
        if (tokens == (size_t)count)
            run_tile(at, specialize(at, layout, false), count);
}

#define LAYOUT(b, g, s, c)                                                                         \
    ((sk_encoding){.bits = (b), .group = (g), .subgroup = (s), .has_codebook = (c)})
#define NAMED(name, b, g, s, c) name##_##b##_##g##_##s##_##c
#define DEFINE_TILES(...)                                                                          \
    static void NAMED(direct, __VA_ARGS__)(const tile *at, size_t tokens) {                        \
        run_direct_tile(at, tokens, LAYOUT(__VA_ARGS__));                                          \
    }                                                                                              \
    static void NAMED(unpack, __VA_ARGS__)(const tile *at, char *strip) {                          \
        unpack_strip(at, strip, specialize(at, LAYOUT(__VA_ARGS__), false));                       \
    }                                                                                              \
    static void NAMED(unpacked, __VA_ARGS__)(const tile *at) {                                     \
        run_tile(at, specialize(at, LAYOUT(__VA_ARGS__), true), TILE_TOKENS);                      \
    }
#define LIST_TILES(...)                                                                            \
    {NAMED(direct, __VA_ARGS__), NAMED(unpack, __VA_ARGS__), NAMED(unpacked, __VA_ARGS__)},

SK_LAYOUTS(DEFINE_TILES)

static const tile_set tile_sets[] = {SK_LAYOUTS(LIST_TILES)};

/* Runs all tokens over some groups of one tile's rows. */
static void run_strip(const sk_matmul *product, const tile_set *code, size_t row,
                      size_t first_group, size_t groups) {
    const sk_matrix *matrix = product->matrix;
    const sk_encoding *encoding = &matrix->encoding;
    size_t all_groups = sk_group_count(encoding, matrix->columns);
    tile at = {.encoding = encoding, .groups = groups, .out_stride = product->out_stride};
    for (size_t v = 0; v < TILE_VECTORS; v++)
        at.weights[v] = seek_group(matrix, product->first_row + row + v * LANES,
                                   first_group * (size_t)encoding->group);
    /* A tile of several panels reads several streams, so it fetches the next tile's as one. */
    at.ahead = at.weights[0].codes + PREFETCH_BYTES +
               (TILE_ROWS > SK_PANEL_ROWS ? sk_panel_bytes(encoding, matrix->columns) : 0);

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
    const tile_set *code = &tile_sets[sk_layout_index(encoding)];
    size_t groups = sk_group_count(encoding, product->matrix->columns), strip = groups;
    if (product->tokens > MOST_DIRECT_TOKENS)
        strip = STRIP_BYTES / strip_group_bytes(encoding) / SK_SUPER_GROUPS * SK_SUPER_GROUPS;
    for (size_t t = 0; t < product->tokens; t++)
        memset(product->out + t * product->out_stride, 0, product->rows * sizeof(float));
    for (size_t g = 0; g < groups; g += strip)
        for (size_t row = 0; row < product->rows; row += TILE_ROWS)
            run_strip(product, code, row, g, SK_MIN(strip, groups - g));
}

#endif
