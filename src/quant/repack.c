/* Matrices that are already quantized, in other layouts. */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/number.h"
#include "quant/pack.h"

typedef struct repacking {
    const sk_foreign_matrix *source;
    const sk_matrix *packed;
    atomic_bool damaged;
} repacking;

static void write_block(const repacking *job, size_t row, size_t column,
                        const sk_foreign_block *block) {
    const sk_encoding *encoding = &job->packed->encoding;
    size_t size = (size_t)encoding->group, subgroups = (size_t)sk_subgroup_count(encoding);
    sk_row_group group;
    group.scale = block->scale;
    group.bias = block->bias;
    for (size_t i = 0; i * size < job->source->block_columns; i++) {
        for (size_t k = 0; encoding->subgroup && k < subgroups; k++) {
            group.subscales[k] = block->subscales[i * subgroups + k];
            group.subbiases[k] = block->subbiases[i * subgroups + k];
        }
        for (size_t k = 0; k < size; k += SK_UNIT_COLUMNS)
            memcpy(group.codes + k, block->codes + i * size + k, SK_UNIT_COLUMNS);
        sk_write_group(job->packed, row, column + i * size, &group);
    }
}

static void repack_panel(void *context, size_t panel, int thread) {
    (void)thread;
    repacking *job = context;
    const sk_foreign_matrix *source = job->source;
    size_t end = SK_MIN((panel + 1) * SK_PANEL_ROWS, source->rows);
    size_t blocks = source->columns / source->block_columns;
    sk_foreign_block block = {0};
    for (size_t row = panel * SK_PANEL_ROWS; row < end; row++)
        for (size_t i = 0; i < blocks; i++) {
            for (size_t k = 0; k < source->block_columns; k += SK_UNIT_COLUMNS)
                memset(block.codes + k, 0, SK_UNIT_COLUMNS);
            source->read(source, row * blocks + i, &block);
            if (!isfinite(block.scale) || !isfinite(block.bias))
                job->damaged = true;
            write_block(job, row, i * source->block_columns, &block);
        }
}

saker_status sk_repack(sk_pool *pool, const sk_foreign_matrix *source, sk_packed *packed,
                       saker_error *error) {
    SK_TRY(sk_packed_reset(packed, source->rows, source->columns, source->encoding, error));
    repacking job = {source, &packed->matrix, false};
    sk_pool_run(pool, SK_CEIL_DIV(source->rows, SK_PANEL_ROWS), repack_panel, &job);
    if (job.damaged)
        return sk_fail(error, SAKER_ERROR_FORMAT, "a scale or bias is infinite or not a number");
    return SAKER_OK;
}
