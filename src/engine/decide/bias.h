/* A model's leaning towards some choices whatever the text, found from texts that say nothing. */
#ifndef SK_ENGINE_DECIDE_BIAS_H
#define SK_ENGINE_DECIDE_BIAS_H

#include "engine/decide/decider.h"

/* Lends what to add to each candidate's logit, [candidate_count], for the decider's lifetime. The
 * first call measures it. Only `cancel` and `user` of the options are used. */
saker_status sk_bias_offsets(saker_decider *decider, const saker_decide_options *options,
                             const float **offsets, saker_error *error);

#endif
