/* Handing a finished reply over to the caller. */
#ifndef SK_DECODE_GENERATION_H
#define SK_DECODE_GENERATION_H

#include "decode/decoder.h"

/* Checks the size of the caller's `generation`, and zeroes the rest. */
saker_status sk_generation_empty(saker_generation *generation, saker_error *error);

/* Copies the reply, and the counts and times of `figures`, into the caller's `generation`, which
 * has its size set, and is empty after a failure. */
saker_status sk_generation_write(sk_decoded reply, saker_generation figures,
                                 saker_generation *generation, saker_error *error);

#endif
