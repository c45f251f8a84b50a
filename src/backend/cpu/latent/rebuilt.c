/* The rebuilt form: each head's keys and values are made anew from the entries, a page at a time,
 * for all rows that follow one another. That is dear for one row, and pays for hundreds.
 *
 * A position keeps its place in its page, and one that a row does not see adds exactly zero. So a
 * row's bits do not depend on the others. */
#include <math.h>
#include <string.h>

#include "backend/cpu/latent/internal.h"
#include "base/buffer.h"

enum { MAX_BLOCK_ROWS = 1024, TILE_ROWS = 96 };

typedef struct reader {
    sk_positions unread; /* of this part of its view */
    sk_softmax softmax;
} reader;

/* One head of active rows that each follow the one before. */
typedef struct block {
    const sk_cpu *cpu;
    const sk_latent_attention *op;
    size_t head, first_row, rows;
    size_t key_size, key_stride, value_size, value_stride; /* the sizes are padded */
    reader *readers;                                       /* [rows] */
    float *queries, *results; /* [rows][key_stride], and [rows][value_stride] */
    float *entries;           /* [SK_SPAN][the pool's padded size] */
    float *keys, *values;     /* [SK_SPAN][key_size], and [SK_SPAN][value_stride] */
    float *scores;            /* [TILE_ROWS][SK_SPAN_STRIDE] */
    float *room;
} block;

/* Points the block's arrays into `memory`, unless that is NULL, and returns their bytes. */
static size_t lay_out(block *at, char *memory) {
    const sk_latent_attention *op = at->op;
    at->key_size = SK_ROUND_UP(op->keys.size + sk_rotary_size(op), SK_STRIP_ROWS);
    at->key_stride = sk_cpu_stride(at->key_size);
    at->value_size = SK_ROUND_UP(op->values.size, SK_LANES);
    at->value_stride = sk_vector_stride(op->values.size);
    const struct {
        float **array;
        size_t count;
    } arrays[] = {{&at->queries, at->rows * at->key_stride},
                  {&at->results, at->rows * at->value_stride},
                  {&at->entries, SK_SPAN * op->entries.pool->padded_size},
                  {&at->keys, SK_SPAN * at->key_size},
                  {&at->values, SK_SPAN * at->value_stride},
                  {&at->scores, TILE_ROWS * SK_SPAN_STRIDE},
                  {&at->room, sk_expansion_room(op)}};
    size_t bytes = SK_ROUND_UP(at->rows * sizeof *at->readers, 64);
    at->readers = (reader *)memory;
    for (size_t i = 0; i < SK_COUNT(arrays); bytes += arrays[i++].count * sizeof(float))
        *arrays[i].array = memory ? (float *)(memory + bytes) : NULL;
    return bytes;
}

/* Makes the keys and values of `span`, which lies within a page, at their places in that. */
static void rebuild(const block *at, const sk_positions *span) {
    const sk_kernels *kernels = at->cpu->options.kernels;
    const sk_latent_attention *op = at->op;
    size_t lane = (size_t)span->first % SK_SPAN, whole = op->keys.size + sk_rotary_size(op);
    sk_vectors entries = {at->entries, (size_t)span->count, op->entries.pool->padded_size};
    float *keys = at->keys + lane * at->key_size;
    memset(at->keys, 0, lane * at->key_size * sizeof(float));
    memset(at->values, 0, lane * at->value_stride * sizeof(float));
    sk_read_entries(at->cpu, &op->entries, at->cpu->active[at->first_row + at->rows - 1], span,
                    at->entries);
    sk_expand(kernels, &op->keys, op->latent_size, at->head, SK_FROM_LATENTS, entries, keys,
              at->key_size, at->room);
    sk_expand(kernels, &op->values, op->latent_size, at->head, SK_FROM_LATENTS, entries,
              at->values + lane * at->value_stride, at->value_stride, at->room);
    for (size_t i = 0; i < entries.count; i++, keys += at->key_size) {
        memcpy(keys + op->keys.size, entries.values + i * entries.stride + op->latent_size,
               sk_rotary_size(op) * sizeof *keys);
        memset(keys + whole, 0, (at->key_size - whole) * sizeof *keys);
    }
}

static int32_t next_position(const reader *row) {
    return row->unread.count ? sk_position_at(&row->unread, 0) : INT32_MAX;
}

/* Turns a row's scores for the page that ends at `end` into weights. */
static void weigh(const block *at, size_t index, int32_t end, float *scores) {
    reader *row = &at->readers[index];
    if (next_position(row) >= end) {
        memset(scores, 0, SK_SPAN * sizeof *scores);
        return;
    }
    sk_positions *unread = &row->unread;
    int32_t seen = 0;
    for (int32_t position = end - SK_SPAN; position < end; position++)
        if (seen < unread->count && sk_position_at(unread, seen) == position)
            seen++;
        else
            scores[position % SK_SPAN] = -INFINITY;
    *unread = (sk_positions){unread->list ? unread->list + seen : NULL, unread->first + seen,
                             unread->count - seen};
    sk_weigh_span(at->cpu->options.kernels, &row->softmax, scores,
                  at->results + index * at->value_stride, at->value_size);
}

