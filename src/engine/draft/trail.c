#include "engine/draft/trail.h"

#include <string.h>

#include "base/buffer.h"
#include "base/number.h"

saker_status sk_trail_collect(sk_trail *trail, saker_row *rows, size_t count, size_t position,
                              saker_error *error) {
    if (position < trail->first || position > trail->end)
        trail->first = position;
    trail->end = position;
    size_t held = trail->end - trail->first;
    if (!SK_RESERVE(trail->states, trail->capacity, (held + count) * trail->width))
        return sk_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        rows[i].hidden_layer = SAKER_AFTER_FINAL_NORM;
        rows[i].hidden = trail->states + (held + i) * trail->width;
    }
    return SAKER_OK;
}

void sk_trail_reach(sk_trail *trail, size_t length) {
    trail->first = SK_MIN(trail->first, length);
    trail->end = length;
}

void sk_trail_drop_before(sk_trail *trail, size_t position) {
    const float *kept = sk_trail_state(trail, position);
    if (!kept || position == trail->first)
        return;
    memmove(trail->states, kept, (trail->end - position) * trail->width * sizeof *kept);
    trail->first = position;
}
