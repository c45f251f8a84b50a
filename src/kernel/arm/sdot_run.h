/* A tile's run on sdot, which picks its four input bytes by lane: one load of a token's input
 * serves four slices. Part of vector/tile.h. */

#define strip_field unpack_field

INLINE words dot_lane(words sum, int8x16_t codes, int8x16_t input, int lane) {
    return (words)(lane == 0   ? vdotq_laneq_s32((ints)sum, codes, input, 0)
                   : lane == 1 ? vdotq_laneq_s32((ints)sum, codes, input, 1)
                   : lane == 2 ? vdotq_laneq_s32((ints)sum, codes, input, 2)
                               : vdotq_laneq_s32((ints)sum, codes, input, 3));
}

INLINE void sum_run(const tile *at, const variant *shape, const int tokens, int run,
                    tile_sums sums) {
    const int length = run_slices(&shape->layout);
    SK_UNROLL
    for (int i = 0; i < tokens * TILE_VECTORS; i++)
        sums[i / TILE_VECTORS][i % TILE_VECTORS] =
            splat_word(&at->input[i / TILE_VECTORS].starts[run]);
    SK_UNROLL
    for (int first = run * length; first < (run + 1) * length; first += 4) {
        int8x16_t input[TILE_TOKENS];
        SK_UNROLL
        for (int t = 0; t < tokens; t++)
            input[t] = vld1q_s8(at->input[t].codes + first * 4);
        SK_UNROLL
        for (int i = 0; i < TILE_VECTORS * 4; i++) {
            const int v = i / 4, lane = i % 4;
            int8x16_t codes =
                signed_codes(fetch(at, shape, CODES, first + lane, v), &shape->layout);
            SK_UNROLL
            for (int t = 0; t < tokens; t++)
                sums[t][v] = hold(dot_lane(sums[t][v], codes, input[t], lane));
        }
    }
}
