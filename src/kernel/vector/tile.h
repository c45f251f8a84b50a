/* One tile of the integer matrix product: TILE_VECTORS vectors of rows by up to TILE_TOKENS tokens.
 * Four bytes of a token's input are broadcast from memory and serve all the vectors, so the inner
 * loop has no shuffle. A tile reads either the packed weights or a strip that was unpacked. */
#ifndef SK_KERNEL_VECTOR_TILE_H
#define SK_KERNEL_VECTOR_TILE_H

#include "kernel/vector/panel.h"

enum { TILE_ROWS = TILE_VECTORS * LANES };

/* A core draws more from memory if it takes lines from two streams in turn. So where the registers
 * allow it, two tiles of one panel each advance together. */
#ifdef OWN_RUN
enum { MOST_STREAMS = 1 };
#else
enum { MOST_STREAMS = TILE_VECTORS * LANES == SK_PANEL_ROWS ? 2 : 1 };
#endif

INLINE int stream_count(size_t tokens) {
    return tokens * MOST_STREAMS <= TILE_TOKENS ? MOST_STREAMS : 1;
}

typedef struct tile {
    const sk_encoding *encoding;
    group_cursor weights[TILE_VECTORS];
    const char *strip;           /* if unpacked */
    const char *ahead;           /* what to prefetch, at the pace that the tile reads */
    const sk_input_block *input; /* [groups][TILE_TOKENS] */
    size_t groups;               /* from one whose index is a multiple of SK_SUPER_GROUPS */
    float *out;                  /* [tokens][out_stride]; the tile adds to it */
    size_t out_stride;
} tile;

/* A step multiplies one slice, or one nibble of it. */
INLINE int step_count(const sk_encoding *layout) {
    return layout->group / 4 * nibble_passes(layout);
}

/* What a tile needs of a group, each as TILE_VECTORS vectors. In a strip they lie in this order. */
typedef enum field { SCALES, ZERO_WEIGHTS, RUN_WEIGHTS, CODES, FIELD_COUNT } field;

INLINE int field_length(const sk_encoding *layout, field kind) {
    int parts = sk_subgroup_count(layout);
    return kind == SCALES         ? 1
           : kind == ZERO_WEIGHTS ? parts
           : kind == RUN_WEIGHTS  ? (layout->subgroup ? parts : 0)
                                  : step_count(layout);
}

INLINE size_t strip_offset(const sk_encoding *layout, field kind, int index, int vector) {
    SK_UNROLL
    for (field earlier = SCALES; earlier < kind; earlier++)
        index += field_length(layout, earlier);
    return (size_t)(index * TILE_VECTORS + vector) * VECTOR_BYTES;
}

INLINE size_t strip_group_bytes(const sk_encoding *layout) {
    return strip_offset(layout, FIELD_COUNT, 0, 0);
}

INLINE words unpack_codes(group_cursor cursor, const sk_encoding *layout, int step) {
    int slices = layout->group / 4, shift = step / slices * 4;
    words codes = load_slice(cursor, step % slices, layout->bits);
    if (layout->has_codebook)
        return look_up_levels(codes, CODEBOOK_ZERO, shift, nibble_passes(layout) == 1 ? 0xff : 0xf);
    return nibble_passes(layout) == 1 ? codes : codes >> shift & 0x0f0f0f0f;
}

/* A zero weight is what the zero code stands for, which the integer sums leave out. */
INLINE words unpack_field(group_cursor cursor, const sk_encoding *layout, field kind, int index) {
    switch (kind) {
    case SCALES: return (words)load_scales(cursor, layout);
    case ZERO_WEIGHTS:
        return (words)fused(load_part_scales(cursor, layout, index),
                            splat((float)sk_zero_code(layout->bits)),
                            load_part_biases(cursor, layout, index));
    case RUN_WEIGHTS: return run_weights(load_subscales(cursor, index));
    default: return unpack_codes(cursor, layout, index);
    }
}

/* A tile's code is specialized for its tokens, and for all of this but the layout's scale type and
 * biases. */
