/* GLM-5: DeepSeek-V3's decoder, in which an indexer picks the positions that a row attends to. */
#include "model/blocks/latent_decoder.h"
#include "model/families/families.h"

static const sk_latent_decoder preset = {
    .shape = {.trained_length = 202752},
    .attention.sizes = {.query_rank = 2048,
                        .latent = 512,
                        .plain_key = 192,
                        .rotary_key = 64,
                        .value = 256,
                        .index_heads = 32,
                        .index_size = 128,
                        .index_budget = 2048},
    .mixture = {.routing = {.scoring = SK_SIGMOID,
                            .experts = 256,
                            .chosen = 8,
                            .groups = 1,
                            .chosen_groups = 1,
                            .normalized = true,
                            .scale = 2.5f},
                .width = 2048,
                .shared_experts = 1},
};

void sk_bind_glm_moe_dsa(sk_binder *binder) {
    binder->norm_epsilon = 1e-5;
    sk_bind_latent_decoder(binder, preset);
}