/* For the first `lanes` positions of the page that ends at `end`. */
static void attend_page(const block *at, size_t lanes, int32_t end) {
    const sk_kernels *kernels = at->cpu->options.kernels;
    sk_vectors keys = {at->keys, lanes, at->key_size},
               values = {at->values, lanes, at->value_stride};
    for (size_t first = 0, count; first < at->rows; first += count) {
        count = 1;
        if (next_position(&at->readers[first]) >= end)
            continue;
        count = SK_MIN(at->rows - first, (size_t)TILE_ROWS);
        sk_vectors queries = {at->queries + first * at->key_stride, count, at->key_stride};
        sk_vectors results = {at->results + first * at->value_stride, count, at->value_stride};
        sk_score_span(kernels, queries, keys, at->scores);
        for (size_t i = 0; i < count; i++)
            weigh(at, first + i, end, at->scores + i * SK_SPAN_STRIDE);
        sk_sum_span(kernels, at->scores, values, at->value_size, results);
    }
}

static void attend_part(const block *at, size_t part) {
    const sk_cpu *cpu = at->cpu;
    const sk_latent_attention *op = at->op;
    int32_t last = -1;
    for (size_t i = 0; i < at->rows; i++) {
        size_t row = at->first_row + i;
        sk_positions seen = sk_find_view(cpu, cpu->active[row], op->sparse).parts[part];
        at->readers[i].unread = seen;
        if (seen.count)
            last = SK_MAX(last, sk_position_at(&seen, seen.count - 1));
    }
    for (size_t i = 0; last >= 0 && i < at->rows; i++) {
        float *query = at->queries + i * at->key_stride;
        size_t row = at->first_row + i;
        sk_place_query(cpu, op, row, at->head, at->readers[i].unread.count ? part : SK_WINDOW,
                       sk_latent_query(cpu, op, row, at->head), op->keys.size, query);
    }
    for (;;) {
        int32_t first = INT32_MAX;
        for (size_t i = 0; i < at->rows; i++)
            first = SK_MIN(first, next_position(&at->readers[i]));
        if (first == INT32_MAX)
            return;
        int32_t end = SK_ROUND_UP(first + 1, SK_SPAN);
        sk_positions span = {.first = first, .count = SK_MIN(end, last + 1) - first};
        rebuild(at, &span);
        attend_page(at, (size_t)first % SK_SPAN + (size_t)span.count, end);
    }
}

static void attend_block(void *context, size_t task, int thread) {
    block at = *(const block *)context;
    const size_t *starts = at.cpu->block_starts + task / at.op->heads;
    at.head = task % at.op->heads;
    at.first_row = starts[0];
    at.rows = starts[1] - starts[0];
    lay_out(&at, sk_cpu_scratch(at.cpu, thread));
    memset(at.results, 0, at.rows * at.value_stride * sizeof(float));
    for (size_t i = 0; i < at.rows; i++)
        at.readers[i].softmax = (sk_softmax){-INFINITY, 0};
    for (size_t part = 0; part < SK_VIEW_PARTS; part++)
        attend_part(&at, part);
    for (size_t i = 0; i < at.rows; i++) {
        float *result = at.results + i * at.value_stride;
        at.cpu->options.kernels->blend(result, 1 / at.readers[i].softmax.sum, result, 0,
                                       at.value_size);
        memcpy(sk_latent_result(at.cpu, at.op, at.first_row + i, at.head), result,
               at.op->values.size * sizeof *result);
    }
}

/* Whether the active row sees, up to the one before it, what that one sees. */
static bool follows(const sk_cpu *cpu, size_t active) {
    const sk_batch_row *row = sk_cpu_active_row(cpu, active);
    const sk_batch_row *before = sk_cpu_active_row(cpu, active - 1);
    if (row->timeline != before->timeline || row->position != before->position + 1)
        return false;
    return row->transient_parent ==
           (before->request.transient ? (int32_t)cpu->active[active - 1] : SK_NO_ROW);
}

saker_status sk_attend_rebuilt(sk_cpu *cpu, const sk_latent_attention *op, saker_error *error) {
    block job = {cpu, op, .rows = SK_MIN(cpu->active_count, (size_t)MAX_BLOCK_ROWS)};
    SK_TRY(sk_cpu_reserve_scratch(cpu, lay_out(&job, NULL), error));
    if (!SK_RESERVE(cpu->block_starts, cpu->block_capacity, cpu->active_count + 1))
        return sk_fail_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < cpu->active_count; i++)
        if (!i || i - cpu->block_starts[count - 1] == MAX_BLOCK_ROWS || !follows(cpu, i))
            cpu->block_starts[count++] = i;
    cpu->block_starts[count] = cpu->active_count;
    sk_pool_run(cpu->options.pool, count * op->heads, attend_block, &job);
    return SAKER_OK;
}
