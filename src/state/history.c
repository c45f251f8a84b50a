#include "state/history.h"

#include <math.h>
#include <string.h>

#include "base/buffer.h"

enum {
    MARK_WORTH = 4, /* in waypoints: it is known that something will resume there */
    SAVED_SNAPSHOT_SPACING = 2 * SK_REWIND_REACH,
};

sk_stretch *sk_history_stretch(sk_history *history, int32_t end) {
    size_t index = history->count;
    while (index && history->stretches[index - 1].end >= end)
        index--;
    if (index < history->count && history->stretches[index].end == end)
        return &history->stretches[index];
    if (!SK_RESERVE(history->stretches, history->capacity, history->count + 1))
        return NULL;
    sk_stretch *stretch = &history->stretches[index];
    memmove(stretch + 1, stretch, (history->count++ - index) * sizeof *stretch);
    *stretch = (sk_stretch){.end = end};
    return stretch;
}

/* How far logs lead from the start of a stretch towards `goal`. */
static int32_t follow_logs(const sk_history *history, int32_t start, int32_t goal) {
    while (start < goal && sk_history_piece(history, start, SK_LOG))
        start += SK_STRETCH_TOKENS;
    return SK_MIN(start, goal);
}

int32_t sk_history_resume_point(const sk_history *history, int32_t position) {
    return follow_logs(history, sk_history_base(history, position).end, position);
}

sk_reach sk_landmark_reach(const sk_stretch *stretch) {
    if (stretch->landmark == SK_WAYPOINT)
        return (sk_reach){stretch->end, stretch->end};
    return (sk_reach){stretch->end - SK_STRETCH_TOKENS, stretch->end + SK_REWIND_REACH};
}

/* All rows of a short step but its first may be drafts. A snapshot among those would often be
 * written for nothing. */
static bool is_short(int32_t length, int32_t new_length) {
    return new_length - length <= SK_REWIND_REACH;
}

sk_reach sk_step_reach(int32_t length, int32_t new_length) {
    int32_t from = is_short(length, new_length) ? length + 1 : new_length - SK_REWIND_REACH;
    return (sk_reach){sk_stretch_start(from), new_length};
}

static void add_landmark(sk_history *history, int32_t end, sk_landmark landmark) {
    sk_stretch *stretch = sk_history_stretch(history, end);
    if (stretch)
        stretch->landmark = SK_MAX(stretch->landmark, landmark);
}

void sk_history_mark(sk_history *history, int32_t position) {
    int32_t from = sk_stretch_start(position - SK_REWIND_REACH);
    add_landmark(history, from + SK_STRETCH_TOKENS, SK_MARK);
}

/* The nearest stretch in that direction whose landmark is `least` or more; or NULL. */
static const sk_stretch *neighbour(const sk_history *history, size_t index, int direction,
                                   sk_landmark least) {
    for (index += (size_t)direction; index < history->count; index += (size_t)direction)
        if (history->stretches[index].landmark >= least)
            return &history->stretches[index];
    return NULL;
}

/* The gap that a landmark would leave, for its distance from the end. So landmarks thin out with
 * age, and what a rewind computes again is in proportion to what it drops. */
static double worth(const sk_history *history, size_t index, int32_t new_length) {
    const sk_stretch *stretch = &history->stretches[index];
    bool is_mark = stretch->landmark == SK_MARK;
    if (is_mark && !neighbour(history, index, 1, SK_MARK))
        return INFINITY;
    const sk_stretch *before = neighbour(history, index, -1, SK_WAYPOINT);
    const sk_stretch *after = neighbour(history, index, 1, SK_WAYPOINT);
    double gap = (after ? after->end : new_length) - (before ? before->end : 0);
    return gap / SK_MAX(new_length - stretch->end, 1) * (is_mark ? MARK_WORTH : 1);
}

/* Returns false if there were not too many. */
static bool drop_a_landmark(sk_history *history, int32_t new_length) {
    size_t count = 0, least = 0;
    for (size_t i = 0; i < history->count; i++)
        if (history->stretches[i].landmark &&
            (!count++ || worth(history, i, new_length) < worth(history, least, new_length)))
            least = i;
    if (count > SK_MAX_LANDMARKS)
        history->stretches[least].landmark = SK_NO_LANDMARK;
    return count > SK_MAX_LANDMARKS;
}

void sk_history_add_waypoints(sk_history *history, int32_t length, int32_t new_length) {
    for (int32_t end = SK_ROUND_UP(length + 1, SK_WAYPOINT_TOKENS); end <= new_length;
         end += SK_WAYPOINT_TOKENS)
        add_landmark(history, end, SK_WAYPOINT);
    while (drop_a_landmark(history, new_length))
        continue;
}

/* Where there is no snapshot at the start of a reach, an earlier one and more logs stand in. If
 * none leads there, the reach starts at its first snapshot. */
static bool serves(const sk_history *history, const sk_stretch *stretch, sk_piece_kind kind,
                   sk_reach reach) {
    int32_t base = sk_history_base(history, reach.from).end;
    int32_t from = follow_logs(history, base, reach.from) == reach.from ? base : reach.from;
    int32_t start = stretch->end - SK_STRETCH_TOKENS;
    if (kind == SK_LOG)
        return start >= from && start < reach.to;
    return stretch->end == from || (stretch->end > from && stretch->end <= reach.to &&
                                    follow_logs(history, from, stretch->end) < stretch->end);
}

bool sk_history_needs(const sk_history *history, const sk_stretch *stretch, sk_piece_kind kind,
                      int32_t length, int32_t new_length) {
    for (const sk_stretch *at = history->stretches; at < history->stretches + history->count; at++)
        if (at->landmark && serves(history, stretch, kind, sk_landmark_reach(at)))
            return true;
    if (serves(history, stretch, kind, (sk_reach){length, length}))
        return true;
    if (!is_short(length, new_length))
        return false;
    /* Of the snapshots in reach, every other one is enough to take over from the first. */
    int32_t from = SK_MAX(length + 1 - SK_REWIND_REACH, 0);
    int32_t successor = sk_history_base(history, from).end + SK_REWIND_REACH;
    return serves(history, stretch, kind, (sk_reach){from, length}) ||
           (kind == SK_SNAPSHOT && stretch->end >= successor &&
            sk_history_base(history, stretch->end - 1).end < successor);
}

static bool starts_a_landmark(const sk_history *history, int32_t position) {
    for (const sk_stretch *at = history->stretches; at < history->stretches + history->count; at++)
        if (at->landmark && sk_landmark_reach(at).from == position)
            return true;
    return false;
}

bool sk_history_can_spare(const sk_history *history, const sk_stretch *stretch) {
    int32_t saved = 0;
    for (const sk_stretch *at = history->stretches; at <= stretch; at++)
        if (at->pieces[SK_SNAPSHOT] &&
            (at->end - saved > SAVED_SNAPSHOT_SPACING || starts_a_landmark(history, at->end) ||
             follow_logs(history, saved, at->end) < at->end))
            saved = at->end;
    return saved != stretch->end;
}
