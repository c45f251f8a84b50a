/* Logs and snapshots in main memory. */
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/recurrence/internal.h"
#include "base/hash.h"

static void free_piece(sk_cpu_piece *piece) {
    sk_pages_free(&piece->memory);
    free(piece);
}

static void pool_destroy(sk_piece_pool *pool) {
    for (sk_piece_kind kind = 0; kind < SK_PIECE_KINDS; kind++)
        while (pool->spare_counts[kind])
            free_piece(pool->spares[kind][--pool->spare_counts[kind]]);
    sk_pages_free(&pool->zeros);
    sk_route_free(&pool->route);
    free(pool);
}

static saker_status pool_create(sk_backend *backend, sk_recurrence_shape shape,
                                sk_piece_pool **created, saker_error *error) {
    sk_piece_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return sk_fail_memory(error);
    size_t channels = sk_channel_count(&shape);
    pool->shape = shape;
    pool->layers = ((sk_cpu *)backend)->options.single_step ? 1 : shape.layers;
    pool->layer_floats[SK_LOG] = SK_STRETCH_TOKENS * (channels + 2 * shape.value_heads);
    pool->layer_floats[SK_SNAPSHOT] =
        sk_head_offset(&shape, shape.value_heads) + (shape.taps - 1) * channels;
    if (!sk_pages_reserve(&pool->zeros, pool->layer_floats[SK_SNAPSHOT] * sizeof(float))) {
        pool_destroy(pool);
        return sk_fail_memory(error);
    }
    *created = pool;
    return SAKER_OK;
}

static size_t piece_bytes(const sk_piece_pool *pool, sk_piece_kind kind) {
    return pool->layers * pool->layer_floats[kind] * sizeof(float);
}

static uint64_t piece_format(const sk_piece_pool *pool) {
    uint64_t facts[] = {SK_PIECE_LAYOUT_VERSION, SK_STRETCH_TOKENS, piece_bytes(pool, SK_LOG),
                        piece_bytes(pool, SK_SNAPSHOT)};
    return sk_hash(0, facts, sizeof facts);
}

static void piece_export(const sk_piece_pool *pool, const sk_piece *piece, void *bytes) {
    memcpy(bytes, sk_piece_layer(pool, piece, 0), piece_bytes(pool, piece->kind));
}

static void piece_import(sk_piece_pool *pool, sk_piece *piece, const void *bytes) {
    memcpy(sk_piece_layer(pool, piece, 0), bytes, piece_bytes(pool, piece->kind));
}

static sk_cpu_piece *take_piece(sk_piece_pool *pool, sk_piece_kind kind) {
    if (pool->spare_counts[kind])
        return pool->spares[kind][--pool->spare_counts[kind]];
    sk_cpu_piece *piece = calloc(1, sizeof *piece);
    if (piece && sk_pages_reserve(&piece->memory, piece_bytes(pool, kind)))
        return piece;
    free(piece);
    return NULL;
}

static saker_status piece_create(sk_piece_pool *pool, sk_piece_kind kind, const sk_piece *source,
                                 sk_piece **created, saker_error *error) {
    sk_cpu_piece *piece = take_piece(pool, kind);
    if (!piece)
        return sk_fail(error, SAKER_ERROR_MEMORY, "out of memory for the recurrent state");
    piece->piece = (sk_piece){.kind = kind};
    if (source)
        piece_export(pool, source, piece->memory.data);
    *created = &piece->piece;
    return SAKER_OK;
}

static void piece_destroy(sk_piece_pool *pool, sk_piece *piece) {
    size_t *count = &pool->spare_counts[piece->kind];
    if (*count < SK_SPARE_PIECES)
        pool->spares[piece->kind][(*count)++] = (sk_cpu_piece *)piece;
    else
        free_piece((sk_cpu_piece *)piece);
}

const sk_recurrence_ops sk_cpu_recurrence_ops = {
    .pool_create = pool_create,
    .pool_destroy = pool_destroy,
    .piece_bytes = piece_bytes,
    .piece_create = piece_create,
    .piece_destroy = piece_destroy,
    .piece_format = piece_format,
    .piece_export = piece_export,
    .piece_import = piece_import,
    .recur = sk_cpu_recur,
};
