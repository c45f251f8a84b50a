/* The no-repeat option: which tokens would complete an n-gram that has occurred. Immutable, so a
 * rewind costs nothing. */
#ifndef SK_DECODE_REPEATS_H
#define SK_DECODE_REPEATS_H

#include "saker/generate.h"

#include "base/arena.h"

typedef struct sk_repeats {
    size_t length;             /* of an n-gram; 0: off */
    saker_token_span *replies; /* [reply_count], the recent ones */
    size_t reply_count;
} sk_repeats;

/* Copies the recent replies into `arena`. */
saker_status sk_repeats_init(sk_repeats *repeats, const saker_generate_options *options,
                             sk_arena *arena, saker_error *error);

/* Forbids the tokens that would, after `reply`, repeat an n-gram of it or of a recent reply. */
void sk_repeats_apply(const sk_repeats *repeats, saker_token_span reply, float *logits);

#endif
