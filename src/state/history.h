/* Which logs and snapshots a recurrence's history keeps and needs. Only positions are handled here:
 * recurrent.c makes and frees the pieces. docs/conversations.md gives the outcome. */
#ifndef SK_STATE_HISTORY_H
#define SK_STATE_HISTORY_H

#include "state/store.h"

enum {
    SK_WAYPOINT_TOKENS = 512, /* from one waypoint to the next */
    SK_MAX_LANDMARKS = 4,
    /* What a history holds at most, for its landmarks and for its end. */
    SK_MOST_SNAPSHOTS = SK_MAX_LANDMARKS + 4,
    SK_MOST_LOGS = 5 * SK_MAX_LANDMARKS + 8,
};

/* Positions that a snapshot at `from` and logs up to `to` let a sequence go on from. */
typedef struct sk_reach {
    int32_t from, to;
} sk_reach;

static inline int32_t sk_stretch_start(int32_t position) {
    return SK_MAX(position, 0) / SK_STRETCH_TOKENS * SK_STRETCH_TOKENS;
}

/* Finds the stretch that ends at `end`, or adds one without pieces. NULL if memory ran out. */
sk_stretch *sk_history_stretch(sk_history *history, int32_t end);

/* The greatest position, up to the given one, that a snapshot and logs lead to. */
int32_t sk_history_resume_point(const sk_history *history, int32_t position);

/* A waypoint is a snapshot at its stretch's end. A mark starts with its stretch's log. */
sk_reach sk_landmark_reach(const sk_stretch *stretch);

/* The reach that a step leaves at the new end. */
sk_reach sk_step_reach(int32_t length, int32_t new_length);

/* Without memory for it, a landmark is left out. */
void sk_history_mark(sk_history *history, int32_t position);
/* Adds the waypoints of a step, and drops the landmarks that are then too many. */
void sk_history_add_waypoints(sk_history *history, int32_t length, int32_t new_length);

/* Whether a piece serves a landmark, or the step from `length` on and what may be undone after. */
bool sk_history_needs(const sk_history *history, const sk_stretch *stretch, sk_piece_kind kind,
                      int32_t length, int32_t new_length);

/* Whether a stretch's snapshot only spares a few logged rows, and so is not worth saving. */
bool sk_history_can_spare(const sk_history *history, const sk_stretch *stretch);

#endif
