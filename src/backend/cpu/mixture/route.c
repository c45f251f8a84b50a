/* Choosing each row's experts, and listing each expert's rows. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/mixture/internal.h"
#include "base/buffer.h"

/* A merit of minus infinity marks what cannot be chosen, so no true one may be that, or NaN. */
static float as_merit(float value) {
    return value >= -FLT_MAX ? value : -FLT_MAX;
}

static size_t find_best(const float *merits, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (merits[i] > merits[best])
            best = i;
    return best;
}

static float sum_best_two(const float *merits, size_t count) {
    float first = -INFINITY, second = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        second = SK_MAX(second, SK_MIN(first, merits[i]));
        first = SK_MAX(first, merits[i]);
    }
    return first + second;
}

static void bar_lesser_groups(const sk_routing *routing, float *merits, float *group_merits) {
    size_t groups = (size_t)routing->groups, size = (size_t)routing->experts / groups;
    for (size_t group = 0; group < groups; group++)
        group_merits[group] = as_merit(sum_best_two(merits + group * size, size));
    for (int32_t i = 0; i < routing->chosen_groups; i++)
        group_merits[find_best(group_merits, groups)] = -INFINITY;
    for (size_t i = 0; i < groups * size; i++)
        if (group_merits[i / size] != -INFINITY)
            merits[i] = -INFINITY;
}

/* Returns what the scores are still to be divided by. The logits are the merits, since exp would
 * round some of them together. */
static float score_by_softmax(const sk_kernels *kernels, const float *logits, size_t count,
                              float *scores, float *merits) {
    size_t padded = SK_ROUND_UP(count, SK_LANES);
    for (size_t i = 0; i < padded; i++) {
        merits[i] = i < count ? as_merit(logits[i]) : -INFINITY;
        scores[i] = merits[i];
    }
    float largest;
    return kernels->exponentiate(scores, padded, &largest);
}

static void score_by_sigmoid(const sk_kernels *kernels, const sk_routing *routing,
                             const float *logits, float *scores, float *merits) {
    size_t count = (size_t)routing->experts, padded = SK_ROUND_UP(count, SK_LANES);
    for (size_t i = 0; i < padded; i++)
        merits[i] = 1;
    kernels->sigmoid_gate(scores, logits, merits, padded);
    for (size_t i = 0; i < count; i++)
        merits[i] = as_merit(scores[i] + routing->biases[i]);
}

void sk_route_row(const sk_kernels *kernels, const sk_routing *routing, const float *logits,
                  float *room, sk_pick *picks) {
    size_t count = (size_t)routing->experts, stride = sk_cpu_stride(count);
    float *scores = room, *merits = room + stride, divisor = 1, sum = 0;
    if (routing->scoring == SK_SOFTMAX)
        divisor = score_by_softmax(kernels, logits, count, scores, merits);
    else
        score_by_sigmoid(kernels, routing, logits, scores, merits);
    if (routing->chosen_groups < routing->groups)
        bar_lesser_groups(routing, merits, room + 2 * stride);
    for (int32_t rank = 0; rank < routing->chosen; rank++) {
        size_t best = find_best(merits, count);
        merits[best] = -INFINITY;
        picks[rank] = (sk_pick){(int32_t)best, scores[best]};
        sum += scores[best];
    }
    if (routing->normalized)
        divisor = sum + 1e-20f;
    for (int32_t rank = 0; rank < routing->chosen; rank++)
        picks[rank].weight = picks[rank].weight / divisor * routing->scale;
}

static void route_active_row(const sk_cpu *cpu, const void *op, size_t row, float *room) {
    const sk_routing *routing = op;
    sk_route_row(cpu->options.kernels, routing, sk_cpu_row(&cpu->registers[SK_AFFINITIES], row),
                 room, cpu->mixer->picks + row * (size_t)routing->chosen);
}

static void group_picks(sk_mixer *mixer, size_t experts, size_t pick_count) {
    memset(mixer->counts, 0, experts * sizeof *mixer->counts);
    mixer->needed_count = 0;
    for (size_t i = 0; i < pick_count; i++)
        if (mixer->counts[mixer->picks[i].expert]++ == 0)
            mixer->needed[mixer->needed_count++] = mixer->picks[i].expert;
    int32_t end = 0;
    for (size_t i = 0; i < experts; i++)
        mixer->starts[i] = end += mixer->counts[i];
    for (size_t i = pick_count; i--;) /* which moves each start back from its run's end */
        mixer->grouped[--mixer->starts[mixer->picks[i].expert]] = (int32_t)i;
}

saker_status sk_mixer_plan(sk_cpu *cpu, const sk_routing *routing, saker_error *error) {
    sk_mixer *mixer = cpu->mixer;
    size_t experts = (size_t)routing->experts, picks = cpu->active_count * (size_t)routing->chosen;
    if (!SK_RESERVE(mixer->picks, mixer->pick_capacity, picks) ||
        !SK_RESERVE(mixer->grouped, mixer->grouped_capacity, picks))
        return sk_fail_memory(error);
    SK_TRY(sk_cpu_each_row(cpu, 3 * sk_cpu_stride(experts), route_active_row, routing, error));
    group_picks(mixer, experts, picks);
    return SAKER_OK;
}
