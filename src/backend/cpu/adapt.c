#include "backend/cpu/adapt.h"

#include "backend/adapter.h"

enum { TASK_TOKENS = 6 }; /* what the float product takes at once */

static const sk_adapter *adapter_of(const sk_cpu *cpu, size_t token) {
    return sk_cpu_active_row(cpu, token)->timeline->adapter;
}

/* How many tokens from `first` on, and before `end`, have the same adapter. */
static size_t run_length(const sk_cpu *cpu, size_t first, size_t end) {
    size_t next = first + 1;
    while (next < end && adapter_of(cpu, next) == adapter_of(cpu, first))
        next++;
    return next - first;
}

static float *lowered(const sk_cpu *cpu, const sk_projection *op, size_t part, size_t token) {
    return sk_cpu_row(&cpu->lowered, token) + cpu->lowered.width / op->part_count * part;
}

typedef struct lowering {
    const sk_cpu *cpu;
    const sk_projection *op;
} lowering;

/* The inputs of some tokens, [tokens][the register's stride]. */
static const float *normalize(const lowering *job, size_t first, size_t tokens, float *room) {
    const sk_cpu_rows *input = &job->cpu->registers[job->op->input];
    if (!job->op->norm.gains)
        return sk_cpu_row(input, first);
    for (size_t t = 0; t < tokens; t++)
        sk_cpu_normalize(job->cpu->options.kernels, &job->op->norm, sk_cpu_row(input, first + t),
                         input->width, room + t * input->stride);
    return room;
}

static void lower_tokens(void *context, size_t task, int thread) {
    const lowering *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_projection *op = job->op;
    size_t part = task % op->part_count, first = task / op->part_count * TASK_TOKENS;
    for (size_t end = SK_MIN(first + TASK_TOKENS, cpu->active_count), tokens; first < end;
         first += tokens) {
        tokens = run_length(cpu, first, end);
        const sk_low_rank *addend = sk_adapter_find(adapter_of(cpu, first), op->parts[part].matrix);
        if (addend)
            cpu->options.kernels->gemm(
                &(sk_gemm){.m = tokens,
                           .n = addend->down_stride,
                           .k = addend->matrix->columns,
                           .a = normalize(job, first, tokens, sk_cpu_scratch(cpu, thread)),
                           .a_stride = cpu->registers[op->input].stride,
                           .b = addend->down,
                           .b_stride = addend->down_stride,
                           .c = lowered(cpu, op, part, first),
                           .c_stride = cpu->lowered.stride,
                           .b_type = SK_TYPE_F32});
    }
}

/* The widest `down` that an active row has for any part; 0 if none has one. */
static size_t widest_down(const sk_cpu *cpu, const sk_projection *op) {
    size_t widest = 0, count = cpu->active_count;
    for (size_t token = 0; token < count; token += run_length(cpu, token, count))
        for (size_t part = 0; adapter_of(cpu, token) && part < op->part_count; part++) {
            const sk_low_rank *addend =
                sk_adapter_find(adapter_of(cpu, token), op->parts[part].matrix);
            widest = SK_MAX(widest, addend ? addend->down_stride : 0);
        }
    return widest;
}

saker_status sk_cpu_lower(sk_cpu *cpu, const sk_projection *op, bool *adapted, saker_error *error) {
    size_t widest = widest_down(cpu, op);
    *adapted = widest > 0;
    if (!*adapted)
        return SAKER_OK;
    size_t room = TASK_TOKENS * cpu->registers[op->input].stride * sizeof(float);
    SK_TRY(sk_cpu_reserve_scratch(cpu, room, error));
    SK_TRY(sk_cpu_resize(&cpu->lowered, cpu->active_count, op->part_count * widest, error));
    sk_pool_run(cpu->options.pool, SK_CEIL_DIV(cpu->active_count, TASK_TOKENS) * op->part_count,
                lower_tokens, &(lowering){cpu, op});
    return SAKER_OK;
}

void sk_cpu_raise(const sk_cpu *cpu, const sk_projection *op, size_t part, sk_region at,
                  float *tile) {
    for (size_t first = at.first_token, end = first + at.tokens, tokens; first < end;
         first += tokens) {
        tokens = run_length(cpu, first, end);
        const sk_low_rank *addend = sk_adapter_find(adapter_of(cpu, first), op->parts[part].matrix);
        for (size_t row = 0; addend && row < at.rows; row += SK_STRIP_ROWS)
            cpu->options.kernels->gemm(
                &(sk_gemm){.m = tokens,
                           .n = SK_STRIP_ROWS,
                           .k = addend->rank,
                           .a = lowered(cpu, op, part, first),
                           .a_stride = cpu->lowered.stride,
                           .b = addend->up + (at.first_row + row) * addend->rank,
                           .b_stride = SK_STRIP_ROWS,
                           .c = tile + (first - at.first_token) * SK_TILE_STRIDE + row,
                           .c_stride = SK_TILE_STRIDE,
                           .b_type = SK_TYPE_F32,
                           .accumulate = true});
    }
}
