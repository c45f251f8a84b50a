/* Linear layers: one loop that normalizes and quantizes the input, and one that multiplies.
 * Threads split the outputs, never a sum. */
#include <math.h>
#include <string.h>

#include "backend/cpu/adapt.h"

typedef struct projection_job {
    sk_cpu *cpu;
    const sk_projection *op;
    sk_form forms[SK_MAX_PARTS]; /* [form_count], all different */
    size_t form_count;
    const sk_form *inputs[SK_MAX_PARTS]; /* for each part */
    size_t task_rows;
    const sk_cpu_rows *outputs[SK_MAX_PARTS]; /* NULL: the rows' own logits */
    sk_combination combination;
    bool adapted; /* some row's adapter has an addend for it */
} projection_job;

/* Finds or adds the form of the input that `matrix`, or NULL, stands for. */
static const sk_form *add_form(projection_job *job, const sk_matrix *matrix) {
    for (size_t i = 0; i < job->form_count; i++)
        if (sk_take_same_form(job->forms[i].matrix, matrix))
            return &job->forms[i];
    sk_cpu *cpu = job->cpu;
    size_t bytes =
        sk_form_bytes(cpu, matrix, cpu->registers[job->op->input].width, cpu->active_count);
    sk_pages *memory = &cpu->inputs[job->form_count];
    if (!sk_pages_reserve(memory, bytes))
        return NULL;
    job->forms[job->form_count] = sk_form_at(cpu, matrix, memory->data);
    return &job->forms[job->form_count++];
}

/* A task is a whole token tile, whose blocks share cache lines. */
static void prepare_tokens(void *context, size_t task, int thread) {
    const projection_job *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_kernels *kernels = cpu->options.kernels;
    const sk_cpu_rows *input = &cpu->registers[job->op->input];
    sk_workspace *work = sk_cpu_scratch(cpu, thread);
    size_t end = SK_MIN((task + 1) * kernels->token_tile, cpu->active_count);
    for (size_t token = task * kernels->token_tile; token < end; token++) {
        const float *x = sk_cpu_normalize(kernels, &job->op->norm, sk_cpu_row(input, token),
                                          input->width, work->room);
        for (size_t i = 0; i < job->form_count; i++)
            sk_form_put(cpu, &job->forms[i], token, x, input->width);
    }
}

static void run_preparation(projection_job *job) {
    const sk_cpu *cpu = job->cpu;
    size_t tasks = SK_CEIL_DIV(cpu->active_count, cpu->options.kernels->token_tile);
    sk_pool_run(cpu->options.pool, tasks, prepare_tokens, job);
}

static saker_status observe(sk_cpu *cpu, const sk_projection *op, saker_error *error) {
    projection_job job = {.cpu = cpu, .op = op};
    const sk_form *plain = add_form(&job, NULL);
    if (!plain)
        return sk_fail_memory(error);
    run_preparation(&job);
    const sk_observer *observer = &cpu->options.observer;
    return observer->observe(observer->context, op, plain->floats, cpu->active_count,
                             cpu->registers[op->input].stride, error);
}

static saker_status prepare(projection_job *job, saker_error *error) {
    sk_cpu *cpu = job->cpu;
    size_t room = cpu->registers[job->op->input].stride * sizeof(float);
    SK_TRY(sk_cpu_reserve_scratch(cpu, sizeof(sk_workspace) + room, error));
    if (cpu->options.observer.observe)
        SK_TRY(observe(cpu, job->op, error));
    for (size_t part = 0; part < job->op->part_count; part++) {
        job->inputs[part] = add_form(job, job->op->parts[part].matrix);
        if (!job->inputs[part])
            return sk_fail_memory(error);
    }
    run_preparation(job);
    return sk_cpu_lower(cpu, job->op, &job->adapted, error);
}

/* Fills tile[token][row] with one part's outputs. */
static void multiply(const projection_job *job, size_t part, sk_region at, sk_workspace *work,
                     float *tile) {
    const sk_kernels *kernels = job->cpu->options.kernels;
    const sk_linear *linear = &job->op->parts[part];
    sk_cpu_multiply(job->cpu, linear->matrix, job->inputs[part], at, work, tile);
    if (job->adapted)
        sk_cpu_raise(job->cpu, job->op, part, at, tile);
    for (size_t t = 0; linear->bias && t < at.tokens; t++)
        for (size_t r = 0; r < at.rows; r++)
            tile[t * SK_TILE_STRIDE + r] += linear->bias[at.first_row + r];
    for (size_t t = 0; job->op->cap != 0 && t < at.tokens; t++)
        kernels->soft_cap(tile + t * SK_TILE_STRIDE, job->op->cap, SK_ROUND_UP(at.rows, SK_LANES));
}

