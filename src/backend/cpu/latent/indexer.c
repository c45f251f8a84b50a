/* Choosing the positions that a row attends to. A row that sees no more than the budget keeps them
 * all, and nothing is scored for it. */
#include <string.h>

#include "backend/cpu/latent/internal.h"
#include "kernel/scalar.h"

enum { TASK_POSITIONS = 16 * SK_SPAN, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static sk_view whole_view(const sk_batch_row *row) {
    int32_t start = sk_window_start(row->timeline, row->position);
    return (sk_view){{[SK_SINKS] = {.count = start ? row->timeline->sinks : 0},
                      [SK_WINDOW] = {.first = start, .count = row->position + 1 - start}}};
}

static int32_t count_seen(const sk_batch_row *row) {
    sk_view view = whole_view(row);
    return view.parts[SK_SINKS].count + view.parts[SK_WINDOW].count;
}

static int32_t *chosen_positions(const sk_cpu *cpu, size_t row) {
    return (int32_t *)cpu->latent.chosen.data + row * (size_t)cpu->latent.budget;
}

sk_view sk_find_view(const sk_cpu *cpu, size_t row, bool sparse) {
    sk_view view = whole_view(&cpu->batch->rows[row]);
    int32_t budget = cpu->latent.budget, sinks = 0;
    if (!sparse || count_seen(&cpu->batch->rows[row]) <= budget)
        return view;
    const int32_t *chosen = chosen_positions(cpu, row);
    while (sinks < budget && chosen[sinks] < view.parts[SK_SINKS].count)
        sinks++;
    return (sk_view){{[SK_SINKS] = {chosen, .count = sinks},
                      [SK_WINDOW] = {chosen + sinks, .count = budget - sinks}}};
}

/* As many active rows as there are threads are scored together, and then each takes its pick. */
typedef struct choice_job {
    const sk_cpu *cpu;
    const sk_indexer *op;
    size_t first_row, rows;
    size_t most_seen;
} choice_job;

/* [the positions of the row's view], as integers in the order of the scores. */
static uint32_t *ranks_of(const choice_job *job, size_t row) {
    return (uint32_t *)job->cpu->latent.work.data + row * job->most_seen;
}

static uint32_t rank_of(float score) {
    uint32_t bits = sk_float_bits(sk_finite(score) + 0.0f); /* the sum makes -0 equal 0 */
    return bits >> 31 ? ~bits : bits | 1u << 31;
}

/* The heads' positive scores [heads][SK_SPAN_STRIDE], weighted and summed. */
static void rank_span(const float *scores, const float *weights, size_t heads, int32_t count,
                      uint32_t *ranks) {
    float sums[SK_SPAN] = {0};
    for (size_t head = 0; head < heads; head++, scores += SK_SPAN_STRIDE)
        for (size_t i = 0; i < SK_SPAN; i++) /* twice the positive part, without a branch */
            sums[i] += weights[head] * (scores[i] + fabsf(scores[i]));
    for (int32_t i = 0; i < count; i++)
        ranks[i] = rank_of(sums[i]);
}

static size_t scratch_floats(const sk_indexer *op) {
    size_t stride = sk_vector_stride(op->keys.pool->padded_size);
    return op->heads * (stride + SK_SPAN_STRIDE) + SK_SPAN * stride;
}

/* Positive factors that all positions share change no order, and are left out. */
static void rank_run(const choice_job *job, size_t active, size_t part, const sk_positions *run,
                     uint32_t *ranks, float *scratch) {
    const sk_cpu *cpu = job->cpu;
    const sk_indexer *op = job->op;
    size_t row = cpu->active[active], size = op->keys.pool->shape.head_size;
    sk_vectors queries = {scratch, op->heads, sk_vector_stride(op->keys.pool->padded_size)};
    float *scores = scratch + op->heads * queries.stride;
    float *keys = scores + op->heads * SK_SPAN_STRIDE;
    memset(scratch, 0, (size_t)(keys - scratch) * sizeof *scratch);
    for (size_t head = 0; head < op->heads; head++) {
        float *query = queries.values + head * queries.stride;
        memcpy(query, sk_cpu_row(&cpu->registers[SK_INDEX_QUERIES], active) + head * size,
               size * sizeof *query);
        sk_cpu_turn(cpu, row, part == SK_SINKS, query);
    }
    for (int32_t done = 0; done < run->count; done += SK_SPAN) {
        sk_positions span = sk_span_at(run, done);
        sk_read_entries(cpu, &op->keys, row, &span, keys);
        sk_score_span(cpu->options.kernels, queries,
                      (sk_vectors){keys, (size_t)span.count, op->keys.pool->padded_size}, scores);
        rank_span(scores, sk_cpu_row(&cpu->registers[SK_INDEX_WEIGHTS], row), op->heads, span.count,
                  ranks + done);
    }
}

static void rank_positions(void *context, size_t task, int thread) {
    const choice_job *job = context;
    size_t index = task % job->rows, active = job->first_row + index;
    const sk_batch_row *row = sk_cpu_active_row(job->cpu, active);
    if (count_seen(row) <= job->op->budget)
        return;
    sk_view view = whole_view(row);
    int32_t first = (int32_t)(task / job->rows) * TASK_POSITIONS, before = 0;
    for (size_t part = 0; part < SK_VIEW_PARTS; before += view.parts[part++].count) {
        int32_t start = SK_MAX(first, before);
        int32_t end = SK_MIN(first + TASK_POSITIONS, before + view.parts[part].count);
        sk_positions run = {.first = view.parts[part].first + start - before, .count = end - start};
        if (run.count > 0)
            rank_run(job, active, part, &run, ranks_of(job, index) + start,
                     sk_cpu_scratch(job->cpu, thread));
    }
}

/* The lowest of the `*wanted` highest ranks, found a digit at a time. Leaves in `*wanted` how many
 * of those equal it. */
static uint32_t find_threshold(const uint32_t *ranks, int32_t count, int32_t *wanted) {
    uint32_t threshold = 0, known = 0;
    for (int shift = 32 - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        int32_t counts[DIGITS] = {0};
        for (int32_t i = 0; i < count; i++)
            if ((ranks[i] & known) == threshold)
                counts[ranks[i] >> shift & (DIGITS - 1)]++;
        uint32_t digit = DIGITS - 1;
        for (; digit && counts[digit] < *wanted; digit--)
            *wanted -= counts[digit];
        threshold |= digit << shift;
        known |= (DIGITS - 1u) << shift;
    }
    return threshold;
}

static void pick_positions(void *context, size_t index, int thread) {
    (void)thread;
    const choice_job *job = context;
    const sk_batch_row *row = sk_cpu_active_row(job->cpu, job->first_row + index);
    int32_t count = count_seen(row), equals = job->op->budget;
    if (count <= job->op->budget)
        return;
    const uint32_t *ranks = ranks_of(job, index);
    uint32_t threshold = find_threshold(ranks, count, &equals);
    sk_view view = whole_view(row);
    int32_t *chosen = chosen_positions(job->cpu, job->cpu->active[job->first_row + index]);
    for (const sk_positions *part = view.parts; part < view.parts + SK_VIEW_PARTS; part++)
        for (int32_t i = 0; i < part->count; i++, ranks++)
            if (*ranks > threshold || (*ranks == threshold && equals-- > 0))
                *chosen++ = part->first + i;
}

saker_status sk_cpu_choose(sk_backend *backend, const sk_indexer *indexer, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    choice_job job = {cpu, .op = indexer};
    size_t threads = (size_t)backend->threads, budget = (size_t)indexer->budget;
    cpu->latent.budget = indexer->budget;
    for (size_t i = 0; i < cpu->active_count; i++)
        job.most_seen = SK_MAX(job.most_seen, (size_t)count_seen(sk_cpu_active_row(cpu, i)));
    if (job.most_seen <= budget)
        return SAKER_OK;
    size_t ranks = SK_MIN(threads, cpu->active_count) * job.most_seen;
    if (!sk_pages_reserve(&cpu->latent.chosen, cpu->batch->count * budget * sizeof(int32_t)) ||
        !sk_pages_reserve(&cpu->latent.work, ranks * sizeof(uint32_t)))
        return sk_fail_memory(error);
    SK_TRY(sk_cpu_reserve_scratch(cpu, scratch_floats(indexer) * sizeof(float), error));
    SK_TRY(sk_cpu_prepare_turns(cpu, indexer->rope, error));
    for (; job.first_row < cpu->active_count; job.first_row += job.rows) {
        job.rows = SK_MIN(cpu->active_count - job.first_row, threads);
        sk_pool_run(cpu->options.pool, job.rows * SK_CEIL_DIV(job.most_seen, TASK_POSITIONS),
                    rank_positions, &job);
        sk_pool_run(cpu->options.pool, job.rows, pick_positions, &job);
    }
    return SAKER_OK;
}
