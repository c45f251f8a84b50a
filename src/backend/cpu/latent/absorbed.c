/* The absorbed form: a query goes through the transpose of its head's key matrix, attends to the
 * entries as they are, and its result goes through the value matrix. All heads read the same
 * entries, so a row's work is two matrix products for each span of the positions that it sees. */
#include <math.h>
#include <string.h>

#include "backend/cpu/latent/internal.h"

enum {
    ROUND_ROWS = SK_SPAN, /* rows that go through the three stages together */
    MAX_TASK_HEADS = 64,
};

typedef struct round_job {
    const sk_cpu *cpu;
    const sk_latent_attention *op;
    size_t first_row, rows; /* active ones */
    size_t task_heads;
    size_t stride; /* of a vector as long as an entry */
} round_job;

/* A head's query in the latents' space, and later its result there. */
static float *latent_vector(const round_job *job, size_t row, size_t head) {
    return (float *)job->cpu->latent.work.data + (head * job->rows + row) * job->stride;
}

static void absorb_head(void *context, size_t head, int thread) {
    const round_job *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_latent_attention *op = job->op;
    sk_vectors queries = {sk_latent_query(cpu, op, job->first_row, head), job->rows,
                          cpu->registers[op->queries].stride};
    sk_expand(cpu->options.kernels, &op->keys, op->latent_size, head, SK_TO_LATENTS, queries,
              latent_vector(job, 0, head), job->stride, sk_cpu_scratch(cpu, thread));
}

/* Some heads of one row. */
typedef struct heads {
    sk_vectors queries;
    float *results; /* [count][stride], not yet divided by the softmax's sum */
    float *scores;  /* [count][SK_SPAN_STRIDE] */
    float *entries; /* [SK_SPAN][the pool's padded size] */
    sk_softmax softmaxes[MAX_TASK_HEADS];
} heads;

static void attend_span(const round_job *job, heads *at, int32_t count) {
    const sk_kernels *kernels = job->cpu->options.kernels;
    sk_vectors entries = {at->entries, (size_t)count, job->op->entries.pool->padded_size};
    size_t size = SK_ROUND_UP(job->op->latent_size, SK_LANES);
    sk_score_span(kernels, at->queries, entries, at->scores);
    for (size_t i = 0; i < at->queries.count; i++) {
        float *scores = at->scores + i * SK_SPAN_STRIDE;
        for (int32_t unseen = count; unseen < SK_SPAN; unseen++)
            scores[unseen] = -INFINITY;
        sk_weigh_span(kernels, &at->softmaxes[i], scores, at->results + i * job->stride, size);
    }
    sk_sum_span(kernels, at->scores, entries, size,
                (sk_vectors){at->results, at->queries.count, job->stride});
}

static void attend_heads(void *context, size_t task, int thread) {
    const round_job *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_latent_attention *op = job->op;
    size_t row = job->rows - 1 - task % job->rows; /* the longest first */
    size_t active = job->first_row + row, first = task / job->rows * job->task_heads;
    size_t count = SK_MIN(job->task_heads, op->heads - first);
    heads at = {.queries = {sk_cpu_scratch(cpu, thread), count, job->stride}};
    at.results = at.queries.values + count * job->stride;
    at.scores = at.results + count * job->stride;
    at.entries = at.scores + count * SK_SPAN_STRIDE;
    memset(at.results, 0, count * job->stride * sizeof(float));
    for (size_t i = 0; i < count; i++)
        at.softmaxes[i].max = -INFINITY;

    sk_view view = sk_find_view(cpu, cpu->active[active], op->sparse);
    for (size_t part = 0; part < SK_VIEW_PARTS; part++) {
        if (!view.parts[part].count)
            continue;
        for (size_t i = 0; i < count; i++)
            sk_place_query(cpu, op, active, first + i, part, latent_vector(job, row, first + i),
                           op->latent_size, at.queries.values + i * job->stride);
        for (int32_t done = 0; done < view.parts[part].count; done += SK_SPAN) {
            sk_positions span = sk_span_at(&view.parts[part], done);
            sk_read_entries(cpu, &op->entries, cpu->active[active], &span, at.entries);
            attend_span(job, &at, span.count);
        }
    }
    for (size_t i = 0; i < count; i++) {
        float *result = at.results + i * job->stride;
        cpu->options.kernels->blend(result, 1 / at.softmaxes[i].sum, result, 0,
                                    SK_ROUND_UP(op->latent_size, SK_LANES));
        memcpy(latent_vector(job, row, first + i), result, op->latent_size * sizeof *result);
    }
}

static void expand_head(void *context, size_t head, int thread) {
    const round_job *job = context;
    const sk_latent_attention *op = job->op;
    size_t stride = sk_vector_stride(op->values.size);
    float *room = sk_cpu_scratch(job->cpu, thread), *values = room + sk_expansion_room(op);
    sk_vectors results = {latent_vector(job, 0, head), job->rows, job->stride};
    sk_expand(job->cpu->options.kernels, &op->values, op->latent_size, head, SK_FROM_LATENTS,
              results, values, stride, room);
    for (size_t row = 0; row < job->rows; row++)
        memcpy(sk_latent_result(job->cpu, op, job->first_row + row, head), values + row * stride,
               op->values.size * sizeof *values);
}

static saker_status reserve(sk_cpu *cpu, const round_job *job, saker_error *error) {
    const sk_latent_attention *op = job->op;
    size_t attending = MAX_TASK_HEADS * (2 * job->stride + SK_SPAN_STRIDE) + SK_SPAN * job->stride;
    size_t expanding = sk_expansion_room(op) + ROUND_ROWS * sk_vector_stride(op->values.size);
    size_t vectors = op->heads * SK_MIN(cpu->active_count, (size_t)ROUND_ROWS);
    if (!sk_pages_reserve(&cpu->latent.work, vectors * job->stride * sizeof(float)))
        return sk_fail_memory(error);
    return sk_cpu_reserve_scratch(cpu, SK_MAX(attending, expanding) * sizeof(float), error);
}

saker_status sk_attend_absorbed(sk_cpu *cpu, const sk_latent_attention *op, saker_error *error) {
    round_job job = {cpu, op, .stride = sk_cpu_stride(op->entries.pool->padded_size)};
    SK_TRY(reserve(cpu, &job, error));
    for (; job.first_row < cpu->active_count; job.first_row += job.rows) {
        job.rows = SK_MIN(cpu->active_count - job.first_row, (size_t)ROUND_ROWS);
        /* A row's heads share each span, unless that would leave threads idle. */
        size_t splits = SK_CEIL_DIV((size_t)cpu->backend.threads, job.rows);
        job.task_heads = SK_MIN(SK_CEIL_DIV(op->heads, splits), (size_t)MAX_TASK_HEADS);
        sk_pool_run(cpu->options.pool, op->heads, absorb_head, &job);
        sk_pool_run(cpu->options.pool, job.rows * SK_CEIL_DIV(op->heads, job.task_heads),
                    attend_heads, &job);
        sk_pool_run(cpu->options.pool, op->heads, expand_head, &job);
    }
    return SAKER_OK;
}
