/* What the files of the CPU's recurrence share: pieces in main memory, and the plan of one layer.
 *
 * A snapshot's layer is [value head] states, as sk_delta_rule stores them, and then the channels of
 * the last taps - 1 rows. A log's layer is [SK_STRETCH_TOKENS] rows of channels, strengths and
 * decays. */
#ifndef SK_BACKEND_CPU_RECURRENCE_INTERNAL_H
#define SK_BACKEND_CPU_RECURRENCE_INTERNAL_H

#include "backend/cpu/internal.h"
#include "backend/recurrence.h"

/* Saved state holds pieces as they are. Raise this with any change to the layout above. */
enum { SK_PIECE_LAYOUT_VERSION = 1 };

enum { SK_NO_NODE = -1, SK_MAX_LEG_NODES = 64 };

/* A row of the step, or one before it that has to be gone over again. Each follows its parent. */
typedef struct sk_node {
    const float *channels, *strengths, *decays;
    int32_t row;     /* of the step, or SK_NO_ROW */
    float *log;      /* where its inputs are to be copied, or NULL */
    float *snapshot; /* the layer that is to get the state after it, or NULL */
    int32_t parent, first_child, next_sibling;
    int32_t weight; /* how many nodes follow from it */
} sk_node;

/* Where the states of the heads lie. With neither set, nowhere. */
typedef struct sk_place {
    float *snapshot; /* a layer of one */
    int32_t slot;    /* counted from 1, in the scratch memory of the head's thread */
} sk_place;

/* Nodes that follow each other, and so take one call of the kernel. */
typedef struct sk_leg {
    sk_place from, to;
    int32_t last_node, count;
} sk_leg;

typedef struct sk_sorted_row {
    const sk_timeline *timeline;
    int32_t row;
} sk_sorted_row;

/* The order in which each head goes over the nodes. Its arrays only grow. */
typedef struct sk_route {
    sk_node *nodes; /* [node_count] */
    size_t node_count, node_capacity;
    sk_leg *legs; /* [leg_count], timeline by timeline */
    size_t leg_count, leg_capacity;
    size_t *leg_starts; /* [timeline_count + 1] */
    size_t timeline_count, start_capacity;
    int32_t slot_count;

    sk_sorted_row *rows; /* the step's, by timeline */
    size_t row_capacity;
    int32_t *row_nodes; /* by row of the step */
    size_t row_node_capacity;
} sk_route;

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

/* route.c. Fills the pool's route for the step's rows. */
saker_status sk_plan_route(const sk_cpu *cpu, const sk_recurrence *op, saker_error *error);
void sk_route_free(sk_route *route);

/* recur.c */
saker_status sk_cpu_recur(sk_backend *backend, const sk_recurrence *op, saker_error *error);

#endif
