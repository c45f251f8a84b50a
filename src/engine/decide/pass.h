/* Running texts and a tree's rows through the model, in shared steps. */
#ifndef SK_ENGINE_DECIDE_PASS_H
#define SK_ENGINE_DECIDE_PASS_H

#include "engine/decide/decider.h"

/* Fills new decisions with the model's probabilities, less the bias that the options remove. Those
 * are complete and checked. A bad text gets its error set, and fails nothing else. */
saker_status sk_pass_run(saker_decider *decider, const saker_text *texts, size_t count,
                         const saker_decide_options *options, saker_decision *const *decisions,
                         saker_error *errors, saker_error *error);

#endif
