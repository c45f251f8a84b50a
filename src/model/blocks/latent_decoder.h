#ifndef SK_MODEL_BLOCKS_LATENT_DECODER_H
#define SK_MODEL_BLOCKS_LATENT_DECODER_H

#include "model/blocks/latent.h"
#include "model/blocks/mixture.h"

/* A family's defaults, which its config overrides. */
typedef struct sk_latent_decoder {
    sk_shape shape;
    sk_latent_traits attention;
    sk_mixture_traits mixture;
} sk_latent_decoder;

void sk_bind_latent_decoder(sk_binder *binder, sk_latent_decoder traits);

#endif
