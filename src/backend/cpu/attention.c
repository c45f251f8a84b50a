/* Attention over paged keys and values.
 *
 * Positions are cut into spans at fixed absolute places. A query takes a softmax over each span on
 * its own and merges the spans in order, and what it may not see adds exactly zero. So its bits do
 * not depend on which other queries share its block. */
#include <math.h>
#include <string.h>

#include "backend/cpu/branch.h"
#include "base/buffer.h"
#include "kernel/scalar.h"

enum {
    SPAN_PAGES = 4,
    SPAN = SPAN_PAGES * SK_PAGE_TOKENS,
    SCORE_STRIDE = SPAN + SK_LANES,
    MAX_QUERIES = 24,
};

typedef struct attention_job {
    sk_cpu *cpu;
    const sk_attention *op;
    size_t block_count;
    size_t heads_a_task; /* query heads, all of one K/V head */
    size_t tasks_a_head; /* for one block and K/V head */
} attention_job;

typedef struct query {
    int32_t first, end; /* the positions that it sees in this pass */
    float max, sum;     /* of its softmax so far */
} query;

/* Rows of a block that each follow the one before, and so read the same tiles. */
typedef struct chain {
    size_t first, count; /* of the block's queries */
    int32_t last_row;    /* in the batch */
} chain;

/* Rows of one sequence, for some query heads of one K/V head: consecutive rows that stay, or
 * transient ones that branch off at the same position. */
typedef struct block {
    const sk_cpu *cpu;
    const sk_attention *op;
    size_t first_row, rows, first_head, heads, kv_head;
    size_t count, size;         /* rows x heads; the padded head size */
    query queries[MAX_QUERIES]; /* [count] */
    float *vectors;             /* [count][size], rotated and scaled */
    float *results, *span_sums; /* [count][size], not yet divided by the softmax's sum */
    float *scores;              /* [count][SCORE_STRIDE] */
    int32_t branch_start;
    chain chains[MAX_QUERIES]; /* [chain_count] */
    size_t chain_count;
    sk_private_tile private_tiles[SPAN_PAGES];
} block;

static const sk_page_table *page_table(const sk_attention *op, const sk_batch_row *row) {
    return row->timeline->states[op->state];
}

/* Normalizes one head of a query or key into `out`, and rotates it there. */
static void place_head(const sk_cpu *cpu, const sk_kv_pool *pool, const sk_norm *norm,
                       const float *head, size_t row, bool for_sinks, float *out) {
    size_t size = pool->shape.head_size, run = sk_kv_rotation(pool);
    float room[SK_MAX_HEAD_SIZE];
    memmove(out, sk_cpu_normalize(cpu->options.kernels, norm, head, size, room),
            size * sizeof *out);
    sk_cpu_turn(cpu, row, for_sinks, out);
    for (size_t i = 0; run > 1 && i < size; i += run)
        sk_hadamard(out + i, run);
}

static void remember_head(void *context, size_t kv_head, int thread) {
    (void)thread;
    const attention_job *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_attention *op = job->op;
    size_t offset = kv_head * op->pool->shape.head_size;
    for (size_t i = 0; i < cpu->batch->count; i++) {
        const sk_batch_row *row = &cpu->batch->rows[i];
        float *key = sk_cpu_row(&cpu->registers[op->keys], i) + offset;
        place_head(cpu, op->pool, &op->key_norm, key, i, false, key);
        if (row->request.transient)
            continue;
        int32_t slot = page_table(op, row)->slots[row->position / SK_PAGE_TOKENS];
        sk_write_row(cpu, op, i, kv_head, sk_kv_tile(op->pool, slot, op->pool_layer, kv_head));
    }
}

saker_status sk_cpu_remember(sk_backend *backend, const sk_attention *op, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    SK_TRY(sk_cpu_prepare_turns(cpu, op->rope, error));
    sk_pool_run(cpu->options.pool, op->pool->shape.heads, remember_head,
                &(attention_job){.cpu = cpu, .op = op});
    return SAKER_OK;
}

/* NULL if the sequence has no such page. */
static const char *stored_tile(const block *at, int32_t page) {
    const sk_page_table *table = page_table(at->op, sk_cpu_active_row(at->cpu, at->first_row));
    if ((size_t)page >= table->count || table->slots[page] == SK_NO_PAGE)
        return NULL;
    return sk_kv_tile(at->op->pool, table->slots[page], at->op->pool_layer, at->kv_head);
}

/* Turns a query's scores for positions [first, end) into weights, and merges the span's maximum
 * and sum into its own. Returns the factors for its old result and for the span's. */
