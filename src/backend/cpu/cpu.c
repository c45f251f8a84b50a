/* The back end's life, and the operations that only move rows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/internal.h"
#include "backend/cpu/kv_pool.h"
#include "backend/rows.h"
#include "base/buffer.h"

saker_status sk_cpu_resize(sk_cpu_rows *rows, size_t count, size_t width, saker_error *error) {
    rows->width = width;
    rows->stride = sk_cpu_stride(width);
    if (!sk_pages_reserve(&rows->memory, count * rows->stride * sizeof(float)))
        return sk_fail_memory(error);
    return SAKER_OK;
}

saker_status sk_cpu_reserve_scratch(sk_cpu *cpu, size_t bytes_a_thread, saker_error *error) {
    /* A thread keeps its place, or it would have to fetch the lines that another last wrote. */
    cpu->scratch_stride = SK_MAX(cpu->scratch_stride, SK_ROUND_UP(bytes_a_thread, 4096));
    if (!sk_pages_reserve(&cpu->scratch, cpu->scratch_stride * (size_t)cpu->backend.threads))
        return sk_fail_memory(error);
    return SAKER_OK;
}

const float *sk_cpu_normalize(const sk_kernels *kernels, const sk_norm *norm, const float *x,
                              size_t size, float *room) {
    size_t padded = SK_ROUND_UP(size, SK_MAX_GROUP);
    if (padded != size) {
        memset(room + size, 0, (padded - size) * sizeof *room);
        x = memcpy(room, x, size * sizeof *room);
    }
    if (!norm->gains)
        return x;
    float mean_square = kernels->sum_squares(x, padded) / (float)size;
    kernels->multiply(room, x, 1 / sqrtf(mean_square + norm->epsilon), norm->gains, padded);
    return room;
}

typedef struct row_job {
    const sk_cpu *cpu;
    sk_cpu_row_task *task;
    const void *op;
} row_job;

static void run_row_task(void *context, size_t row, int thread) {
    const row_job *job = context;
    job->task(job->cpu, job->op, row, sk_cpu_scratch(job->cpu, thread));
}

saker_status sk_cpu_each_row(sk_cpu *cpu, size_t width, sk_cpu_row_task *task, const void *op,
                             saker_error *error) {
    SK_TRY(sk_cpu_reserve_scratch(cpu, sk_cpu_stride(width) * sizeof(float), error));
    sk_pool_run(cpu->options.pool, cpu->active_count, run_row_task, &(row_job){cpu, task, op});
    return SAKER_OK;
}

typedef struct embedding_job {
    sk_cpu *cpu;
    const sk_matrix *table;
    float scale;
} embedding_job;

static void embed_row(void *context, size_t row, int thread) {
    (void)thread;
    const embedding_job *job = context;
    float *out = sk_cpu_row(&job->cpu->registers[SK_RESIDUAL], row);
    sk_matrix_row(job->table, (size_t)job->cpu->batch->rows[row].request.token, out);
    for (size_t i = 0; job->scale != 1 && i < job->table->columns; i++)
        out[i] *= job->scale;
}

static saker_status take_batch(sk_cpu *cpu, const sk_batch *batch, size_t width,
                               saker_error *error) {
    if (!SK_RESERVE(cpu->active, cpu->active_capacity, batch->count))
        return sk_fail_memory(error);
    cpu->batch = batch;
    cpu->turned_rope = NULL;
    cpu->active_count = batch->count;
    for (size_t i = 0; i < batch->count; i++)
        cpu->active[i] = i;
    return sk_cpu_resize(&cpu->registers[SK_RESIDUAL], batch->count, width, error);
}

static saker_status embed(sk_backend *backend, const sk_batch *batch, const sk_matrix *table,
                          float scale, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    SK_TRY(take_batch(cpu, batch, table->columns, error));
    sk_pool_run(cpu->options.pool, batch->count, embed_row, &(embedding_job){cpu, table, scale});
    return SAKER_OK;
}

static void suspend(sk_backend *backend, const sk_batch *batch) {
    const sk_cpu_rows *residual = &((sk_cpu *)backend)->registers[SK_RESIDUAL];
    for (size_t i = 0; i < batch->count; i++)
        memcpy(batch->rows[i].carried, sk_cpu_row(residual, i), residual->width * sizeof(float));
}

static saker_status resume(sk_backend *backend, const sk_batch *batch, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    const sk_cpu_rows *residual = &cpu->registers[SK_RESIDUAL];
    SK_TRY(take_batch(cpu, batch, residual->width, error));
    for (size_t i = 0; i < batch->count; i++)
        memcpy(sk_cpu_row(residual, i), batch->rows[i].carried, residual->width * sizeof(float));
    return SAKER_OK;
}

