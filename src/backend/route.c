#include "backend/route.h"

#include <stdlib.h>

#include "base/buffer.h"

typedef struct planner {
    const sk_route_request *request;
    sk_route *route;

    /* Of the timeline in hand. */
    const sk_history *history;
    int32_t base; /* the position of its snapshot */
    int32_t root; /* the node before that position */
} planner;

static int32_t add_node(sk_route *route, sk_node node, int32_t parent) {
    int32_t index = (int32_t)route->node_count++;
    node.parent = parent;
    node.first_child = node.next_sibling = SK_NO_NODE;
    if (parent != SK_NO_NODE) {
        node.next_sibling = route->nodes[parent].first_child;
        route->nodes[parent].first_child = index;
    }
    route->nodes[index] = node;
    return index;
}

/* The rows before the snapshot, which only the convolution reads. Returns the last. */
static int32_t add_earlier_rows(const planner *self, const sk_piece *snapshot) {
    int32_t node = SK_NO_NODE;
    for (size_t lane = 0; lane + 1 < self->request->taps; lane++)
        node = add_node(self->route, (sk_node){SK_NO_ROW, snapshot, .lane = lane}, node);
    return node;
}

static int32_t trunk_node_before(const planner *self, int32_t position) {
    return self->root + position - self->base;
}

static void add_to_trunk(const planner *self, int32_t row, int32_t position) {
    sk_node node = {row, sk_history_piece(self->history, position, SK_LOG),
                    .lane = (size_t)position % SK_STRETCH_TOKENS};
    if (node.lane + 1 == SK_STRETCH_TOKENS)
        node.snapshot = sk_history_piece(self->history, position, SK_SNAPSHOT);
    add_node(self->route, node, trunk_node_before(self, position));
}

static void add_rows(const planner *self, const sk_sorted_row *rows, size_t count) {
    const sk_batch_row *batch = self->request->batch->rows;
    int32_t *row_nodes = self->route->row_nodes;
    for (size_t i = 0; i < count; i++)
        if (!batch[rows[i].row].request.transient)
            add_to_trunk(self, rows[i].row, batch[rows[i].row].position);
    for (size_t i = 0; i < count; i++) {
        const sk_batch_row *row = &batch[rows[i].row];
        if (!row->request.transient)
            continue;
        int32_t parent = row->transient_parent == SK_NO_ROW ? trunk_node_before(self, row->position)
                                                            : row_nodes[row->transient_parent];
        row_nodes[rows[i].row] = add_node(self->route, (sk_node){.row = rows[i].row}, parent);
    }
}

static void weigh(sk_route *route, int32_t root) {
    for (int32_t node = (int32_t)route->node_count - 1; node > root; node--)
        route->nodes[route->nodes[node].parent].weight += route->nodes[node].weight + 1;
}

static bool has_one_child(const sk_node *nodes, const sk_node *node) {
    return node->first_child != SK_NO_NODE && nodes[node->first_child].next_sibling == SK_NO_NODE;
}

/* Goes from `node` on for as long as no state has to be kept, and keeps the next in `slot`. */
static sk_leg add_leg(const planner *self, sk_place from, int32_t node, int32_t slot) {
    sk_route *route = self->route;
    sk_leg leg = {from, .last_node = node, .count = 1};
    const sk_node *last = &route->nodes[node];
    for (; has_one_child(route->nodes, last) && !last->snapshot &&
           leg.count < self->request->most_leg_nodes;
         leg.count++) {
        leg.last_node = last->first_child;
        last = &route->nodes[leg.last_node];
    }
    if (last->snapshot)
        leg.to.snapshot = last->snapshot;
    else if (last->first_child != SK_NO_NODE)
        leg.to.slot = slot;
    route->slot_count = SK_MAX(route->slot_count, leg.to.slot);
    return route->legs[route->leg_count++] = leg;
}

static int32_t heaviest_child(const sk_node *nodes, int32_t parent) {
    int32_t best = nodes[parent].first_child;
    for (int32_t child = best; child != SK_NO_NODE; child = nodes[child].next_sibling)
        if (nodes[child].weight > nodes[best].weight)
            best = child;
    return best;
}

/* Adds the legs of all that follows `leg`. The heaviest child goes last and may overwrite its
 * parent's state, so the slots in use are at most the logarithm of the number of nodes. */
static void descend(const planner *self, sk_leg leg, int32_t slot) {
    const sk_node *nodes = self->route->nodes;
    for (int32_t heaviest; (heaviest = heaviest_child(nodes, leg.last_node)) != SK_NO_NODE;) {
        for (int32_t child = nodes[leg.last_node].first_child; child != SK_NO_NODE;
             child = nodes[child].next_sibling)
            if (child != heaviest)
                descend(self, add_leg(self, leg.to, child, slot + 1), slot + 1);
        leg = add_leg(self, leg.to, heaviest, slot);
    }
}

static bool plan_timeline(planner *self, const sk_sorted_row *rows, size_t count) {
    sk_route *route = self->route;
    int32_t length = self->request->batch->rows[rows->row].position;
    self->history = rows->timeline->states[self->request->state];
    sk_stretch base = sk_history_base(self->history, length);
    size_t nodes = route->node_count + self->request->taps + (size_t)(length - base.end) + count;
    if (!SK_RESERVE(route->nodes, route->node_capacity, nodes) ||
        !SK_RESERVE(route->legs, route->leg_capacity, nodes))
        return false;

    sk_place start = {base.pieces[SK_SNAPSHOT], .at_start = !base.end};
    self->base = base.end;
    self->root = add_earlier_rows(self, start.snapshot);
    for (int32_t position = base.end; position < length; position++)
        add_to_trunk(self, SK_NO_ROW, position);
    add_rows(self, rows, count);
    weigh(route, self->root);
    descend(self, (sk_leg){.to = start, .last_node = self->root}, 1);
    route->leg_starts[++route->timeline_count] = route->leg_count;
    return true;
}

static int compare_rows(const void *left, const void *right) {
    const sk_sorted_row *a = left, *b = right;
    if (a->timeline != b->timeline)
        return (uintptr_t)a->timeline < (uintptr_t)b->timeline ? -1 : 1;
    return a->row - b->row;
}

saker_status sk_plan_route(sk_route *route, const sk_route_request *request, saker_error *error) {
    size_t count = request->batch->count;
    if (!SK_RESERVE(route->rows, route->row_capacity, count) ||
        !SK_RESERVE(route->row_nodes, route->row_node_capacity, count) ||
        !SK_RESERVE(route->leg_starts, route->start_capacity, count + 1))
        return sk_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        route->rows[i] = (sk_sorted_row){request->batch->rows[i].timeline, (int32_t)i};
    qsort(route->rows, count, sizeof *route->rows, compare_rows);

    route->node_count = route->leg_count = route->timeline_count = route->leg_starts[0] = 0;
    route->slot_count = 0;
    planner self = {request, .route = route};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && route->rows[end].timeline == route->rows[first].timeline)
            end++;
        if (!plan_timeline(&self, route->rows + first, end - first))
            return sk_fail_memory(error);
    }
    return SAKER_OK;
}

void sk_route_free(sk_route *route) {
    free(route->nodes);
    free(route->legs);
    free(route->leg_starts);
    free(route->rows);
    free(route->row_nodes);
}
