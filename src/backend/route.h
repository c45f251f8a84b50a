/* The order in which a recurrence goes over the rows of a step. A timeline's rows form a tree,
 * whose trunk is the logged rows and those that stay, and whose branches are transient. */
#ifndef SK_BACKEND_ROUTE_H
#define SK_BACKEND_ROUTE_H

#include "backend/recurrence.h"

enum { SK_NO_NODE = -1 };

/* A row of the step, or one before it that has to be gone over again. Each follows its parent. */
typedef struct sk_node {
    int32_t row; /* of the step, or SK_NO_ROW */
    /* For a row of the step, the log that its inputs go to, if any. For another, where they lie: in
     * a log, among a snapshot's last taps - 1 rows, or if this is NULL before position 0. */
    const sk_piece *piece;
    size_t lane;              /* which of that piece's rows */
    const sk_piece *snapshot; /* that is to get the state after it, or NULL */
    int32_t parent, first_child, next_sibling;
    int32_t weight; /* how many nodes follow from it */
} sk_node;

/* Where the states of the heads lie. With nothing set, nowhere. */
typedef struct sk_place {
    const sk_piece *snapshot;
    bool at_start; /* they are the zeros of position 0 */
    int32_t slot;  /* counted from 1, in the back end's scratch memory */
} sk_place;

/* Nodes that follow each other, between which no state is kept. */
typedef struct sk_leg {
    sk_place from, to;
    int32_t last_node, count;
} sk_leg;

typedef struct sk_sorted_row {
    const sk_timeline *timeline;
    int32_t row;
} sk_sorted_row;

/* Starts as {0}. Its arrays only grow. */
typedef struct sk_route {
    sk_node *nodes; /* [node_count] */
    size_t node_count, node_capacity;
    sk_leg *legs; /* [leg_count], timeline by timeline, and each after the one that it follows */
    size_t leg_count, leg_capacity;
    size_t *leg_starts; /* [timeline_count + 1] */
    size_t timeline_count, start_capacity;
    int32_t slot_count;

    sk_sorted_row *rows; /* the step's, by timeline */
    size_t row_capacity;
    int32_t *row_nodes; /* by row of the step */
    size_t row_node_capacity;
} sk_route;

typedef struct sk_route_request {
    const sk_batch *batch;
    size_t state; /* which of a timeline's states is its history */
    size_t taps;
    int32_t most_leg_nodes;
} sk_route_request;

saker_status sk_plan_route(sk_route *route, const sk_route_request *request, saker_error *error);
void sk_route_free(sk_route *route);

#endif