static void join_row(const sk_cpu *cpu, const void *op, size_t row, float *room) {
    const sk_norm *norms = op;
    const sk_cpu_rows *residual = &cpu->registers[SK_RESIDUAL];
    const float *halves[] = {sk_cpu_row(residual, row), sk_cpu_active_row(cpu, row)->input_state};
    size_t width = residual->width;
    float *out = sk_cpu_row(&cpu->registers[SK_INNER], row);
    memset(out + width, 0, width * sizeof *out);
    for (size_t i = 0; i < SK_COUNT(halves) && halves[i]; i++)
        memcpy(out + i * width,
               sk_cpu_normalize(cpu->options.kernels, &norms[i], halves[i], width, room),
               width * sizeof(float));
}

static saker_status join(sk_backend *backend, const sk_norm norms[2], saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    size_t width = cpu->registers[SK_RESIDUAL].width;
    SK_TRY(sk_cpu_resize(&cpu->registers[SK_INNER], cpu->active_count, 2 * width, error));
    return sk_cpu_each_row(cpu, width, join_row, norms, error);
}

static void move_row(sk_cpu_rows *rows, size_t to, size_t from) {
    if (rows && to != from)
        memcpy(sk_cpu_row(rows, to), sk_cpu_row(rows, from), rows->width * sizeof(float));
}

void sk_cpu_filter(sk_cpu *cpu, bool (*keep)(const sk_batch_row *row, int32_t layer), int32_t layer,
                   sk_cpu_rows *also) {
    size_t kept = 0;
    for (size_t i = 0; i < cpu->active_count; i++)
        if (keep(sk_cpu_active_row(cpu, i), layer)) {
            move_row(&cpu->registers[SK_RESIDUAL], kept, i);
            move_row(also, kept, i);
            cpu->active[kept++] = cpu->active[i];
        }
    cpu->active_count = kept;
}

static void narrow(sk_backend *backend, int32_t layer) {
    sk_cpu *cpu = (sk_cpu *)backend;
    sk_cpu_filter(cpu, sk_row_wants_more, layer, &cpu->registers[SK_QUERIES]);
}

static void read_hidden(sk_backend *backend, int32_t layer) {
    sk_cpu *cpu = (sk_cpu *)backend;
    const sk_cpu_rows *residual = &cpu->registers[SK_RESIDUAL];
    for (size_t i = 0; i < cpu->active_count; i++) {
        const saker_row *row = &sk_cpu_active_row(cpu, i)->request;
        for (size_t place = 0; place < sk_hidden_count(row); place++)
            if (sk_hidden_layer(row, place) == layer)
                memcpy(row->hidden + place * residual->width, sk_cpu_row(residual, i),
                       residual->width * sizeof(float));
    }
}

static void destroy(sk_backend *backend) {
    sk_cpu *cpu = (sk_cpu *)backend;
    for (size_t i = 0; i < SK_REGISTER_COUNT; i++)
        sk_pages_free(&cpu->registers[i].memory);
    for (size_t i = 0; i < SK_MAX_PARTS; i++)
        sk_pages_free(&cpu->inputs[i]);
    sk_pages_free(&cpu->addend.memory);
    sk_pages_free(&cpu->lowered.memory);
    sk_pages_free(&cpu->scratch);
    sk_pages_free(&cpu->turns.memory);
    sk_cpu_free_mixer(cpu->mixer);
    sk_pages_free(&cpu->latent.work);
    sk_pages_free(&cpu->latent.chosen);
    free(cpu->block_starts);
    free(cpu->active);
    free(cpu);
}

static const sk_backend_ops cpu_ops = {
    .destroy = destroy,
    .pool_create = sk_kv_pool_create,
    .pool_destroy = sk_kv_pool_destroy,
    .page_bytes = sk_kv_page_bytes,
    .page_create = sk_kv_page_create,
    .page_destroy = sk_kv_page_destroy,
    .page_format = sk_kv_page_format,
    .page_export = sk_kv_page_export,
    .page_import = sk_kv_page_import,
    .embed = embed,
    .suspend = suspend,
    .resume = resume,
    .join = join,
    .project = sk_cpu_project,
    .remember = sk_cpu_remember,
    .attend = sk_cpu_attend,
    .look_up = sk_cpu_look_up,
    .recall = sk_cpu_recall,
    .narrow = narrow,
    .read_hidden = read_hidden,
    .read_logits = sk_cpu_read_logits,
    .latent = &sk_cpu_latent_ops,
    .recurrence = &sk_cpu_recurrence_ops,
    .mixture = &sk_cpu_mixture_ops,
};

saker_status sk_cpu_create(const sk_cpu_options *options, sk_backend **backend,
                           saker_error *error) {
    sk_cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return sk_fail_memory(error);
    cpu->backend =
        (sk_backend){&cpu_ops, "cpu", options->kernels->name, sk_pool_size(options->pool)};
    cpu->options = *options;
    *backend = &cpu->backend;
    return SAKER_OK;
}
