/* Engram: rows of a table, picked by the last few tokens and added through a gate. */
#include "backend/cpu/internal.h"
#include "backend/ngrams.h"
#include "kernel/scalar.h"

static void look_up_row(const sk_cpu *cpu, const void *table, size_t row, float *room) {
    (void)room;
    sk_read_ngrams(table, cpu->batch, sk_cpu_active_row(cpu, row),
                   sk_cpu_row(&cpu->registers[SK_INNER], row));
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
