/* Writing and reading a pool of entries. Every row's entry is first staged in the pool's type, so a
 * transient row is read with the bits that it would have if it stayed. */
#include <string.h>

#include "backend/cpu/branch.h"
#include "backend/cpu/latent/internal.h"
#include "kernel/scalar.h"

static char *staged_entry(const sk_kv_pool *pool, size_t row) {
    return (char *)pool->staged.data + row * sk_entry_bytes(pool);
}

static char *stored_entry(const sk_entry_layer *entries, const sk_batch_row *row,
                          int32_t position) {
    const sk_page_table *table = row->timeline->states[entries->state];
    return sk_kv_tile(entries->pool, table->slots[position / SK_PAGE_TOKENS], entries->layer, 0) +
           (size_t)position % SK_PAGE_TOKENS * sk_entry_bytes(entries->pool);
}

/* `values` has room for the padded size. */
static void write_entry(const sk_cpu *cpu, const sk_entry_layer *entries, size_t row,
                        float *values) {
    const sk_kernels *kernels = cpu->options.kernels;
    const sk_kv_pool *pool = entries->pool;
    size_t size = pool->padded_size;
    char *entry = staged_entry(pool, row);
    for (size_t i = 0; i < size; i++)
        values[i] = i < pool->shape.head_size ? sk_finite(values[i]) : 0;
    if (pool->type == SK_TYPE_F32)
        memcpy(entry, values, size * sizeof *values);
    if (pool->type == SK_TYPE_F16)
        kernels->to_f16((uint16_t *)entry, values, size);
    for (size_t i = 0; pool->type == SK_TYPE_I8 && i < size; i += SK_MAX_GROUP)
        ((float *)(entry + size))[i / SK_MAX_GROUP] =
            kernels->to_i8((int8_t *)entry + i, values + i, SK_MAX_GROUP);
    const sk_batch_row *own = &cpu->batch->rows[row];
    if (!own->request.transient)
        memcpy(stored_entry(entries, own, own->position), entry, sk_entry_bytes(pool));
}

static void remember_latent(const sk_cpu *cpu, const sk_latent_attention *op, size_t row) {
    const float *given = sk_cpu_row(&cpu->registers[SK_KEYS], row);
    float entry[SK_MAX_HEAD_SIZE], *rotary = entry + op->latent_size;
    sk_cpu_normalize(cpu->options.kernels, &op->latent_norm, given, op->latent_size, entry);
    memcpy(rotary, given + op->latent_size, sk_rotary_size(op) * sizeof *rotary);
    sk_cpu_turn(cpu, row, false, rotary);
    write_entry(cpu, &op->entries, row, entry);
}

static void remember_index_key(const sk_cpu *cpu, const sk_indexer *op, size_t row) {
    const float *given = sk_cpu_row(&cpu->registers[SK_INDEX_KEYS], row);
    size_t size = op->keys.pool->shape.head_size;
    float centred[SK_MAX_HEAD_SIZE], key[SK_MAX_HEAD_SIZE], sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += given[i];
    for (size_t i = 0; i < size; i++)
        centred[i] = given[i] - sum / (float)size;
    sk_cpu_normalize(cpu->options.kernels, &op->key_norm, centred, size, key);
    cpu->options.kernels->blend(key, 1, op->key_bias, 1, SK_ROUND_UP(size, SK_LANES));
    sk_cpu_turn(cpu, row, false, key);
    write_entry(cpu, &op->keys, row, key);
}

typedef struct remember_job {
    const sk_cpu *cpu;
    const sk_latent_attention *attention;
    const sk_indexer *indexer;
} remember_job;

static void remember_row(void *context, size_t row, int thread) {
    (void)thread;
    const remember_job *job = context;
    remember_latent(job->cpu, job->attention, row);
    if (job->indexer)
        remember_index_key(job->cpu, job->indexer, row);
}

static bool reserve_stage(sk_kv_pool *pool, size_t rows) {
    return sk_pages_reserve(&pool->staged, rows * sk_entry_bytes(pool));
}

saker_status sk_cpu_remember_latents(sk_backend *backend, const sk_latent_attention *attention,
                                     const sk_indexer *indexer, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    size_t rows = cpu->batch->count;
    if (!reserve_stage(attention->entries.pool, rows) ||
        (indexer && !reserve_stage(indexer->keys.pool, rows)))
        return sk_fail_memory(error);
    SK_TRY(sk_cpu_prepare_turns(cpu, attention->rope, error));
    sk_pool_run(cpu->options.pool, rows, remember_row, &(remember_job){cpu, attention, indexer});
    return SAKER_OK;
}

/* A product of one term converts a vector. */
static void convert(const sk_kernels *kernels, const void *from, sk_type type, float scale,
                    size_t size, float *out) {
    kernels->gemm(
        &(sk_gemm){.m = 1, .n = size, .k = 1, .a = &scale, .b = from, .c = out, .b_type = type});
}

static void read_entry(const sk_kernels *kernels, const sk_kv_pool *pool, const char *entry,
                       float *out) {
    size_t size = pool->padded_size;
    if (pool->type != SK_TYPE_I8)
        convert(kernels, entry, pool->type, 1, size, out);
    for (size_t i = 0; pool->type == SK_TYPE_I8 && i < size; i += SK_MAX_GROUP)
        convert(kernels, entry + i, SK_TYPE_I8, ((const float *)(entry + size))[i / SK_MAX_GROUP],
                SK_MAX_GROUP, out + i);
}

void sk_read_entries(const sk_cpu *cpu, const sk_entry_layer *entries, size_t row,
                     const sk_positions *positions, float *out) {
    const sk_batch_row *rows = cpu->batch->rows;
    int32_t ancestor = (int32_t)row, branch_start = sk_branch_start(cpu->batch, ancestor);
    for (int32_t i = positions->count; i--;) {
        int32_t position = sk_position_at(positions, i);
        while (position >= branch_start && rows[ancestor].position > position)
            ancestor = rows[ancestor].transient_parent;
        const char *entry = position >= branch_start ? staged_entry(entries->pool, (size_t)ancestor)
                                                     : stored_entry(entries, &rows[row], position);
        read_entry(cpu->options.kernels, entries->pool, entry,
                   out + (size_t)i * entries->pool->padded_size);
    }
}
