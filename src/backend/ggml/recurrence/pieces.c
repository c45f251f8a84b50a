/* Logs and snapshots on the device. The first cell of each kind stays zeros, which is the state at
 * position 0. */
#include <stdlib.h>

#include "backend/ggml/recurrence/internal.h"
#include "base/hash.h"

enum { LEAST_STATE_SIZE = 32 };

static saker_status pool_create(sk_backend *backend, sk_recurrence_shape shape,
                                sk_piece_pool **created, saker_error *error) {
    sk_gpu_pieces *pool = calloc(1, sizeof *pool);
    if (!pool)
        return sk_fail_memory(error);
    size_t size = LEAST_STATE_SIZE, inputs = sk_channel_count(&shape) + 2 * shape.value_heads;
    while (size < SK_MAX(shape.key_size, shape.value_size))
        size *= 2;
    pool->shape = shape;
    pool->state_size = size;
    sk_gpu *gpu = (sk_gpu *)backend;
    sk_cell_side log = {inputs, SK_STRETCH_TOKENS}, last_rows = {inputs, shape.taps - 1};
    sk_cell_side states = {size * size * shape.value_heads, 1};
    pool->cells[SK_LOG] = (sk_cells){gpu, GGML_TYPE_F32, shape.layers, 1, {log}, .reserved = 1};
    pool->cells[SK_SNAPSHOT] =
        (sk_cells){gpu, GGML_TYPE_F32, shape.layers, 2, {last_rows, states}, .reserved = 1};
    *created = (sk_piece_pool *)pool;
    return SAKER_OK;
}

static void pool_destroy(sk_piece_pool *pool) {
    sk_gpu_pieces *self = (sk_gpu_pieces *)pool;
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
        sk_cells_free(&self->cells[kind]);
    sk_route_free(&self->route);
    free(self);
}

static const sk_cells *cells_of(const sk_piece_pool *pool, sk_piece_kind kind) {
    return &((const sk_gpu_pieces *)pool)->cells[kind];
}

static int32_t cell_of(const sk_piece *piece) {
    return ((const sk_gpu_piece *)piece)->cell;
}

static size_t piece_bytes(const sk_piece_pool *pool, sk_piece_kind kind) {
    return sk_cell_bytes(cells_of(pool, kind));
}

static saker_status piece_create(sk_piece_pool *pool, sk_piece_kind kind, const sk_piece *source,
                                 sk_piece **created, saker_error *error) {
    sk_gpu_piece *piece = calloc(1, sizeof *piece);
    if (!piece)
        return sk_fail_memory(error);
    piece->piece.kind = kind;
    saker_status status = sk_cells_take(&((sk_gpu_pieces *)pool)->cells[kind],
                                        source ? cell_of(source) : SK_NO_CELL, &piece->cell, error);
    if (status == SAKER_OK)
        *created = &piece->piece;
    else
        free(piece);
    return sk_error_context(status, error, "the recurrent state");
}

static void piece_destroy(sk_piece_pool *pool, sk_piece *piece) {
    sk_cells_give_back(&((sk_gpu_pieces *)pool)->cells[piece->kind], cell_of(piece));
    free(piece);
}

static uint64_t piece_format(const sk_piece_pool *pool) {
    return sk_mix(sk_cell_format(cells_of(pool, SK_LOG))) ^
           sk_cell_format(cells_of(pool, SK_SNAPSHOT));
}

static void piece_export(const sk_piece_pool *pool, const sk_piece *piece, void *bytes) {
    sk_cell_export(cells_of(pool, piece->kind), cell_of(piece), bytes);
}

static void piece_import(sk_piece_pool *pool, sk_piece *piece, const void *bytes) {
    sk_cell_import(&((sk_gpu_pieces *)pool)->cells[piece->kind], cell_of(piece), bytes);
}

const sk_recurrence_ops sk_gpu_recurrence_ops = {
    .pool_create = pool_create,
    .pool_destroy = pool_destroy,
    .piece_bytes = piece_bytes,
    .piece_create = piece_create,
    .piece_destroy = piece_destroy,
    .piece_format = piece_format,
    .piece_export = piece_export,
    .piece_import = piece_import,
    .recur = sk_gpu_recur,
};
