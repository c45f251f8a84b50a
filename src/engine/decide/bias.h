/* Correcting for the choices that a model favours whatever the text. */
#ifndef SK_ENGINE_DECIDE_BIAS_H
#define SK_ENGINE_DECIDE_BIAS_H

#include "engine/decide/decider.h"

/* Lends what the options add to the logits of the tree's candidates, or gives NULL for nothing.
 * The first call that corrects runs a few texts. */
saker_status sk_bias_offsets(saker_decider *decider, const saker_decide_options *options,
                             const float **offsets, saker_error *error);

#endif
