/* The blocks that families are made of. Each binds its tensors under Hugging Face's names. */
#ifndef SK_MODEL_BLOCKS_BLOCKS_H
#define SK_MODEL_BLOCKS_BLOCKS_H

#include "model/binder.h"

/* Reads the network's shape. `head_size` is the default where the config has no head_dim; 0 makes
 * that the width over the heads. */
void sk_bind_shape(sk_binder *binder, int32_t head_size);

/* The embedding, the final norm and the head, which may be tied to the embedding. */
void sk_bind_vocabulary(sk_binder *binder);

/* Counts through the layers: `while (sk_next_layer(binder))` binds each in turn. */
bool sk_next_layer(sk_binder *binder);

/* An RMS norm with the config's epsilon. */
sk_norm sk_bind_rms_norm(sk_binder *binder, const char *module, int32_t size);

/* Reads rope_parameters, or rope_theta and rope_scaling. */
const sk_rope *sk_bind_rope(sk_binder *binder);

typedef struct sk_attention_traits {
    bool input_bias, output_bias;
    bool head_norms;     /* queries and keys are normalized head by head */
    sk_attention shared; /* what all layers have in common; set by sk_prepare_attention */
} sk_attention_traits;

/* Sets up the rope and the store of keys and values for all layers. */
void sk_prepare_attention(sk_binder *binder, sk_attention_traits *traits);
void sk_add_attention(sk_binder *binder, const sk_attention_traits *traits);

void sk_add_gated_mlp(sk_binder *binder, bool has_bias);

#endif
