/* What the files of the CPU's recurrence share: pieces in main memory.
 *
 * A snapshot's layer is [value head] states, as sk_delta_rule stores them, and then the channels of
 * the last taps - 1 rows. A log's layer is [SK_STRETCH_TOKENS] rows of channels, strengths and
 * decays. */
#ifndef SK_BACKEND_CPU_RECURRENCE_INTERNAL_H
#define SK_BACKEND_CPU_RECURRENCE_INTERNAL_H

#include "backend/cpu/internal.h"
#include "backend/route.h"

/* Saved state holds pieces as they are. Raise this with any change to the layout above. */
enum { SK_PIECE_LAYOUT_VERSION = 1 };

enum { SK_MAX_LEG_NODES = 64 };

typedef struct sk_cpu_piece {
    sk_piece piece;
    sk_pages memory;
} sk_cpu_piece;

/* Decoding gives back a piece of each kind for each that it takes, but some steps later. */
enum { SK_SPARE_PIECES = 2 };

struct sk_piece_pool {
    sk_recurrence_shape shape;
    size_t layer_floats[SK_PIECE_KINDS];
    size_t layers;  /* that a piece has room for: 1 if they share it */
    sk_pages zeros; /* a snapshot's layer: the state at position 0 */
    sk_cpu_piece *spares[SK_PIECE_KINDS][SK_SPARE_PIECES];
    size_t spare_counts[SK_PIECE_KINDS];
    sk_route route;
};

static inline float *sk_piece_layer(const sk_piece_pool *pool, const sk_piece *piece,
                                    size_t layer) {
    float *data = ((const sk_cpu_piece *)piece)->memory.data;
    return data + layer % pool->layers * pool->layer_floats[piece->kind];
}

/* Where a head's state starts in a snapshot's layer. The rows come after the last head. */
static inline size_t sk_head_offset(const sk_recurrence_shape *shape, size_t head) {
    return head * shape->key_size * shape->value_size;
}

/* recur.c */
saker_status sk_cpu_recur(sk_backend *backend, const sk_recurrence *op, saker_error *error);

#endif
