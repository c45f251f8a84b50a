/* The angles of rotary position embedding. They are computed in f64, since f32 loses a position's
 * low digits long before a rotating window runs out of positions. */
#ifndef SK_BACKEND_ANGLES_H
#define SK_BACKEND_ANGLES_H

#include <math.h>

#include "backend/backend.h"

/* Fills `turns`, [cosines, sines][pairs]. */
static inline void sk_fill_turns(const sk_rope *rope, int32_t position, float *turns) {
    for (size_t i = 0; i < rope->pairs; i++) {
        double angle = position * rope->frequencies[i];
        turns[i] = (float)(cos(angle) * rope->amplitude);
        turns[rope->pairs + i] = (float)(sin(angle) * rope->amplitude);
    }
}

#endif