static void weigh_span(const sk_kernels *kernels, query *q, float *scores, int32_t first,
                       int32_t end, float factors[2]) {
    int32_t seen_first = SK_MAX(q->first, first), seen_end = SK_MIN(q->end, end);
    if (seen_first >= seen_end) {
        memset(scores, 0, (size_t)(end - first) * sizeof *scores);
        factors[0] = 1;
        factors[1] = 0;
        return;
    }
    for (int32_t i = first; i < seen_first; i++)
        scores[i - first] = -INFINITY;
    for (int32_t i = seen_end; i < end; i++)
        scores[i - first] = -INFINITY;
    float max, sum = kernels->exponentiate(scores, (size_t)(end - first), &max);
    factors[0] = max > q->max ? sk_exp(q->max - max) : 1;
    factors[1] = max > q->max ? 1 : sk_exp(max - q->max);
    q->max = SK_MAX(q->max, max);
    q->sum = q->sum * factors[0] + sum * factors[1];
}

/* A span's part of one page. */
typedef struct piece {
    int32_t page;
    const char *tile;
    const char *upcoming; /* the keys that will be read about a span later */
    size_t lane, length;
    float *scores; /* the first query's */
} piece;

/* Applies an 8-bit tile's scales of the keys (side 0) or of the values (1). */
static void scale_scores(const block *at, const piece *part, const chain *readers, size_t side) {
    if (at->op->pool->type != SK_TYPE_I8)
        return;
    const float *scales =
        sk_kv_scales(at->op->pool, part->tile) + side * SK_PAGE_TOKENS + part->lane;
    for (size_t i = readers->first; i < readers->first + readers->count; i++) {
        float *row = part->scores + i * SCORE_STRIDE;
        at->cpu->options.kernels->multiply(row, row, 1, scales, part->length);
    }
}

static const char *piece_values(const block *at, const piece *part) {
    return part->tile + (SK_PAGE_TOKENS + part->lane) * at->size * sk_type_size(at->op->pool->type);
}

static void score_piece(const block *at, const piece *part, const chain *readers) {
    const sk_kv_pool *pool = at->op->pool;
    at->cpu->options.kernels->gemm(
        &(sk_gemm){.m = readers->count,
                   .n = part->length,
                   .k = pool->shape.head_size,
                   .a = at->vectors + readers->first * at->size,
                   .a_stride = at->size,
                   .b = part->tile + part->lane * sk_type_size(pool->type),
                   .b_stride = SK_PAGE_TOKENS,
                   .c = part->scores + readers->first * SCORE_STRIDE,
                   .c_stride = SCORE_STRIDE,
                   .b_type = pool->type,
                   .upcoming = piece_values(at, part)});
    scale_scores(at, part, readers, 0);
}

static void sum_piece(const block *at, const piece *part, const chain *readers) {
    scale_scores(at, part, readers, 1);
    at->cpu->options.kernels->gemm(&(sk_gemm){.m = readers->count,
                                              .n = at->size,
                                              .k = part->length,
                                              .a = part->scores + readers->first * SCORE_STRIDE,
                                              .a_stride = SCORE_STRIDE,
                                              .b = piece_values(at, part),
                                              .b_stride = at->size,
                                              .c = at->span_sums + readers->first * at->size,
                                              .c_stride = at->size,
                                              .b_type = at->op->pool->type,
                                              .accumulate = true,
                                              .upcoming = part->upcoming});
}

/* All queries read a page before the branches together. From there on, each chain has its own. */
static void read_piece(block *at, piece part,
                       void (*read)(const block *, const piece *, const chain *)) {
    const char *stored = part.tile;
    if (part.page < at->branch_start / SK_PAGE_TOKENS) {
        read(at, &part, &(chain){.count = at->count});
        return;
    }
    for (const chain *readers = at->chains; readers < at->chains + at->chain_count; readers++) {
        if (at->cpu->batch->rows[readers->last_row].position / SK_PAGE_TOKENS < part.page)
            continue;
        part.tile = sk_branch_tile(at->cpu, at->op, readers->last_row, at->kv_head, part.page,
                                   stored, &at->private_tiles[part.page % SPAN_PAGES]);
        read(at, &part, readers);
    }
}

