/* Multi-head latent attention, as in DeepSeek-V3, and the sparse attention of GLM-5: an indexer
 * picks the positions that a row sees, in its own layer and in those up to the next indexer. */
#ifndef SK_MODEL_BLOCKS_LATENT_H
#define SK_MODEL_BLOCKS_LATENT_H

#include "backend/latent.h"
#include "model/blocks/blocks.h"

typedef struct sk_latent_sizes {
    int32_t query_rank; /* 0: queries come straight from the layer's input */
    int32_t latent, plain_key, rotary_key, value;
    int32_t index_heads, index_size, index_budget; /* 0: attention is dense */
} sk_latent_sizes;

typedef struct sk_latent_traits {
    sk_latent_sizes sizes; /* the family's defaults, until the config is read */

    /* Set by sk_prepare_latent. The two operations are those of the next layer to have one. */
    bool bias;
    const bool *has_indexer; /* [layers], or NULL for all */
    sk_latent_attention attention;
    sk_indexer indexer;
} sk_latent_traits;

/* Reads the network's shape and the sizes, and sets up the rope and the stores for all layers. */
void sk_prepare_latent(sk_binder *binder, sk_shape preset, sk_latent_traits *traits);

/* Sets up the stores of an MTP head, which has an indexer of its own if the model has any. */
void sk_prepare_latent_head(sk_binder *head, sk_latent_traits *traits);

void sk_add_latent_attention(sk_binder *binder, sk_latent_traits *traits);

#endif
