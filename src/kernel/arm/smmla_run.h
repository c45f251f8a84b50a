/* A tile's run on smmla, which multiplies 8 columns of two tokens by 8 columns of two rows into a
 * square of sums. It reads only strips, and takes whole tiles of tokens. Part of vector/tile.h. */

/* In a strip, two slices of a vector's rows become the 8 columns of its first two rows, and then
 * those of its last two. */
INLINE words strip_field(group_cursor cursor, const sk_encoding *layout, field kind, int index) {
    if (kind != CODES)
        return unpack_field(cursor, layout, kind, index);
    return (words)signed_codes(interleave(unpack_field(cursor, layout, CODES, index & ~1),
                                          unpack_field(cursor, layout, CODES, index | 1),
                                          index % 2),
                               layout);
}

INLINE void sum_run(const tile *at, const variant *shape, const int tokens, int run,
                    tile_sums sums) {
    enum { SQUARES = 2 * TILE_VECTORS };
    const int length = run_slices(&shape->layout);
    ints squares[TILE_TOKENS / 2][SQUARES];
    SK_UNROLL
    for (int t = 0; t < tokens; t += 2) {
        words starts = join_halves(splat_word(&at->input[t].starts[run]),
                                   splat_word(&at->input[t + 1].starts[run]), false);
        SK_UNROLL
        for (int i = 0; i < SQUARES; i++)
            squares[t / 2][i] = (ints)starts;
    }
    SK_UNROLL
    for (int step = run * length; step < (run + 1) * length; step += 2) {
        int8x16_t input[TILE_TOKENS / 2];
        SK_UNROLL
        for (int t = 0; t < tokens; t += 2)
            input[t / 2] = (int8x16_t)join_halves(
                load_words(at->input[t].codes + step / 4 * 16),
                load_words(at->input[t + 1].codes + step / 4 * 16), step % 4);
        SK_UNROLL
        for (int i = 0; i < SQUARES; i++) {
            int8x16_t codes = (int8x16_t)fetch(at, shape, CODES, step + i % 2, i / 2);
            SK_UNROLL
            for (int pair = 0; pair < tokens / 2; pair++)
                squares[pair][i] =
                    (ints)hold((words)vmmlaq_s32(squares[pair][i], input[pair], codes));
        }
    }
    SK_UNROLL
    for (int t = 0; t < tokens; t++) {
        SK_UNROLL
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[t][v] =
                join_halves((words)squares[t / 2][2 * v], (words)squares[t / 2][2 * v + 1], t % 2);
    }
}