/* Without a branch and in whole lanes, so that the compiler makes vectors of it. */
static void square_positives(float *restrict out, const float *restrict x, size_t size) {
    for (size_t i = 0; i < size; i += SK_LANES)
        for (size_t lane = 0; lane < SK_LANES; lane++) {
            float positive = (x[i + lane] + fabsf(x[i + lane])) / 2;
            out[i + lane] = positive * positive;
        }
}

static void keep_positives(float *restrict out, const float *restrict x, size_t size) {
    for (size_t i = 0; i < size; i++)
        out[i] = (x[i] + fabsf(x[i])) / 2;
}

static void deliver(const projection_job *job, size_t part, sk_region at,
                    const sk_workspace *work) {
    const sk_cpu *cpu = job->cpu;
    const sk_kernels *kernels = cpu->options.kernels;
    size_t padded = SK_ROUND_UP(at.rows, SK_LANES);
    for (size_t t = 0; t < at.tokens; t++) {
        size_t token = at.first_token + t;
        float *out = job->outputs[part] ? sk_cpu_row(job->outputs[part], token)
                                        : sk_cpu_active_row(cpu, token)->request.logits;
        const float *result = work->tiles[0] + t * SK_TILE_STRIDE;
        const float *second = work->tiles[1] + t * SK_TILE_STRIDE;
        out += at.first_row;
        switch (job->combination) {
        case SK_SEPARATE: memcpy(out, result, at.rows * sizeof *out); break;
        case SK_ADDED: kernels->blend(out, 1, result, 1, padded); break;
        case SK_SWIGLU: kernels->swiglu(out, result, second, padded); break;
        case SK_GEGLU: kernels->geglu(out, result, second, padded); break;
        case SK_RELU: keep_positives(out, result, padded); break;
        case SK_SQUARED_RELU: square_positives(out, result, padded);
        }
    }
}

static bool is_gated(const sk_projection *op) {
    return op->combination == SK_SWIGLU || op->combination == SK_GEGLU;
}

static size_t output_count(const sk_projection *op) {
    return is_gated(op) ? 1 : op->part_count;
}

static size_t task_count(const projection_job *job, size_t part) {
    return SK_CEIL_DIV(job->op->parts[part].matrix->rows, job->task_rows);
}

static void multiply_rows(void *context, size_t task, int thread) {
    const projection_job *job = context;
    sk_workspace *work = sk_cpu_scratch(job->cpu, thread);
    size_t part = 0;
    for (; task >= task_count(job, part); part++)
        task -= task_count(job, part);
    sk_region at = {.first_row = task * job->task_rows};
    at.rows = SK_MIN(job->task_rows, job->op->parts[part].matrix->rows - at.first_row);

    size_t tokens = job->cpu->active_count, tile_tokens = sk_tile_tokens(tokens);
    for (; at.first_token < tokens; at.first_token += tile_tokens) {
        at.tokens = SK_MIN(tile_tokens, tokens - at.first_token);
        multiply(job, part, at, work, work->tiles[0]);
        if (is_gated(job->op))
            multiply(job, 1, at, work, work->tiles[1]);
        deliver(job, part, at, work);
    }
}

static saker_status run_projection(projection_job *job, saker_error *error) {
    if (!job->cpu->active_count)
        return SAKER_OK;
    SK_TRY(prepare(job, error));
    size_t rows = 0, tasks = 0;
    for (size_t part = 0; part < output_count(job->op); part++)
        rows += job->op->parts[part].matrix->rows;
    job->task_rows = sk_task_rows(job->cpu, rows);
    for (size_t part = 0; part < output_count(job->op); part++)
        tasks += task_count(job, part);
    sk_pool_run(job->cpu->options.pool, tasks, multiply_rows, job);
    return SAKER_OK;
}