/* [first, end) lies within one span, and both are multiples of SK_LANES. */
static void attend_span(block *at, int32_t first, int32_t end) {
    const sk_kernels *kernels = at->cpu->options.kernels;
    piece pieces[SPAN_PAGES];
    size_t count = 0;
    for (int32_t position = first, next; position < end; position = next) {
        int32_t page = position / SK_PAGE_TOKENS;
        next = SK_MIN(end, (page + 1) * SK_PAGE_TOKENS);
        piece *part = &pieces[count++];
        *part = (piece){page,
                        stored_tile(at, page),
                        stored_tile(at, page + SPAN_PAGES),
                        (size_t)position % SK_PAGE_TOKENS,
                        (size_t)(next - position),
                        at->scores + (position - first)};
        if (!part->upcoming && (part->upcoming = stored_tile(at, page % SPAN_PAGES)))
            part->upcoming += at->op->pool->tile_bytes; /* the next head's */
        read_piece(at, *part, score_piece);
    }
    float factors[MAX_QUERIES][2];
    for (size_t i = 0; i < at->count; i++)
        weigh_span(kernels, &at->queries[i], at->scores + i * SCORE_STRIDE, first, end, factors[i]);
    memset(at->span_sums, 0, at->count * at->size * sizeof(float));
    for (size_t i = 0; i < count; i++)
        read_piece(at, pieces[i], sum_piece);
    for (size_t i = 0; i < at->count; i++)
        kernels->blend(at->results + i * at->size, factors[i][0], at->span_sums + i * at->size,
                       factors[i][1], at->size);
}

/* One of the block's heads in SK_QUERIES. */
static const float *query_head(const block *at, size_t index) {
    size_t stride = at->op->pool->shape.head_size * (at->op->gated ? 2 : 1);
    return sk_cpu_row(&at->cpu->registers[SK_QUERIES], at->first_row + index / at->heads) +
           (at->first_head + index % at->heads) * stride;
}

/* One pass over the sinks, for rows whose window has rotated, or over the window. */
static void attend_pass(block *at, bool for_sinks) {
    const sk_cpu *cpu = at->cpu;
    size_t head_size = at->op->pool->shape.head_size;
    float scale = at->op->scale / (float)sk_kv_rotation(at->op->pool);
    int32_t first = INT32_MAX, end = 0;
    for (size_t i = 0; i < at->count; i++) {
        const sk_batch_row *row = sk_cpu_active_row(cpu, at->first_row + i / at->heads);
        query *q = &at->queries[i];
        sk_seen seen = sk_find_seen(row, at->op->pool->shape.reach, for_sinks);
        q->first = seen.first;
        q->end = seen.end;
        first = SK_MIN(first, q->first);
        end = SK_MAX(end, q->end);
    }
    for (size_t i = 0; end && i < at->count; i++) {
        size_t row = at->first_row + i / at->heads;
        float *vector = at->vectors + i * at->size;
        place_head(cpu, at->op->pool, &at->op->query_norm, query_head(at, i), cpu->active[row],
                   for_sinks && at->queries[i].end, vector);
        for (size_t j = 0; j < head_size; j++)
            vector[j] *= scale;
    }
    end = SK_ROUND_UP(end, SK_LANES);
    for (int32_t position = first - first % SK_LANES, next; position < end; position = next) {
        next = SK_MIN(end, SK_ROUND_UP(position + 1, SPAN));
        attend_span(at, position, next);
    }
}

static void attend_pool(block *at, const sk_attention *op) {
    at->op = op;
    for (size_t i = 0; i < SPAN_PAGES; i++)
        at->private_tiles[i].page = SK_NO_PAGE;
    attend_pass(at, true);
    attend_pass(at, false);
}

static size_t scratch_floats(const sk_kv_pool *pool) {
    return MAX_QUERIES * (3 * pool->padded_size + SCORE_STRIDE);
}

static void find_chains(block *at) {
    const size_t *rows = at->cpu->active + at->first_row;
    at->branch_start = sk_branch_start(at->cpu->batch, (int32_t)rows[0]);
    for (size_t i = 0; i < at->rows; i++) {
        if (!i || at->cpu->batch->rows[rows[i]].transient_parent != (int32_t)rows[i - 1])
            at->chains[at->chain_count++].first = i * at->heads;
        at->chains[at->chain_count - 1].count += at->heads;
        at->chains[at->chain_count - 1].last_row = (int32_t)rows[i];
    }
}

