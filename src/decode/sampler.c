#include "decode/sampler.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/number.h"

/* Weights are integers, so that their sums are exact in any order. The likeliest token has
 * FULL_WEIGHT, and a token more than e^28 times less likely has none. */
#define FULL_WEIGHT 0x1p40
#define LEAST_EXPONENT (-28.0)

enum { DIGIT_BITS = 11, DIGIT_COUNT = 1 << DIGIT_BITS, TOP_DIGIT_SHIFT = 2 * DIGIT_BITS };

typedef struct candidate {
    uint64_t weight;
    uint32_t rank; /* lower for a higher logit */
    saker_token token;
} candidate;

struct sk_sampler {
    int32_t vocabulary, top_k;
    double temperature, top_p, min_p;
    uint64_t stream; /* the seed and the choice index, mixed */

    size_t count;
    candidate candidates[]; /* [count] of [vocabulary], by rising id; none if greedy */
};

saker_status sk_sampler_create(const saker_generate_options *options, int32_t vocabulary,
                               sk_sampler **sampler, saker_error *error) {
    *sampler = NULL;
    if (vocabulary < 1 || vocabulary > SK_SAMPLER_MAX_VOCABULARY)
        return sk_fail(error, SAKER_ERROR_LIMIT, "sampling needs a vocabulary of 1 to %d tokens",
                       SK_SAMPLER_MAX_VOCABULARY);
    size_t candidates = options->temperature > 0 ? (size_t)vocabulary : 0;
    *sampler = malloc(sizeof **sampler + candidates * sizeof(candidate));
    if (!*sampler)
        return sk_fail_memory(error);
    **sampler = (sk_sampler){
        .vocabulary = vocabulary,
        .top_k = options->top_k,
        .temperature = options->temperature,
        .top_p = options->top_p,
        .min_p = options->min_p,
        .stream = sk_mix(sk_mix(options->seed) ^ options->choice),
    };
    return SAKER_OK;
}

void sk_sampler_free(sk_sampler *sampler) {
    free(sampler);
}

saker_token sk_likeliest(const float *logits, int32_t vocabulary) {
    saker_token best = -1;
    float highest = -INFINITY;
    for (saker_token token = 0; token < vocabulary; token++)
        if (logits[token] > highest) {
            highest = logits[token];
            best = token;
        }
    return best;
}

/* Floats that are not negative have the order of their bits. */
static uint32_t rank_of(float distance) {
    uint32_t bits;
    memcpy(&bits, &distance, sizeof bits);
    return bits & INT32_MAX;
}

/* Lists the tokens that can have any weight, each with a weight of 1 for now. */
static void gather(sk_sampler *sampler, const float *logits, float highest) {
    double farthest = -LEAST_EXPONENT * sampler->temperature;
    size_t count = 0;
    for (saker_token token = 0; token < sampler->vocabulary; token++) {
        float distance = highest - logits[token];
        sampler->candidates[count] = (candidate){1, rank_of(distance), token};
        count += distance <= farthest;
    }
    sampler->count = count;
}

/* Finds the rank at which the weights, summed from the best token down, reach `*mass`, which is
 * from 1 to their total. Leaves in `*mass` the part that the tokens of that rank must supply.
 * A radix selection: three passes, whatever the logits. */
static uint32_t rank_at_mass(const sk_sampler *sampler, uint64_t *mass) {
    uint32_t prefix = 0;
    for (int shift = TOP_DIGIT_SHIFT; shift >= 0; shift -= DIGIT_BITS) {
        uint64_t masses[DIGIT_COUNT] = {0};
        for (size_t i = 0; i < sampler->count; i++) {
            uint32_t digits = sampler->candidates[i].rank >> shift;
            if (digits >> DIGIT_BITS == prefix)
                masses[digits % DIGIT_COUNT] += sampler->candidates[i].weight;
        }
        uint32_t digit = 0;
        while (digit < DIGIT_COUNT - 1 && masses[digit] < *mass)
            *mass -= masses[digit++];
        prefix = prefix << DIGIT_BITS | digit;
    }
    return prefix;
}

/* Keeps the best tokens that hold `mass`; of the last ones that tie, all or the lower ids. */
static void keep_mass(sk_sampler *sampler, uint64_t mass, bool all_ties) {
    uint32_t last_rank = rank_at_mass(sampler, &mass);
    size_t count = 0;
    for (size_t i = 0; i < sampler->count; i++) {
        candidate next = sampler->candidates[i];
        sampler->candidates[count] = next;
        count += next.rank < last_rank;
        if (next.rank == last_rank && (all_ties || mass > 0)) {
            mass -= SK_MIN(mass, next.weight);
            count++;
        }
    }
    sampler->count = count;
}

static void weigh(sk_sampler *sampler, const float *logits, float highest) {
    for (size_t i = 0; i < sampler->count; i++) {
        candidate *next = &sampler->candidates[i];
        float exponent = (float)((logits[next->token] - highest) / sampler->temperature);
        next->weight = (uint64_t)(int64_t)(expf(exponent) * FULL_WEIGHT);
    }
}

static uint64_t total_weight(const sk_sampler *sampler) {
    uint64_t total = 0;
    for (size_t i = 0; i < sampler->count; i++)
        total += sampler->candidates[i].weight;
    return total;
}

static void apply_top_p(sk_sampler *sampler) {
    uint64_t total = total_weight(sampler);
    uint64_t mass = (uint64_t)ceil(sampler->top_p * (double)total);
    keep_mass(sampler, SK_MIN(mass, total), false);
}

static void apply_min_p(sk_sampler *sampler) {
    uint64_t least = (uint64_t)ceil(sampler->min_p * FULL_WEIGHT);
    size_t count = 0;
    for (size_t i = 0; i < sampler->count; i++) {
        sampler->candidates[count] = sampler->candidates[i];
        count += sampler->candidates[i].weight >= least;
    }
    sampler->count = count;
}

static saker_token draw(const sk_sampler *sampler, uint64_t draw_number) {
    uint64_t random = sk_mix(sampler->stream ^ sk_mix(draw_number));
    uint64_t point = (uint64_t)((unsigned __int128)random * total_weight(sampler) >> 64);
    const candidate *chosen = sampler->candidates;
    for (; point >= chosen->weight; chosen++)
        point -= chosen->weight;
    return chosen->token;
}

saker_token sk_sampler_choose(sk_sampler *sampler, const float *logits, uint64_t draw_number) {
    saker_token best = sk_likeliest(logits, sampler->vocabulary);
    if (best < 0 || sampler->temperature == 0 || isinf(logits[best]))
        return best;

    float highest = logits[best];
    gather(sampler, logits, highest);
    if (sampler->top_k > 0 && (size_t)sampler->top_k < sampler->count)
        keep_mass(sampler, sampler->top_k, true);
    weigh(sampler, logits, highest);
    if (sampler->top_p > 0 && sampler->top_p < 1)
        apply_top_p(sampler);
    if (sampler->min_p > 0)
        apply_min_p(sampler);
    return draw(sampler, draw_number);
}
