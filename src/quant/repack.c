/* Matrices that are already quantized, in other layouts. */
#include "base/number.h"
#include "quant/pack.h"

typedef struct mlx_job {
    const sk_mlx_matrix *source;
    const sk_matrix *packed;
} mlx_job;

static void read_bit_stream(const uint8_t *bytes, int bits, uint8_t *codes, size_t count) {
    uint32_t held = 0;
    int held_bits = 0;
    for (size_t i = 0; i < count; i++, held >>= bits, held_bits -= bits) {
        if (held_bits < bits) {
            held |= (uint32_t)*bytes++ << held_bits;
            held_bits += 8;
        }
        codes[i] = (uint8_t)(held & ((1u << bits) - 1));
    }
}

static void repack_panel(void *context, size_t panel, int thread) {
    (void)thread;
    const mlx_job *job = context;
    const sk_mlx_matrix *source = job->source;
    size_t size = (size_t)job->packed->encoding.group;
    size_t end = SK_MIN((panel + 1) * SK_PANEL_ROWS, source->rows);
    for (size_t row = panel * SK_PANEL_ROWS; row < end; row++)
        for (size_t column = 0; column < source->columns; column += size) {
            size_t index = row * source->columns + column, scale = index / (size_t)source->group;
            sk_row_group group;
            sk_read_floats(&group.scale, source->scales, source->scale_type, scale, 1);
            sk_read_floats(&group.bias, source->biases, source->scale_type, scale, 1);
            read_bit_stream((const uint8_t *)source->codes + index * (size_t)source->bits / 8,
                            source->bits, group.codes, size);
            sk_write_group(job->packed, row, column, &group);
        }
}

saker_status sk_repack_mlx(sk_pool *pool, const sk_mlx_matrix *source, sk_packed *packed,
                           saker_error *error) {
    /* A group of 128 becomes two with one scale, since an input's scale must cover fewer. */
    sk_encoding encoding = {.bits = source->bits,
                            .group = SK_MIN(source->group, SK_MAX_GROUP),
                            .scale_type = source->scale_type,
                            .has_bias = true};
    SK_TRY(sk_packed_reset(packed, source->rows, source->columns, encoding, error));
    sk_pool_run(pool, SK_CEIL_DIV(source->rows, SK_PANEL_ROWS), repack_panel,
                &(mlx_job){source, &packed->matrix});
    return SAKER_OK;
}
