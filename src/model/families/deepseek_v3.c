/* DeepSeek-V3: latent attention, and experts that are chosen within their best groups. */
#include "model/blocks/latent_decoder.h"
#include "model/families/families.h"

static const sk_latent_decoder preset = {
    .shape = {.trained_length = 4096},
    .attention.sizes =
        {.query_rank = 1536, .latent = 512, .plain_key = 128, .rotary_key = 64, .value = 128},
    .mixture = {.routing = {.scoring = SK_SIGMOID,
                            .experts = 256,
                            .chosen = 8,
                            .groups = 8,
                            .chosen_groups = 4,
                            .normalized = true,
                            .scale = 2.5f},
                .width = 2048,
                .shared_experts = 1},
};

void sk_bind_deepseek_v3(sk_binder *binder) {
    sk_bind_latent_decoder(binder, preset);
}