static void add_normalized(const sk_cpu *cpu, const void *projection, size_t row, float *room) {
    const sk_projection *op = projection;
    const sk_kernels *kernels = cpu->options.kernels;
    size_t width = cpu->addend.width;
    const float *addend =
        sk_cpu_normalize(kernels, &op->added_norm, sk_cpu_row(&cpu->addend, row), width, room);
    kernels->blend(sk_cpu_row(&cpu->registers[op->outputs[0]], row), 1, addend, 1,
                   SK_ROUND_UP(width, SK_LANES));
}

/* A norm needs all of a row, which no one task has. */
static saker_status project_through_norm(sk_cpu *cpu, const sk_projection *op, saker_error *error) {
    projection_job job = {
        .cpu = cpu, .op = op, .outputs = {&cpu->addend}, .combination = SK_SEPARATE};
    SK_TRY(sk_cpu_resize(&cpu->addend, cpu->active_count, op->parts[0].matrix->rows, error));
    SK_TRY(run_projection(&job, error));
    return sk_cpu_each_row(cpu, cpu->addend.width, add_normalized, op, error);
}

saker_status sk_cpu_project(sk_backend *backend, const sk_projection *op, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    if (op->added_norm.gains)
        return project_through_norm(cpu, op, error);
    projection_job job = {.cpu = cpu, .op = op, .combination = op->combination};
    for (size_t part = 0; part < output_count(op); part++) {
        sk_cpu_rows *output = &cpu->registers[op->outputs[part]];
        job.outputs[part] = output;
        if (op->combination != SK_ADDED)
            SK_TRY(sk_cpu_resize(output, cpu->active_count, op->parts[part].matrix->rows, error));
    }
    return run_projection(&job, error);
}

static void read_final_state(const sk_cpu *cpu, const void *norm, size_t row, float *room) {
    const sk_cpu_rows *residual = &cpu->registers[SK_RESIDUAL];
    float *state = sk_cpu_active_row(cpu, row)->final_state;
    if (state)
        memcpy(state,
               sk_cpu_normalize(cpu->options.kernels, norm, sk_cpu_row(residual, row),
                                residual->width, room),
               residual->width * sizeof *state);
}

/* Multiplies only the strips of the head that hold a row's candidates. */
static void score_candidates(void *context, size_t token, int thread) {
    const projection_job *job = context;
    const saker_row *row = &sk_cpu_active_row(job->cpu, token)->request;
    sk_workspace *work = sk_cpu_scratch(job->cpu, thread);
    sk_region at = {.first_row = SIZE_MAX, .first_token = token, .tokens = 1};
    for (size_t i = 0; !row->logits && i < row->candidate_count; i++) {
        size_t candidate = (size_t)row->candidates[i], lane = candidate % SK_STRIP_ROWS;
        if (at.first_row != candidate - lane) {
            at.first_row = candidate - lane;
            at.rows = SK_MIN(job->op->parts[0].matrix->rows - at.first_row, (size_t)SK_STRIP_ROWS);
            multiply(job, 0, at, work, work->tiles[0]);
        }
        row->candidate_logits[i] = work->tiles[0][lane];
    }
}

static bool wants_all_logits(const sk_batch_row *row, int32_t layer) {
    (void)layer;
    return row->request.logits;
}

saker_status sk_cpu_read_logits(sk_backend *backend, const sk_projection *head,
                                saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    bool only_candidates = false, final_states = false;
    for (size_t i = 0; i < cpu->active_count; i++) {
        const saker_row *row = &sk_cpu_active_row(cpu, i)->request;
        only_candidates |= row->candidate_count && !row->logits;
        final_states |= sk_cpu_active_row(cpu, i)->final_state != NULL;
    }
    if (final_states)
        SK_TRY(sk_cpu_each_row(cpu, cpu->registers[SK_RESIDUAL].width, read_final_state,
                               &head->norm, error));
    if (only_candidates) {
        projection_job job = {.cpu = cpu, .op = head};
        SK_TRY(prepare(&job, error));
        sk_pool_run(cpu->options.pool, cpu->active_count, score_candidates, &job);
    }
    sk_cpu_filter(cpu, wants_all_logits, 0, NULL);
    SK_TRY(run_projection(&(projection_job){.cpu = cpu, .op = head}, error));
    for (size_t i = 0; i < cpu->active_count; i++) {
        const saker_row *row = &sk_cpu_active_row(cpu, i)->request;
        for (size_t c = 0; c < row->candidate_count; c++)
            row->candidate_logits[c] = row->logits[row->candidates[c]];
    }
    return SAKER_OK;
}
