/* Linear layers: one loop that normalizes and quantizes the input, and one that multiplies.
 * Threads split the outputs, never a sum. */
#include <math.h>
#include <string.h>

#include "backend/cpu/internal.h"

enum {
    MAX_TASK_ROWS = 128,
    TILE_STRIDE = MAX_TASK_ROWS + SK_LANES,
    MAX_TILE_TOKENS = 22 * SK_TOKEN_TILE_MULTIPLE,
    TASKS_A_THREAD = 8,  /* enough to even out threads that run at different speeds */
    STRIP_COLUMNS = 128, /* of a widened product; part of its order of summation */
};

typedef struct workspace {
    char kernel[SK_MATMUL_SCRATCH];
    float strip[STRIP_COLUMNS * SK_STRIP_ROWS];
    float tiles[2][MAX_TILE_TOKENS * TILE_STRIDE];
    float room[]; /* one token's input */
} workspace;

/* The input in the form that one matrix takes: one of the two pointers is set. */
typedef struct prepared {
    const sk_matrix *matrix; /* NULL for the plain normalized input */
    sk_input_block *blocks;
    float *floats; /* [tokens][sk_cpu_stride(columns)] */
} prepared;

typedef struct projection_job {
    sk_cpu *cpu;
    const sk_projection *op;
    prepared forms[SK_MAX_PARTS]; /* [form_count], all different */
    size_t form_count;
    const prepared *inputs[SK_MAX_PARTS]; /* for each part */
    size_t task_rows;
    const sk_cpu_rows *outputs[SK_MAX_PARTS]; /* NULL: the rows' own logits */
    sk_combination combination;
} projection_job;

static bool keeps_f32_input(const sk_cpu *cpu) {
    return cpu->options.exact || !cpu->options.kernels->rounds_to_bf16;
}

static size_t group_count(const sk_matrix *matrix) {
    return sk_group_count(&matrix->encoding, matrix->columns);
}

static bool take_same_input(const sk_matrix *a, const sk_matrix *b) {
    if (!a || !b)
        return a == b;
    if (a->type != SK_TYPE_PACKED || b->type != SK_TYPE_PACKED)
        return a->type == b->type;
    const sk_encoding *x = &a->encoding, *y = &b->encoding;
    const float *scales = sk_column_scales(a), *others = sk_column_scales(b);
    return sk_layout_index(x) == sk_layout_index(y) && x->has_bias == y->has_bias &&
           x->rotated == y->rotated &&
           (scales && others ? memcmp(scales, others, a->columns * sizeof *scales) == 0
                             : scales == others);
}

/* Finds or adds the form of the input that `matrix`, or NULL, stands for. */
static const prepared *add_form(projection_job *job, const sk_matrix *matrix) {
    for (size_t i = 0; i < job->form_count; i++)
        if (take_same_input(job->forms[i].matrix, matrix))
            return &job->forms[i];
    sk_cpu *cpu = job->cpu;
    bool integer = matrix && matrix->type == SK_TYPE_PACKED && !cpu->options.exact;
    size_t token_bytes = integer ? group_count(matrix) * sizeof(sk_input_block)
                                 : sk_cpu_stride(cpu->registers[job->op->input].width) * 4;
    sk_pages *memory = &cpu->inputs[job->form_count];
    size_t tokens = SK_ROUND_UP(cpu->active_count, SK_TOKEN_TILE_MULTIPLE);
    if (!sk_pages_reserve(memory, tokens * token_bytes))
        return NULL;
    job->forms[job->form_count] =
        (prepared){matrix, integer ? memory->data : NULL, integer ? NULL : memory->data};
    return &job->forms[job->form_count++];
}

static sk_input_block *token_blocks(const sk_cpu *cpu, const prepared *form, size_t token) {
    return form->blocks +
           sk_input_block_index(cpu->options.kernels->token_tile, group_count(form->matrix), token);
}

