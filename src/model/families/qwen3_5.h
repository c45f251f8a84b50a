#ifndef SK_MODEL_FAMILIES_QWEN3_5_H
#define SK_MODEL_FAMILIES_QWEN3_5_H

#include "model/blocks/mixture.h"

/* Qwen3.5, with a prepared mixture in place of each MLP unless that is NULL. */
void sk_bind_qwen3_5_with(sk_binder *binder, sk_shape preset, const sk_mixture_traits *mixture);

#endif
