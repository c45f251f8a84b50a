/* Putting a model's weights on its GPU. */
#ifndef SK_ENGINE_MEMORY_PLACEMENT_H
#define SK_ENGINE_MEMORY_PLACEMENT_H

#include "engine/model.h"

/* For the model and its drafter, once it is settled which experts stream. Does nothing on a CPU. */
saker_status sk_place_weights(saker_model *model, const saker_model_options *options,
                              saker_error *error);

#endif
