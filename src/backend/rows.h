/* What any back end needs to know of a row: which positions it sees, and what it wants back. */
#ifndef SK_BACKEND_ROWS_H
#define SK_BACKEND_ROWS_H

#include "backend/batch.h"

/* Where the batch's row leaves its sequence: the position of its first transient ancestor, or its
 * own. INT32_MAX for a row that stays. */
static inline int32_t sk_branch_start(const sk_batch *batch, int32_t row) {
    if (!batch->rows[row].request.transient)
        return INT32_MAX;
    while (batch->rows[row].transient_parent != SK_NO_ROW)
        row = batch->rows[row].transient_parent;
    return batch->rows[row].position;
}

typedef struct sk_seen {
    int32_t first, end;
} sk_seen;

/* The positions of a row's window, or the sinks that it sees besides. A row past the window stands
 * at the window's last position, as far as the sinks can tell. */
static inline sk_seen sk_find_seen(const sk_batch_row *row, int32_t reach, bool for_sinks) {
    const sk_timeline *timeline = row->timeline;
    if (!for_sinks)
        return (sk_seen){sk_reach_start(timeline, reach, row->position), row->position + 1};
    int32_t first = sk_reach_start(timeline, reach, timeline->window - 1);
    bool sees_any = sk_window_start(timeline, row->position) && first < timeline->sinks;
    return (sk_seen){first, sees_any ? timeline->sinks : 0};
}

/* Whether the row wants anything from `layer` on. */
static inline bool sk_row_wants_more(const sk_batch_row *row, int32_t layer) {
    return sk_row_reaches_head(row) || (row->request.hidden && row->request.hidden_layer >= layer);
}

/* A row's `hidden` has this many places, and each of them is for a layer. */
static inline size_t sk_hidden_count(const saker_row *row) {
    return row->hidden ? 1 + row->earlier_layer_count : 0;
}

static inline int32_t sk_hidden_layer(const saker_row *row, size_t place) {
    return place ? row->earlier_layers[place - 1] : row->hidden_layer;
}

#endif