static void deliver(const block *at) {
    size_t head_size = at->op->pool->shape.head_size;
    for (size_t i = 0; i < at->count; i++) {
        float *out = sk_cpu_row(&at->cpu->registers[SK_INNER], at->first_row + i / at->heads) +
                     (at->first_head + i % at->heads) * head_size;
        float *result = at->results + i * at->size, factor = 1 / at->queries[i].sum;
        if (at->op->gated)
            at->cpu->options.kernels->sigmoid_gate(result, query_head(at, i) + head_size, result,
                                                   at->size);
        for (size_t j = 0; j < head_size; j++)
            out[j] = result[j] * factor;
    }
}

static void attend_block(void *context, size_t task, int thread) {
    const attention_job *job = context;
    const sk_cpu *cpu = job->cpu;
    const sk_kv_pool *pool = job->op->pool;
    size_t group = job->op->heads / pool->shape.heads;
    size_t index = task % job->block_count, part = task / job->block_count;
    size_t skipped_heads = part % job->tasks_a_head * job->heads_a_task;

    block at = {.cpu = cpu, .op = job->op, .size = pool->padded_size};
    at.first_row = cpu->block_starts[index];
    at.rows = cpu->block_starts[index + 1] - at.first_row;
    at.kv_head = part / job->tasks_a_head;
    at.first_head = at.kv_head * group + skipped_heads;
    at.heads = SK_MIN(job->heads_a_task, group - skipped_heads);
    at.count = at.rows * at.heads;
    at.vectors = sk_cpu_scratch(cpu, thread);
    at.results = at.vectors + MAX_QUERIES * at.size;
    at.span_sums = at.results + MAX_QUERIES * at.size;
    at.scores = at.span_sums + MAX_QUERIES * at.size;
    for (size_t i = 0; i < SPAN_PAGES; i++)
        at.private_tiles[i].bytes =
            (char *)(at.vectors + scratch_floats(pool)) + i * pool->tile_bytes;
    find_chains(&at);

    memset(at.results, 0, at.count * at.size * sizeof(float));
    for (size_t i = 0; i < at.count; i++)
        at.queries[i].max = -INFINITY;
    for (const sk_attention *op = job->op; op; op = op->also)
        attend_pool(&at, op);
    deliver(&at);
}

/* Whether the active row may join the block of the one before it. */
static bool continues(const sk_cpu *cpu, size_t active) {
    int32_t index = (int32_t)cpu->active[active], index_before = (int32_t)cpu->active[active - 1];
    const sk_batch_row *row = &cpu->batch->rows[index], *before = &cpu->batch->rows[index_before];
    if (row->timeline != before->timeline)
        return false;
    if (!row->request.transient)
        return !before->request.transient && row->position == before->position + 1;
    return row->transient_parent == index_before ||
           sk_branch_start(cpu->batch, index) == sk_branch_start(cpu->batch, index_before);
}

static size_t cut_blocks(sk_cpu *cpu, size_t most_rows) {
    size_t count = 1;
    cpu->block_starts[0] = 0;
    for (size_t i = 1; i < cpu->active_count; i++)
        if (i - cpu->block_starts[count - 1] == most_rows || !continues(cpu, i))
            cpu->block_starts[count++] = i;
    cpu->block_starts[count] = cpu->active_count;
    return count;
}

saker_status sk_cpu_attend(sk_backend *backend, const sk_attention *op, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    const sk_kv_pool *pool = op->pool;
    SK_TRY(sk_cpu_resize(&cpu->registers[SK_INNER], cpu->active_count,
                         op->heads * pool->shape.head_size, error));
    if (!cpu->active_count)
        return SAKER_OK;
    SK_TRY(sk_cpu_prepare_turns(cpu, op->rope, error));
    SK_TRY(sk_cpu_reserve_scratch(
        cpu, scratch_floats(pool) * sizeof(float) + SPAN_PAGES * pool->tile_bytes, error));
    if (!SK_RESERVE(cpu->block_starts, cpu->block_capacity, cpu->active_count + 1))
        return sk_fail_memory(error);

    /* The query heads of a K/V head share each tile, unless that would leave threads idle. */
    size_t group = op->heads / pool->shape.heads, most_heads = SK_MIN(group, (size_t)MAX_QUERIES);
    attention_job job = {cpu, op, .block_count = cut_blocks(cpu, MAX_QUERIES / most_heads)};
    size_t splits = SK_CEIL_DIV((size_t)backend->threads, job.block_count * pool->shape.heads);
    job.heads_a_task = SK_CEIL_DIV(most_heads, splits);
    job.tasks_a_head = SK_CEIL_DIV(group, job.heads_a_task);
    sk_pool_run(cpu->options.pool, job.block_count * job.tasks_a_head * pool->shape.heads,
                attend_block, &job);
    return SAKER_OK;
}