static void prepare_floats(const sk_cpu *cpu, const sk_matrix *matrix, const float *x, size_t width,
                           float *out) {
    if (!matrix)
        memcpy(out, x, width * sizeof *out);
    else if (matrix->type != SK_TYPE_PACKED)
        cpu->options.kernels->arrange(matrix, keeps_f32_input(cpu), x, out);
    else
        for (size_t i = 0; i < width; i += (size_t)matrix->encoding.group)
            sk_transform_group(matrix, i, x + i, out + i);
}

/* A task is a whole token tile, whose blocks share cache lines. */
static void prepare_tokens(void *context, size_t task, int thread) {
    const projection_job *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_kernels *kernels = cpu->options.kernels;
    const sk_cpu_rows *input = &cpu->registers[job->op->input];
    workspace *work = sk_cpu_scratch(cpu, thread);
    size_t end = SK_MIN((task + 1) * kernels->token_tile, cpu->active_count);
    for (size_t token = task * kernels->token_tile; token < end; token++) {
        const float *x = sk_cpu_normalize(kernels, &job->op->norm, sk_cpu_row(input, token),
                                          input->width, work->room);
        for (const prepared *form = job->forms; form < job->forms + job->form_count; form++) {
            if (form->blocks)
                kernels->quantize(form->matrix, x, token_blocks(cpu, form, token));
            else
                prepare_floats(cpu, form->matrix, x, input->width,
                               form->floats + token * input->stride);
        }
    }
}

static void run_preparation(projection_job *job) {
    const sk_cpu *cpu = job->cpu;
    size_t tasks = SK_CEIL_DIV(cpu->active_count, cpu->options.kernels->token_tile);
    sk_pool_run(cpu->options.pool, tasks, prepare_tokens, job);
}

static saker_status observe(sk_cpu *cpu, const sk_projection *op, saker_error *error) {
    projection_job job = {.cpu = cpu, .op = op};
    const prepared *plain = add_form(&job, NULL);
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
    SK_TRY(sk_cpu_reserve_scratch(cpu, sizeof(workspace) + room, error));
    if (cpu->options.observer.observe)
        SK_TRY(observe(cpu, job->op, error));
    for (size_t part = 0; part < job->op->part_count; part++) {
        job->inputs[part] = add_form(job, job->op->parts[part].matrix);
        if (!job->inputs[part])
            return sk_fail_memory(error);
    }
    run_preparation(job);
    return SAKER_OK;
}

/* Some outputs of some tokens. */
typedef struct region {
    size_t first_row, rows, first_token, tokens;
} region;

/* Packed weights by an input that was not quantized. */
static void multiply_widened(const sk_kernels *kernels, const sk_matrix *matrix, const float *input,
                             region at, float *strip, float *tile) {
    size_t stride = sk_cpu_stride(matrix->columns);
    size_t columns = group_count(matrix) * (size_t)matrix->encoding.group;
    for (size_t row = 0; row < at.rows; row += SK_STRIP_ROWS)
        for (size_t column = 0; column < columns; column += STRIP_COLUMNS) {
            size_t count = SK_MIN(columns - column, (size_t)STRIP_COLUMNS);
            kernels->widen(matrix, at.first_row + row, column, count, strip);
            kernels->gemm(&(sk_gemm){.m = at.tokens,
                                     .n = SK_STRIP_ROWS,
                                     .k = count,
                                     .a = input + at.first_token * stride + column,
                                     .a_stride = stride,
                                     .b = strip,
                                     .b_stride = SK_STRIP_ROWS,
                                     .c = tile + row,
                                     .c_stride = TILE_STRIDE,
                                     .b_type = SK_TYPE_F32,
                                     .accumulate = column > 0});
        }
}

static void multiply_floats(const sk_cpu *cpu, const sk_matrix *matrix, const float *input,
                            region at, float *tile) {
    size_t stride = sk_cpu_stride(matrix->columns);
    cpu->options.kernels->float_matmul(&(sk_float_matmul){
        matrix, at.first_row, SK_ROUND_UP(at.rows, SK_STRIP_ROWS), input + at.first_token * stride,
        at.tokens, stride, tile, TILE_STRIDE, keeps_f32_input(cpu)});
}

