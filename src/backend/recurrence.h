/* The part of a back end that runs Gated DeltaNet.
 *
 * A recurrence's state cannot be cut back, so a step never changes one. It starts from a snapshot,
 * goes over the logged inputs of the rows since then, and writes new snapshots where it is given
 * room for them. */
#ifndef SK_BACKEND_RECURRENCE_H
#define SK_BACKEND_RECURRENCE_H

#include "backend/backend.h"

enum { SK_STRETCH_TOKENS = 8, SK_MAX_CONVOLUTION_TAPS = 8 };

typedef struct sk_recurrence_shape {
    size_t layers, key_heads, value_heads;
    size_t key_size, value_size;
    size_t taps; /* of the convolution */
} sk_recurrence_shape;

/* All queries, then all keys, then all values. */
static inline size_t sk_channel_count(const sk_recurrence_shape *shape) {
    return 2 * shape->key_heads * shape->key_size + shape->value_heads * shape->value_size;
}

typedef struct sk_piece_pool sk_piece_pool;

typedef enum sk_piece_kind {
    SK_LOG,      /* the inputs of a stretch's rows */
    SK_SNAPSHOT, /* the state after its last */
    SK_PIECE_KINDS
} sk_piece_kind;

/* A log or a snapshot, for all layers. A back end starts its own struct with this. */
typedef struct sk_piece {
    sk_piece_kind kind;
    bool filled; /* of a snapshot: set by the store, once the step that wrote it is committed */
    size_t references;
    uint64_t census; /* these two are the store's */
} sk_piece;

/* Why the store keeps a stretch's pieces for longer than the next steps need them. */
typedef enum sk_landmark { SK_NO_LANDMARK, SK_WAYPOINT, SK_MARK } sk_landmark;

/* The SK_STRETCH_TOKENS positions before `end`, which is a multiple of that. */
typedef struct sk_stretch {
    int32_t end;
    sk_landmark landmark;
    sk_piece *pieces[SK_PIECE_KINDS]; /* either may be NULL */
} sk_stretch;

/* A timeline's state in a pool. Logs lead from its latest snapshot, or from position 0, to its
 * end. */
typedef struct sk_history {
    sk_stretch *stretches; /* [count], in order, with gaps */
    size_t count, capacity;
} sk_history;

/* The latest snapshot that is filled and not after `position`; or a stretch that ends at 0. */
static inline sk_stretch sk_history_base(const sk_history *history, int32_t position) {
    for (size_t i = history->count; i--;) {
        const sk_stretch *stretch = &history->stretches[i];
        const sk_piece *snapshot = stretch->pieces[SK_SNAPSHOT];
        if (stretch->end <= position && snapshot && snapshot->filled)
            return *stretch;
    }
    return (sk_stretch){0};
}

/* The piece of the stretch that `position` lies in, or NULL. */
static inline sk_piece *sk_history_piece(const sk_history *history, int32_t position,
                                         sk_piece_kind kind) {
    for (size_t i = history->count; i-- && history->stretches[i].end > position;)
        if (history->stretches[i].end - position <= SK_STRETCH_TOKENS)
            return history->stretches[i].pieces[kind];
    return NULL;
}

/* From SK_CHANNELS, SK_STRENGTHS and SK_DECAYS to SK_INNER. For each value head:
 *
 *     query, key, value = silu(the causal convolution of the channels)
 *     strength = sigmoid(SK_STRENGTHS)
 *     decay = exp(rate x softplus(SK_DECAYS + bias))
 *     output = norm(the delta rule) x silu(SK_GATES)
 *
 * The rule takes keys of length 1, and queries of length 1 / sqrt(key_size). */
typedef struct sk_recurrence {
    sk_piece_pool *pool;
    size_t pool_layer;
    size_t state;                /* which of a timeline's states is its history */
    const float *convolution;    /* [taps][channels], the earliest row's first */
    const float *rates, *biases; /* [value_heads] */
    sk_norm norm;
    bool tiled_heads; /* value head h takes key head h % key_heads, and not its neighbours' */
} sk_recurrence;

typedef struct sk_recurrence_ops {
    saker_status (*pool_create)(sk_backend *backend, sk_recurrence_shape shape,
                                sk_piece_pool **pool, saker_error *error);
    void (*pool_destroy)(sk_piece_pool *pool);
    size_t (*piece_bytes)(const sk_piece_pool *pool, sk_piece_kind kind);
    /* `source` is a piece to copy, or NULL. The new one is {kind}. */
    saker_status (*piece_create)(sk_piece_pool *pool, sk_piece_kind kind, const sk_piece *source,
                                 sk_piece **piece, saker_error *error);
    void (*piece_destroy)(sk_piece_pool *pool, sk_piece *piece);
    /* A piece as [piece_bytes] that any pool of the same format can take back. */
    uint64_t (*piece_format)(const sk_piece_pool *pool);
    void (*piece_export)(const sk_piece_pool *pool, const sk_piece *piece, void *bytes);
    void (*piece_import)(sk_piece_pool *pool, sk_piece *piece, const void *bytes);

    /* Runs all rows of the step. Those that stay go into the logs that their histories have for
     * them, and every snapshot on their way is written. */
    saker_status (*recur)(sk_backend *backend, const sk_recurrence *recurrence, saker_error *error);
} sk_recurrence_ops;

#endif
