/* Running texts and a tree's rows through the model, in shared steps. */
#ifndef SK_ENGINE_DECIDE_PASS_H
#define SK_ENGINE_DECIDE_PASS_H

#include "engine/decide/decider.h"

/* Fills new decisions with the model's own probabilities. `options` are complete and checked. A bad
 * text gets its error set, and fails nothing else. `offsets` is NULL, or [candidate_count] to add
 * to the logits. */
saker_status sk_pass_run(const saker_decider *decider, const saker_text *texts, size_t count,
                         const saker_decide_options *options, const float *offsets,
                         saker_decision *const *decisions, saker_error *errors, saker_error *error);

#endif
