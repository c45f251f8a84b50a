/* Matrices that have to become floats: FP8, which no packed layout holds, and those that a block
 * reads in both directions. */
#include <math.h>
#include <stdatomic.h>

#include "base/half.h"
#include "base/number.h"
#include "quant/pack.h"

typedef struct widening {
    const sk_matrix *source;
    const sk_foreign_matrix *foreign;
    const sk_matrix *widened;
    float *rooms; /* [threads][room] */
    size_t room;
    atomic_bool damaged;
} widening;

static void widen_row(void *context, size_t row, int thread) {
    widening *job = context;
    size_t columns = job->widened->columns;
    float *values = job->rooms + (size_t)thread * job->room;
    if (job->foreign->read_row)
        job->foreign->read_row(job->foreign, row, values);
    else
        sk_matrix_row(job->source, row, values);
    bool halves = job->widened->type == SK_TYPE_F16, sound = true;
    for (size_t i = 0; i < columns; i++)
        sound &= fabsf(values[i]) <= (halves ? SK_F16_MAX : 0x1.fffffep127f);
    if (!sound)
        job->damaged = true;
    if (!halves)
        memcpy((float *)job->widened->data + row * columns, values, columns * sizeof *values);
    for (size_t i = 0; halves && i < columns; i++)
        ((uint16_t *)job->widened->data)[row * columns + i] = sk_to_f16(values[i]);
}

static saker_status widen(sk_pool *pool, widening *job, saker_error *error) {
    sk_pages rooms = {0};
    job->room = SK_ROUND_UP(job->source->columns, SK_MAX_GROUP);
    if (!sk_pages_reserve(&rooms, (size_t)sk_pool_size(pool) * job->room * sizeof(float)))
        return sk_fail_memory(error);
    job->rooms = rooms.data;
    sk_pool_run(pool, job->source->rows, widen_row, job);
    sk_pages_free(&rooms);
    if (job->damaged)
        return sk_fail(error, SAKER_ERROR_FORMAT, "some of its weights are not finite");
    return SAKER_OK;
}

saker_status sk_widen(sk_pool *pool, const sk_matrix *source, const sk_foreign_matrix *foreign,
                      sk_type type, sk_packed *widened, saker_error *error) {
    widened->matrix = (sk_matrix){source->rows, source->columns, .type = type};
    if (!sk_pages_reserve(&widened->memory, sk_matrix_bytes(&widened->matrix)))
        return sk_fail_memory(error);
    widened->matrix.data = widened->memory.data;
    sk_packed repacked = {0};
    widening job = {foreign->read ? &repacked.matrix : source, foreign,
                    .widened = &widened->matrix};
    saker_status status = foreign->read ? sk_repack(pool, foreign, &repacked, error) : SAKER_OK;
    if (status == SAKER_OK)
        status = widen(pool, &job, error);
    sk_pages_free(&repacked.memory);
    return status;
}
