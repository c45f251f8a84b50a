/* Running experts over their rows. Several share each parallel loop, so that a lone token's small
 * products cost four barriers in all. Threads split the outputs, never a sum. */
#include <string.h>

#include "backend/cpu/mixture/internal.h"

/* Experts run together until they have this many rows, so that their inputs stay in the cache. */
enum { MOST_TOKENS_TOGETHER = 256 };

typedef struct wave_job {
    const sk_cpu *cpu;
    const sk_norm *norm;
    size_t chosen;
    sk_errand *errands; /* [count] */
    size_t count, tiles;
    size_t matrix; /* SK_EXPERT_GATE, which stands for the up matrix too, or SK_EXPERT_DOWN */
    size_t task_rows, tasks_an_errand;
} wave_job;

static bool has_own_up_input(const sk_errand *errand) {
    return errand->inputs[SK_EXPERT_UP].matrix == &errand->matrices[SK_EXPERT_UP];
}

static void prepare_tile(void *context, size_t tile, int thread) {
    static const sk_norm no_norm;
    const wave_job *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_kernels *kernels = cpu->options.kernels;
    const sk_errand *errand = job->errands + job->count - 1;
    while (errand->first_tile > tile)
        errand--;
    bool down = job->matrix == SK_EXPERT_DOWN;
    const sk_cpu_rows *rows = down ? &cpu->mixer->inner : &cpu->registers[SK_RESIDUAL];
    sk_workspace *work = sk_cpu_scratch(cpu, thread);
    size_t first = (tile - errand->first_tile) * kernels->token_tile;
    for (size_t t = first; t < SK_MIN(first + kernels->token_tile, errand->count); t++) {
        size_t row = down ? errand->first_inner + t : (size_t)errand->picks[t] / job->chosen;
        const float *x = sk_cpu_normalize(kernels, down ? &no_norm : job->norm,
                                          sk_cpu_row(rows, row), rows->width, work->room);
        sk_form_put(cpu, &errand->inputs[job->matrix], t, x, rows->width);
        if (!down && has_own_up_input(errand))
            sk_form_put(cpu, &errand->inputs[SK_EXPERT_UP], t, x, rows->width);
    }
}

static void multiply_tile(const wave_job *job, const sk_errand *errand, sk_region at,
                          sk_workspace *work) {
    const sk_cpu *cpu = job->cpu;
    bool down = job->matrix == SK_EXPERT_DOWN;
    for (size_t i = 0; i < (down ? 1 : 2); i++)
        sk_cpu_multiply(cpu, &errand->matrices[job->matrix + i], &errand->inputs[job->matrix + i],
                        at, work, work->tiles[i]);
    for (size_t t = 0; t < at.tokens; t++) {
        const float *result = work->tiles[0] + t * SK_TILE_STRIDE;
        size_t token = at.first_token + t;
        if (down)
            memcpy(sk_cpu_row(&cpu->mixer->outputs, (size_t)errand->picks[token]) + at.first_row,
                   result, at.rows * sizeof *result);
        else
            cpu->options.kernels->swiglu(
                sk_cpu_row(&cpu->mixer->inner, errand->first_inner + token) + at.first_row, result,
                work->tiles[1] + t * SK_TILE_STRIDE, SK_ROUND_UP(at.rows, SK_LANES));
    }
}

static void multiply_rows(void *context, size_t task, int thread) {
    const wave_job *job = context;
    const sk_errand *errand = &job->errands[task / job->tasks_an_errand];
    sk_region at = {.first_row = task % job->tasks_an_errand * job->task_rows};
    at.rows = SK_MIN(job->task_rows, errand->matrices[job->matrix].rows - at.first_row);
    size_t tile_tokens = sk_tile_tokens(errand->count);
    for (; at.first_token < errand->count; at.first_token += tile_tokens) {
        at.tokens = SK_MIN(tile_tokens, errand->count - at.first_token);
        multiply_tile(job, errand, at, sk_cpu_scratch(job->cpu, thread));
    }
}

static void run_stage(wave_job *job, size_t matrix) {
    size_t rows = job->errands->matrices[matrix].rows;
    job->matrix = matrix;
    job->task_rows = sk_task_rows(job->cpu, rows * job->count);
    job->tasks_an_errand = SK_CEIL_DIV(rows, job->task_rows);
    sk_pool_run(job->cpu->options.pool, job->tiles, prepare_tile, job);
    sk_pool_run(job->cpu->options.pool, job->count * job->tasks_an_errand, multiply_rows, job);
}

static size_t input_bytes(const sk_cpu *cpu, const sk_errand *errand, size_t index) {
    const sk_matrix *matrix = &errand->matrices[index];
    return SK_ROUND_UP(sk_form_bytes(cpu, matrix, matrix->columns, errand->count), 64);
}

static void place_inputs(const wave_job *job, char *memory) {
    for (sk_errand *errand = job->errands; errand < job->errands + job->count; errand++) {
        for (size_t i = 0; i < SK_EXPERT_MATRICES; i++) {
            errand->inputs[i] = sk_form_at(job->cpu, &errand->matrices[i], memory);
            memory += input_bytes(job->cpu, errand, i);
        }
        if (sk_take_same_form(&errand->matrices[SK_EXPERT_GATE], &errand->matrices[SK_EXPERT_UP]))
            errand->inputs[SK_EXPERT_UP] = errand->inputs[SK_EXPERT_GATE];
    }
}

/* Runs the first of the job's `left` errands, and as many more as go with it. */
static saker_status run_together(wave_job *job, size_t left, saker_error *error) {
    const sk_cpu *cpu = job->cpu;
    size_t tokens = 0, bytes = 0;
    job->count = job->tiles = 0;
    do {
        sk_errand *errand = &job->errands[job->count++];
        errand->first_inner = tokens;
        errand->first_tile = job->tiles;
        tokens += errand->count;
        job->tiles += SK_CEIL_DIV(errand->count, cpu->options.kernels->token_tile);
        for (size_t i = 0; i < SK_EXPERT_MATRICES; i++)
            bytes += input_bytes(cpu, errand, i);
    } while (job->count < left &&
             SK_MAX(tokens + job->errands[job->count].count, job->count * SK_TOKEN_TILE_MULTIPLE) <=
                 MOST_TOKENS_TOGETHER);
    if (!sk_pages_reserve(&cpu->mixer->forms, bytes))
        return sk_fail_memory(error);
    SK_TRY(sk_cpu_resize(&cpu->mixer->inner, tokens, job->errands->matrices[SK_EXPERT_GATE].rows,
                         error));
    place_inputs(job, cpu->mixer->forms.data);
    run_stage(job, SK_EXPERT_GATE);
    run_stage(job, SK_EXPERT_DOWN);
    return SAKER_OK;
}

saker_status sk_mixer_run_wave(sk_cpu *cpu, const sk_mixture *mixture, size_t count,
                               saker_error *error) {
    wave_job job = {cpu, &mixture->norm, (size_t)mixture->routing.chosen,
                    .errands = cpu->mixer->errands};
    const sk_matrix *gate = mixture->experts->matrices[SK_EXPERT_GATE];
    size_t room = sk_cpu_stride(SK_MAX(gate->rows, gate->columns)) * sizeof(float);
    SK_TRY(sk_cpu_reserve_scratch(cpu, sizeof(sk_workspace) + room, error));
    for (; count; count -= job.count, job.errands += job.count)
        SK_TRY(run_together(&job, count, error));
    return SAKER_OK;
}