typedef struct variant {
    sk_encoding layout;
    bool unpacked;
    bool joined; /* the group's two runs are summed as one */
} variant;

INLINE variant specialize(const tile *at, sk_encoding layout, bool unpacked) {
    layout.scale_type = at->encoding->scale_type;
    layout.has_bias = at->encoding->has_bias;
    return (variant){.layout = layout, .unpacked = unpacked};
}

INLINE words fetch(const tile *at, const variant *shape, field kind, int index, int vector) {
    if (shape->unpacked)
        return load_words(at->strip + strip_offset(&shape->layout, kind, index, vector));
    return unpack_field(at->weights[vector], &shape->layout, kind, index);
}

/* Below, `at` is [streams], and sums are [streams x tokens]. */
typedef words tile_sums[TILE_TOKENS][TILE_VECTORS];

/* Prefetches part `index` of the `count` into which a group's lines are cut. */
INLINE void prefetch_part(const tile *at, const sk_encoding *layout, int index, int count) {
    const int lines = layout->group * layout->bits / 8 * TILE_ROWS / CACHE_LINE + 1;
    SK_UNROLL
    for (int i = index * lines / count; i < (index + 1) * lines / count; i++)
        __builtin_prefetch(at->ahead + i * CACHE_LINE);
}

#ifndef CAN_JOIN_RUNS
#define CAN_JOIN_RUNS(layout, blocks, tokens) false
enum { JOINED_START };
#endif

INLINE int run_length(const variant *shape) {
    return run_slices(&shape->layout) * (shape->joined ? 2 : 1);
}

#ifdef OWN_RUN /* names a header with an instruction set's own sum_run and strip_field */
#include OWN_RUN
#else
#define strip_field unpack_field

INLINE void sum_run(const tile *at, const variant *shape, const int tokens, int run,
                    tile_sums sums) {
    const int length = run_length(shape), slices = shape->layout.group / 4;
    const int start = shape->joined ? JOINED_START : run % (slices / length);
    const int streams = stream_count(tokens);
    SK_UNROLL
    for (int i = 0; i < streams * tokens; i++) {
        SK_UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[i][v] = splat_word(&at->input[i % tokens].starts[start]);
    }
    SK_UNROLL
    for (int step = run * length; step < (run + 1) * length; step++) {
        SK_UNROLL
        for (int s = 0; s < streams; s++) {
            if (streams > 1)
                prefetch_part(&at[s], &shape->layout, step, step_count(&shape->layout));
            words codes[TILE_VECTORS];
            SK_UNROLL
            for (int v = 0; v < TILE_VECTORS; v++)
                codes[v] = hold(fetch(&at[s], shape, CODES, step, v));
            SK_UNROLL
            for (int t = 0; t < tokens; t++)
                dot(sums[s * tokens + t], codes,
                    splat_word(at->input[t].codes + step % slices * 4));
        }
    }
}
#endif

/* The exact products of one group's levels. */
INLINE void sum_group(const tile *at, const variant *shape, const int tokens, tile_sums totals) {
    const sk_encoding *layout = &shape->layout;
    const int length = run_length(shape), slices = layout->group / 4;
    const int runs = step_count(layout) / length;
    SK_UNROLL
    for (int run = 0; run < runs; run++) {
        tile_sums sums;
        sum_run(at, shape, tokens, run, sums);
        const int part = layout->subgroup ? run * length % slices * 4 / layout->subgroup : 0;
        SK_UNROLL
        for (int i = 0; i < stream_count(tokens) * TILE_VECTORS; i++) {
            const int s = i / TILE_VECTORS, v = i % TILE_VECTORS;
            words weights = layout->subgroup ? fetch(&at[s], shape, RUN_WEIGHTS, part, v)
                                             : run_weights(1 + (words){0});
            SK_UNROLL
            for (int t = 0; t < tokens; t++) {
                words *total = &totals[s * tokens + t][v];
                *total = (run ? *total : first_total(&at->input[t], layout)) +
                         close_run(sums[s * tokens + t][v], weights, run * length >= slices);
            }
        }
        /* The next run needs the registers: the totals wait in memory, and nothing is kept for it.
         */
        if (run + 1 < runs)
            __asm__ volatile("" : : "r"(totals) : "memory");
    }
}

