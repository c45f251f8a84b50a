/* The recurrence of Gated DeltaNet, and the convolution before it. A strip of the state stays in
 * the cache for all tokens, and one sweep over it both applies a token and reads for the next. */
#ifndef SK_KERNEL_VECTOR_DELTA_RULE_H
#define SK_KERNEL_VECTOR_DELTA_RULE_H

#include "kernel/vector/elementwise.h"

static void convolve(float *out, const float *const *inputs, const float *weights, size_t taps,
                     size_t first, size_t size, size_t stride) {
    for (size_t i = 0; i < size; i += SK_LANES) {
        floats sums[LANE_VECTORS] = {0};
        for (size_t tap = 0; tap < taps; tap++) {
            const float *x = inputs[tap] + first + i, *factors = weights + tap * stride + first + i;
            SK_UNROLL
            for (int v = 0; v < LANE_VECTORS; v++)
                sums[v] = fused(load(x + v * LANES), load(factors + v * LANES), sums[v]);
        }
        SK_UNROLL
        for (int v = 0; v < LANE_VECTORS; v++)
            store(out + i + v * LANES, sums[v] / (1 + exponential(-sums[v])));
    }
}

typedef struct strip_sweep {
    const float *from; /* [key size][SK_LANES] */
    float *to;
    size_t key_size, column;
    floats correction[LANE_VECTORS]; /* of the token that was read last */
    /* The next strip is fetched evenly over this one's sweeps, so that they hide its loads. */
    const char *upcoming;
    size_t upcoming_step;
} strip_sweep;

enum { READS_NOTHING, READS_KEY, READS_KEY_AND_QUERY };

/* Sums of even and of odd rows. */
typedef floats row_sums[2][LANE_VECTORS];

INLINE void correct(strip_sweep *strip, const sk_delta_token *token, row_sums recalled,
                    row_sums answer, const int reads) {
    SK_UNROLL
    for (int v = 0; v < LANE_VECTORS; v++) {
        size_t column = strip->column + (size_t)v * LANES;
        floats missing = fused(splat(-token->decay), recalled[0][v] + recalled[1][v],
                               load(token->value + column));
        strip->correction[v] = missing * token->strength;
        if (reads == READS_KEY_AND_QUERY)
            store(token->out + column, fused(splat(token->overlap), strip->correction[v],
                                             (answer[0][v] + answer[1][v]) * token->decay));
    }
}

/* Applies the token before `token`, if `applies`, and reads the result for `token`. */
INLINE void sweep(strip_sweep *strip, const sk_delta_token *token, const bool applies,
                  const int reads) {
    const float *from = strip->from, *applied_key = applies ? token[-1].key : NULL;
    const float *key = reads ? token->key : NULL, *query = reads ? token->query : NULL;
    const floats decay = splat(applies ? token[-1].decay : 1);
    float *to = strip->to;
    row_sums recalled = {0}, answer = {0};
    _Pragma("GCC unroll 2") for (size_t pair = 0; pair < strip->key_size; pair += 2) {
        __builtin_prefetch(strip->upcoming += strip->upcoming_step, 0, 2);
        SK_UNROLL
        for (size_t odd = 0; odd < 2; odd++) {
            size_t row = pair + odd;
            floats state[LANE_VECTORS];
            SK_UNROLL
            for (size_t v = 0; v < LANE_VECTORS; v++) {
                state[v] = load(from + row * SK_LANES + v * LANES);
                if (applies)
                    state[v] =
                        fused(splat(applied_key[row]), strip->correction[v], state[v] * decay);
                if (reads >= READS_KEY)
                    recalled[odd][v] = fused(splat(key[row]), state[v], recalled[odd][v]);
                if (reads == READS_KEY_AND_QUERY)
                    answer[odd][v] = fused(splat(query[row]), state[v], answer[odd][v]);
            }
            SK_UNROLL
            for (size_t v = 0; applies && v < LANE_VECTORS; v++)
                store(to + row * SK_LANES + v * LANES, state[v]);
        }
    }
    if (applies)
        strip->from = to;
    if (reads)
        correct(strip, token, recalled, answer, reads);
}

INLINE void read_for(strip_sweep *strip, const sk_delta_token *token, const bool applies) {
    if (token->query)
        sweep(strip, token, applies, READS_KEY_AND_QUERY);
    else
        sweep(strip, token, applies, READS_KEY);
}

static void delta_rule(const sk_delta_rule *rule) {
    _Alignas(64) float room[SK_MAX_DELTA_SIZE * SK_LANES];
    const sk_delta_token *tokens = rule->tokens;
    const size_t count = rule->count, sweeps = count + (rule->to != NULL);
    for (size_t column = 0; column < rule->value_size; column += SK_LANES) {
        size_t start = column * rule->key_size;
        strip_sweep strip = {rule->from + start, room, rule->key_size, .column = column};
        strip.upcoming = (const char *)(strip.from + rule->key_size * SK_LANES);
        strip.upcoming_step = SK_CEIL_DIV(2 * sizeof(float[SK_LANES]), SK_MAX(sweeps, 2));
        read_for(&strip, tokens, false);
        for (size_t t = 1; t < count; t++)
            read_for(&strip, tokens + t, true);
        if (rule->to) {
            strip.to = rule->to + start;
            sweep(&strip, tokens + count, true, READS_NOTHING);
        }
    }
}

#endif
