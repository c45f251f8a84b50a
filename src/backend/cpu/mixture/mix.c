/* The mixture's two operations. Every pick's output is kept until all are there, so the order in
 * which experts run changes no bit. */
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/mixture/internal.h"
#include "backend/streaming/expert_cache.h"
#include "base/buffer.h"
#include "kernel/scalar.h"

static saker_status route(sk_backend *backend, const sk_mixture *mixture, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    if (!cpu->mixer)
        cpu->mixer = calloc(1, sizeof *cpu->mixer);
    if (!cpu->mixer)
        return sk_fail_memory(error);
    SK_TRY(sk_mixer_plan(cpu, &mixture->routing, error));
    if (!mixture->cache)
        return SAKER_OK;
    const sk_mixer *mixer = cpu->mixer;
    sk_expert_request request = {mixture, mixer->needed, mixer->needed_count, mixer->counts,
                                 cpu->batch};
    sk_expert_cache_request(mixture->cache, &request);
    return SAKER_OK;
}

static void set_errand(sk_mixer *mixer, size_t place, const sk_mixture *mixture, int32_t expert) {
    sk_errand *errand = &mixer->errands[place];
    for (size_t i = 0; i < SK_EXPERT_MATRICES; i++)
        errand->matrices[i] = *mixture->experts[expert].matrices[i];
    errand->picks = mixer->grouped + mixer->starts[expert];
    errand->count = (size_t)mixer->counts[expert];
}

static saker_status run_resident(sk_cpu *cpu, const sk_mixture *mixture, saker_error *error) {
    sk_mixer *mixer = cpu->mixer;
    for (size_t done = 0, count; done < mixer->needed_count; done += count) {
        count = SK_MIN(mixture->wave_size, mixer->needed_count - done);
        for (size_t i = 0; i < count; i++)
            set_errand(mixer, i, mixture, mixer->needed[done + i]);
        SK_TRY(sk_mixer_run_wave(cpu, mixture, count, error));
    }
    return SAKER_OK;
}

static saker_status run_streamed(sk_cpu *cpu, const sk_mixture *mixture, saker_error *error) {
    for (;;) {
        const sk_held_expert *wave;
        size_t count;
        SK_TRY(sk_expert_cache_next_wave(mixture->cache, &wave, &count, error));
        if (!count)
            return SAKER_OK;
        for (size_t i = 0; i < count; i++) {
            set_errand(cpu->mixer, i, mixture, wave[i].expert);
            for (size_t matrix = 0; matrix < SK_EXPERT_MATRICES; matrix++)
                cpu->mixer->errands[i].matrices[matrix].data = wave[i].data[matrix];
        }
        SK_TRY(sk_mixer_run_wave(cpu, mixture, count, error));
    }
}

/* Not the kernels' `blend`, which may fuse the product with the sum. */
static void add_weighted(float *restrict sum, const float *restrict x, float weight, size_t size) {
    for (size_t i = 0; i < size; i += SK_LANES)
        for (size_t lane = 0; lane < SK_LANES; lane++)
            sum[i + lane] += weight * x[i + lane];
}

static void sum_row(const sk_cpu *cpu, const void *op, size_t row, float *sum) {
    const sk_mixture *mixture = op;
    const sk_mixer *mixer = cpu->mixer;
    const sk_cpu_rows *registers = cpu->registers;
    size_t size = SK_ROUND_UP(mixer->outputs.width, SK_LANES);
    size_t chosen = (size_t)mixture->routing.chosen;
    memset(sum, 0, size * sizeof *sum);
    for (size_t pick = row * chosen; pick < (row + 1) * chosen; pick++)
        add_weighted(sum, sk_cpu_row(&mixer->outputs, pick), mixer->picks[pick].weight, size);
    float gate = 1;
    if (mixture->gated_shared)
        gate = 1 / (1 + sk_exp(-*sk_cpu_row(&registers[SK_COMMON_GATE], row)));
    if (mixture->has_shared)
        add_weighted(sum, sk_cpu_row(&registers[SK_COMMON], row), gate, size);
    add_weighted(sk_cpu_row(&registers[SK_RESIDUAL], row), sum, 1, size);
}

static saker_status mix(sk_backend *backend, const sk_mixture *mixture, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    sk_mixer *mixer = cpu->mixer;
    size_t width = cpu->registers[SK_RESIDUAL].width;
    size_t most = SK_MIN(mixture->wave_size, mixer->needed_count);
    if (!SK_RESERVE(mixer->errands, mixer->errand_capacity, most))
        return sk_fail_memory(error);
    SK_TRY(sk_cpu_resize(&mixer->outputs, cpu->active_count * (size_t)mixture->routing.chosen,
                         width, error));
    SK_TRY((mixture->cache ? run_streamed : run_resident)(cpu, mixture, error));
    return sk_cpu_each_row(cpu, width, sum_row, mixture, error);
}

void sk_cpu_free_mixer(sk_mixer *mixer) {
    if (!mixer)
        return;
    sk_pages_free(&mixer->forms);
    sk_pages_free(&mixer->inner.memory);
    sk_pages_free(&mixer->outputs.memory);
    free(mixer->errands);
    free(mixer->grouped);
    free(mixer->picks);
    free(mixer);
}

const sk_mixture_ops sk_cpu_mixture_ops = {.route = route, .mix = mix};
