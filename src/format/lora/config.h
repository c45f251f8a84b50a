/* An adapter_config.json. Errors name the field but not the file. */
#ifndef SK_FORMAT_LORA_CONFIG_H
#define SK_FORMAT_LORA_CONFIG_H

#include "format/lora/lora.h"

bool sk_lora_is_mlx(const json_object *config);

/* Refuses whatever makes the adapter more than low-rank changes to the weights as published. */
saker_status sk_lora_check_config(const json_object *config, saker_error *error);

/* Sets the scale of a pair whose module and rank are known. */
saker_status sk_lora_find_scale(const json_object *config, sk_lora_pair *pair, saker_error *error);

#endif