/* For one stream. */
INLINE void add_group(const tile *at, const variant *shape, const int tokens,
                      words totals[][TILE_VECTORS]) {
    floats sums[TILE_TOKENS][TILE_VECTORS], scales[TILE_VECTORS];
    SK_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++)
        scales[v] = (floats)fetch(at, shape, SCALES, 0, v);
    SK_UNROLL
    for (int t = 0; t < tokens; t++) {
        SK_UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[t][v] = fused(to_floats(totals[t][v]), scales[v] * at->input[t].scale,
                               load(at->out + t * at->out_stride + v * LANES));
    }
    if (shape->layout.has_bias) {
        SK_UNROLL
        for (int part = 0; part < sk_subgroup_count(&shape->layout); part++) {
            SK_UNROLL
            for (int v = 0; v < TILE_VECTORS; v++) {
                floats weights = (floats)fetch(at, shape, ZERO_WEIGHTS, part, v);
                SK_UNROLL
                for (int t = 0; t < tokens; t++)
                    sums[t][v] = fused(weights, splat(at->input[t].totals[part]), sums[t][v]);
            }
        }
    }
    SK_UNROLL
    for (int t = 0; t < tokens; t++) {
        SK_UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            store(at->out + t * at->out_stride + v * LANES, sums[t][v]);
    }
}

INLINE void run_group(const tile *at, const variant shape, const int tokens) {
    tile_sums totals;
    sum_group(at, &shape, tokens, totals);
    SK_UNROLL
    for (int s = 0; s < stream_count(tokens); s++)
        add_group(&at[s], &shape, tokens, totals + s * tokens);
}

/* From group `index` to the next. */
INLINE void advance_tile(tile *at, const variant *shape, size_t index) {
    at->input += TILE_TOKENS;
    if (shape->unpacked) {
        at->strip += strip_group_bytes(&shape->layout);
        return;
    }
    at->ahead += sk_group_bytes(&shape->layout) * TILE_ROWS / SK_PANEL_ROWS;
    SK_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++)
        next_group(&at->weights[v], &shape->layout, index);
}

INLINE void run_tile(const tile *start, const variant shape, const int tokens) {
    const int streams = stream_count(tokens);
    tile at[MOST_STREAMS];
    SK_UNROLL
    for (int s = 0; s < streams; s++) {
        at[s] = start[s];
        at[s].input = start->input; /* the same, which the compiler cannot know */
    }
    for (size_t g = 0; g < at->groups; g++) {
        if (!shape.unpacked && streams == 1)
            prefetch_part(at, &shape.layout, 0, 1);
        if (CAN_JOIN_RUNS(&shape.layout, at->input, tokens))
            run_group(at, (variant){shape.layout, shape.unpacked, .joined = true}, tokens);
        else
            run_group(at, shape, tokens);
        SK_UNROLL
        for (int s = 0; s < streams; s++)
            advance_tile(&at[s], &shape, g);
    }
}

INLINE void unpack_strip(const tile *at, char *strip, const variant shape) {
    const sk_encoding *layout = &shape.layout;
    group_cursor cursors[TILE_VECTORS];
    memcpy(cursors, at->weights, sizeof cursors);
    for (size_t g = 0, groups = at->groups; g < groups; g++, strip += strip_group_bytes(layout))
        for (int v = 0; v < TILE_VECTORS; v++) {
            group_cursor cursor = cursors[v];
            SK_UNROLL
            for (field kind = SCALES; kind < FIELD_COUNT; kind++) {
                SK_UNROLL
                for (int i = 0; i < field_length(layout, kind); i++)
                    if (kind != ZERO_WEIGHTS || layout->has_bias)
                        store_words(strip + strip_offset(layout, kind, i, v),
                                    strip_field(cursor, layout, kind, i));
            }
            next_group(&cursors[v], layout, g);
        }
}

#endif
