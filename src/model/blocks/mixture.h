/* A mixture of experts, which stands in place of a layer's MLP. */
#ifndef SK_MODEL_BLOCKS_MIXTURE_H
#define SK_MODEL_BLOCKS_MIXTURE_H

#include "model/blocks/blocks.h"

/* A family fills in its defaults. The routing's scoring also decides the config's keys and the
 * tensors' names: Qwen's go with the softmax, and DeepSeek's with sigmoids ("noaux_tc"). */
typedef struct sk_mixture_traits {
    sk_routing routing;
    int32_t width;              /* of a routed expert */
    int32_t shared_experts;     /* with sigmoids: how many, as one of their joint width */
    int32_t gated_shared_width; /* with the softmax; 0 if the family has no shared expert */
} sk_mixture_traits;

/* Replaces the defaults by what the config says. */
void sk_prepare_mixture(sk_binder *binder, sk_mixture_traits *traits);
void sk_add_mixture(sk_binder *binder, const sk_mixture_traits *traits);

#endif