/* Fills tile[token][row] with one part's outputs. */
static void multiply(const projection_job *job, size_t part, region at, workspace *work,
                     float *tile) {
    const sk_kernels *kernels = job->cpu->options.kernels;
    const sk_linear *linear = &job->op->parts[part];
    const prepared *input = job->inputs[part];
    if (input->blocks)
        kernels->matmul(&(sk_matmul){linear->matrix, at.first_row,
                                     SK_ROUND_UP(at.rows, SK_STRIP_ROWS),
                                     token_blocks(job->cpu, input, at.first_token), at.tokens, tile,
                                     TILE_STRIDE, work->kernel});
    else if (linear->matrix->type == SK_TYPE_PACKED)
        multiply_widened(kernels, linear->matrix, input->floats, at, work->strip, tile);
    else
        multiply_floats(job->cpu, linear->matrix, input->floats, at, tile);
    for (size_t t = 0; linear->bias && t < at.tokens; t++)
        for (size_t r = 0; r < at.rows; r++)
            tile[t * TILE_STRIDE + r] += linear->bias[at.first_row + r];
    for (size_t t = 0; job->op->cap != 0 && t < at.tokens; t++)
        kernels->soft_cap(tile + t * TILE_STRIDE, job->op->cap, SK_ROUND_UP(at.rows, SK_LANES));
}

/* Without a branch and in whole lanes, so that the compiler makes vectors of it. */
static void square_positives(float *restrict out, const float *restrict x, size_t size) {
    for (size_t i = 0; i < size; i += SK_LANES)
        for (size_t lane = 0; lane < SK_LANES; lane++) {
            float positive = (x[i + lane] + fabsf(x[i + lane])) / 2;
            out[i + lane] = positive * positive;
        }
}

static void deliver(const projection_job *job, size_t part, region at, const workspace *work) {
    const sk_cpu *cpu = job->cpu;
    const sk_kernels *kernels = cpu->options.kernels;
    size_t padded = SK_ROUND_UP(at.rows, SK_LANES);
    for (size_t t = 0; t < at.tokens; t++) {
        size_t token = at.first_token + t;
        float *out = job->outputs[part] ? sk_cpu_row(job->outputs[part], token)
                                        : sk_cpu_active_row(cpu, token)->request.logits;
        const float *result = work->tiles[0] + t * TILE_STRIDE;
        const float *second = work->tiles[1] + t * TILE_STRIDE;
        out += at.first_row;
        switch (job->combination) {
        case SK_SEPARATE: memcpy(out, result, at.rows * sizeof *out); break;
        case SK_ADDED: kernels->blend(out, 1, result, 1, padded); break;
        case SK_SWIGLU: kernels->swiglu(out, result, second, padded); break;
        case SK_GEGLU: kernels->geglu(out, result, second, padded); break;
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
    workspace *work = sk_cpu_scratch(job->cpu, thread);
    size_t part = 0;
    for (; task >= task_count(job, part); part++)
        task -= task_count(job, part);
    region at = {.first_row = task * job->task_rows};
    at.rows = SK_MIN(job->task_rows, job->op->parts[part].matrix->rows - at.first_row);

    size_t tokens = job->cpu->active_count, tiles = SK_CEIL_DIV(tokens, MAX_TILE_TOKENS);
    size_t tile_tokens = SK_ROUND_UP(SK_CEIL_DIV(tokens, tiles), SK_TOKEN_TILE_MULTIPLE);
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
    rows = SK_CEIL_DIV(rows, (size_t)job->cpu->backend.threads * TASKS_A_THREAD);
    job->task_rows = SK_MIN(SK_ROUND_UP(rows, SK_STRIP_ROWS), (size_t)MAX_TASK_ROWS);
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
    workspace *work = sk_cpu_scratch(job->cpu, thread);
    region at = {.first_row = SIZE_MAX, .first_token = token, .tokens = 1};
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
