/* Engram: rows of a table, picked by the last few tokens and added through a gate. */
#include "backend/cpu/internal.h"
#include "base/file.h"
#include "kernel/scalar.h"

/* From the row's own token backwards: through its transient ancestors, then its sequence. */
static void find_classes(const sk_batch *batch, const sk_batch_row *row, const uint32_t *classes,
                         uint64_t recent[SK_MAX_NGRAM]) {
    const saker_token *history = row->history;
    int32_t position = row->position;
    for (size_t k = 0; k < SK_MAX_NGRAM; k++, position--) {
        recent[k] = classes[row ? row->request.token : position >= 0 ? history[position] : 0];
        row =
            row && row->transient_parent != SK_NO_ROW ? &batch->rows[row->transient_parent] : NULL;
    }
}

static const void *pick(const sk_ngram_table *table, size_t index,
                        const uint64_t recent[SK_MAX_NGRAM]) {
    const sk_ngram_hash *hash = &table->hashes[index];
    const sk_matrix *matrix = table->matrix;
    uint64_t mixed = 0;
    for (size_t k = 0; k < SK_MAX_NGRAM; k++)
        mixed ^= recent[k] * hash->multipliers[k];
    size_t picked = hash->first_row + mixed % hash->rows;
    return (const char *)matrix->data + picked * matrix->columns * sk_type_size(matrix->type);
}

/* All of a token's rows are requested before the first is read, so that those which are still on
 * the disk cost one wait. */
static void look_up_row(const sk_cpu *cpu, const void *op, size_t row, float *room) {
    (void)room;
    const sk_ngram_table *table = op;
    size_t columns = table->matrix->columns;
    sk_type type = table->matrix->type;
    uint64_t recent[SK_MAX_NGRAM];
    find_classes(cpu->batch, sk_cpu_active_row(cpu, row), table->classes, recent);
    for (size_t i = 0; i < table->hash_count; i++)
        sk_file_request(pick(table, i, recent), columns * sk_type_size(type));
    float *out = sk_cpu_row(&cpu->registers[SK_INNER], row);
    for (size_t i = 0; i < table->hash_count; i++)
        sk_read_floats(out + i * columns, pick(table, i, recent), type, 0, columns);
}

saker_status sk_cpu_look_up(sk_backend *backend, const sk_ngram_table *table, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    SK_TRY(sk_cpu_resize(&cpu->registers[SK_INNER], cpu->active_count,
                         table->hash_count * table->matrix->columns, error));
    return sk_cpu_each_row(cpu, 0, look_up_row, table, error);
}

static void recall_row(const sk_cpu *cpu, const void *norm, size_t row, float *room) {
    const sk_kernels *kernels = cpu->options.kernels;
    const sk_cpu_rows *registers = cpu->registers;
    size_t width = registers[SK_RESIDUAL].width, padded = SK_ROUND_UP(width, SK_LANES);
    float *residual = sk_cpu_row(&registers[SK_RESIDUAL], row);
    const float *query = sk_cpu_normalize(kernels, norm, residual, width, room);
    const float *key = sk_cpu_normalize(kernels, norm, sk_cpu_row(&registers[SK_KEYS], row), width,
                                        room + sk_cpu_stride(width));
    float score = kernels->sum_products(query, key, padded) / sqrtf((float)width);
    float root = score == 0 ? 0 : copysignf(sqrtf(fmaxf(fabsf(score), 1e-6f)), score);
    kernels->blend(residual, 1, sk_cpu_row(&registers[SK_VALUES], row), 1 / (1 + sk_exp(-root)),
                   padded);
}

saker_status sk_cpu_recall(sk_backend *backend, const sk_norm *norm, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    size_t room = 2 * sk_cpu_stride(cpu->registers[SK_RESIDUAL].width);
    return sk_cpu_each_row(cpu, room, recall_row, norm, error);
}
