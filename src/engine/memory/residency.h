/* Keeping a loaded model within its memory budget. */
#ifndef SK_ENGINE_MEMORY_RESIDENCY_H
#define SK_ENGINE_MEMORY_RESIDENCY_H

#include "engine/model.h"

/* Divides the budget. If the experts do not fit they stream from then on, and the other weights are
 * read in. */
saker_status sk_settle_residency(saker_model *model, const saker_model_options *options,
                                 saker_error *error);

/* Also keeps the experts' usage for the next run. */
void sk_residency_free(sk_residency *residency);

#endif
