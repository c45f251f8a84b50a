/* The model's final states at a reply's latest positions, kept until an MTP head has read them. */
#ifndef SK_ENGINE_DRAFT_TRAIL_H
#define SK_ENGINE_DRAFT_TRAIL_H

#include "saker/sequence.h"

/* Starts with only `width` set; free `states`. */
typedef struct sk_trail {
    size_t width;
    float *states; /* [end - first][width] */
    size_t first, end, capacity;
} sk_trail;

/* Has the rows, of which the first is at `position`, add their states when they run. */
saker_status sk_trail_collect(sk_trail *trail, saker_row *rows, size_t count, size_t position,
                              saker_error *error);

/* Says that those rows ran, and how long their sequence now is. */
void sk_trail_reach(sk_trail *trail, size_t length);

void sk_trail_drop_before(sk_trail *trail, size_t position);

/* NULL if the trail lacks it. */
static inline const float *sk_trail_state(const sk_trail *trail, size_t position) {
    bool held = position >= trail->first && position < trail->end;
    return held ? trail->states + (position - trail->first) * trail->width : NULL;
}

#endif
