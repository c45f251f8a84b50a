/* Rotary position embedding. A row of `turns` is [2][cosines, sines][pairs]: for the row's own
 * position, and for the window's last one, from which a row past the window scores the sinks. */
#include "backend/angles.h"
#include "backend/cpu/internal.h"

static void fill_row(void *context, size_t index, int thread) {
    (void)thread;
    const sk_cpu *cpu = context;
    const sk_batch_row *row = &cpu->batch->rows[index];
    const sk_rope *rope = cpu->turned_rope;
    float *turns = sk_cpu_row(&cpu->turns, index);
    sk_fill_turns(rope, row->position, turns);
    if (sk_window_start(row->timeline, row->position))
        sk_fill_turns(rope, row->timeline->window - 1, turns + 2 * rope->pairs);
}

saker_status sk_cpu_prepare_turns(sk_cpu *cpu, const sk_rope *rope, saker_error *error) {
    if (cpu->turned_rope == rope)
        return SAKER_OK;
    SK_TRY(sk_cpu_resize(&cpu->turns, cpu->batch->count, 4 * rope->pairs, error));
    cpu->turned_rope = rope;
    sk_pool_run(cpu->options.pool, cpu->batch->count, fill_row, cpu);
    return SAKER_OK;
}

static inline void turn_pairs(float *first, float *second, size_t step, const float *cosines,
                              const float *sines, size_t pairs) {
    for (size_t i = 0; i < pairs; i++) {
        float x = first[i * step], y = second[i * step];
        first[i * step] = x * cosines[i] - y * sines[i];
        second[i * step] = y * cosines[i] + x * sines[i];
    }
}

void sk_cpu_turn(const sk_cpu *cpu, size_t row, bool for_sinks, float *head) {
    size_t pairs = cpu->turned_rope->pairs;
    const float *cosines = sk_cpu_row(&cpu->turns, row) + (for_sinks ? 2 * pairs : 0);
    const float *sines = cosines + pairs;
    if (cpu->turned_rope->adjacent_pairs)
        turn_pairs(head, head + 1, 2, cosines, sines, pairs);
    else
        turn_pairs(head, head + pairs, 1, cosines, sines, pairs);
}
