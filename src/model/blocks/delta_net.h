/* Gated DeltaNet, which takes the place of attention in a hybrid model's linear layers. */
#ifndef SK_MODEL_BLOCKS_DELTA_NET_H
#define SK_MODEL_BLOCKS_DELTA_NET_H

#include "backend/recurrence.h"
#include "model/blocks/blocks.h"

/* How a checkpoint stores a convolution's weights, which shows whose checkpoint it is. */
typedef enum sk_weight_order {
    SK_TORCH_ORDER, /* [channels][1][taps] */
    SK_MLX_ORDER,   /* [channels][taps][1] */
    SK_GGUF_ORDER,  /* [channels][taps]; it has rates in place of A_log, and tiled heads */
} sk_weight_order;

/* What the linear layers have in common. */
typedef struct sk_delta_net {
    sk_recurrence_shape shape;
    sk_weight_order order;
    sk_recurrence next; /* of the next such layer, without its weights */
} sk_delta_net;

/* Reads the config, and adds the store. `types` is [layers], or NULL after a failure. */
sk_delta_net sk_prepare_delta_net(sk_binder *binder, const sk_layer_type *types);
void sk_add_delta_net(sk_binder *binder, sk_delta_net *net);

#endif
