/* Putting a model's weights on its GPU. */
#ifndef SK_ENGINE_MEMORY_PLACEMENT_H
#define SK_ENGINE_MEMORY_PLACEMENT_H

#include "engine/model.h"

/* The budget that `options` give, or else one that the model's GPU sets; or 0. */
uint64_t sk_device_budget(const saker_model *model, const saker_model_options *options);

/* For the model and its drafter, once it is settled which experts stream. Does nothing on a CPU. */
saker_status sk_place_weights(saker_model *model, const saker_model_options *options,
                              saker_error *error);

#endif
