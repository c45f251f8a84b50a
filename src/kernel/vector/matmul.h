/* The integer matrix product, as tiles. A few tokens read the packed weights directly, at the pace
 * of memory. Many tokens share a strip that is unpacked once into the cache. */
#ifndef SK_KERNEL_VECTOR_MATMUL_H
#define SK_KERNEL_VECTOR_MATMUL_H

#include "kernel/vector/tile.h"

#ifndef DIRECT_TILE_TOKENS /* 0 for an instruction set that multiplies only strips */
#define DIRECT_TILE_TOKENS TILE_TOKENS
#endif

#ifndef STRIP_BYTES /* at least SK_SUPER_GROUPS unpacked groups, and at most SK_MATMUL_SCRATCH */
#define STRIP_BYTES (36 << 10)
#endif

#ifndef FETCHING_TILES /* how many of a strip's token tiles share the prefetching of the next */
#define FETCHING_TILES 0
#endif

enum {
    MOST_DIRECT_TOKENS = 2 * DIRECT_TILE_TOKENS,
    PREFETCH_BYTES = 2048, /* for all of a thread's streams together */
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

/* Some groups of one tile's rows. */
typedef struct strip_place {
    size_t row, first_group, groups;
} strip_place;

INLINE tile place_tile(const sk_matmul *product, strip_place place, size_t first_token,
                       size_t streams) {
    const sk_matrix *matrix = product->matrix;
    const sk_encoding *encoding = &matrix->encoding;
    tile at = {
        .encoding = encoding,
        .input = product->input + first_token * sk_group_count(encoding, matrix->columns) +
                 place.first_group * TILE_TOKENS,
        .groups = place.groups,
        .out = product->out + first_token * product->out_stride + place.row,
        .out_stride = product->out_stride,
    };
    for (size_t v = 0; v < TILE_VECTORS; v++)
        at.weights[v] = seek_group(matrix, product->first_row + place.row + v * LANES,
                                   place.first_group * (size_t)encoding->group);
    /* A tile of several panels fetches the next tile's as one stream. */
    at.ahead = at.weights[0].codes + PREFETCH_BYTES / streams +
               (TILE_ROWS > SK_PANEL_ROWS ? sk_panel_bytes(encoding, matrix->columns) : 0);
    return at;
}

/* Takes one tile's rows in each stream's share of the product, for up to a tile of tokens. */
static void run_direct(const sk_matmul *product, const tile_set *code, strip_place place,
                       size_t first_token, size_t tokens) {
    size_t streams = (size_t)stream_count(tokens);
    tile at[MOST_STREAMS];
    for (size_t s = 0; s < streams; s++, place.row += product->rows / streams)
        at[s] = place_tile(product, place, first_token, streams);
    code->direct(at, tokens);
}

/* The strip that `matmul` takes after this one. It has no groups at the product's end. */
INLINE strip_place next_strip(const sk_matmul *product, strip_place place, size_t all_groups) {
    if (place.row + TILE_ROWS < product->rows)
        return (strip_place){place.row + TILE_ROWS, place.first_group, place.groups};
    size_t first_group = place.first_group + place.groups;
    return (strip_place){0, first_group, SK_MIN(place.groups, all_groups - first_group)};
}

/* Asks the second cache for part `index` of the `count` into which a strip's weights are cut. */
INLINE void prefetch_strip(const sk_matmul *product, strip_place place, size_t index,
                           size_t count) {
    const sk_matrix *matrix = product->matrix;
    size_t lines = SK_CEIL_DIV(place.groups * sk_group_bytes(&matrix->encoding), CACHE_LINE);
    size_t column = place.first_group * (size_t)matrix->encoding.group;
    size_t first = index * lines / count, end = (index + 1) * lines / count;
    for (size_t row = place.row; row < place.row + TILE_ROWS; row += SK_PANEL_ROWS) {
        const char *panel = seek_group(matrix, product->first_row + row, column).subscales;
        for (size_t line = first; line < end; line++)
            __builtin_prefetch(panel + line * CACHE_LINE, 0, 2);
    }
}

/* Runs the tokens of whole tiles. Memory is idle meanwhile, and may bring the next strip. */
static void run_unpacked(const sk_matmul *product, const tile_set *code, strip_place place) {
    size_t all_groups = sk_group_count(&product->matrix->encoding, product->matrix->columns);
    size_t tiles = product->tokens / TILE_TOKENS;
    size_t fetching_tiles = (size_t)SK_MIN((ptrdiff_t)tiles, FETCHING_TILES);
    strip_place next = next_strip(product, place, all_groups);
    tile at = place_tile(product, place, 0, 1);
    code->unpack(&at, product->scratch);
    at.strip = product->scratch;
    for (size_t i = 0; i < tiles; i++) {
        if (i < fetching_tiles)
            prefetch_strip(product, next, i, fetching_tiles);
        code->unpacked(&at);
        at.input += TILE_TOKENS * all_groups;
        at.out += TILE_TOKENS * product->out_stride;
    }
}

static void run_strip(const sk_matmul *product, const tile_set *code, strip_place place) {
    size_t rest = product->tokens % TILE_TOKENS, whole = product->tokens - rest;
    if (product->tokens > MOST_DIRECT_TOKENS)
        run_unpacked(product, code, place);
    else
        for (size_t t = 0; t < whole; t += TILE_TOKENS)
            run_direct(product, code, place, t, TILE_TOKENS);
    if (rest && place.row < product->rows / (size_t)stream_count(rest))
        run_direct(product, code, place, whole, rest);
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
            run_strip(product, code, (strip_place){row, g, SK_MIN(strip, groups - g)});
}

#endif
