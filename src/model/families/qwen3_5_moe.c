/* Qwen3.5 with experts in every layer, and a shared one that has a gate of its own. */
#include "model/families/families.h"
#include "model/families/qwen3_5.h"

void sk_bind_qwen3_5_moe(sk_binder *binder) {
    sk_shape preset = {.heads = 16,
                       .kv_heads = 2,
                       .head_size = 256,
                       .vocabulary = 248320,
                       .trained_length = 32768};
    sk_mixture_traits mixture = {.routing = {.scoring = SK_SOFTMAX, .experts = 256, .chosen = 8},
                                 .width = 512,
                                 .gated_shared_width = 512};

    sk_prepare_mixture(binder, &mixture);
    mixture.routing.normalized = true; /* whatever the config says */
    preset.mlp_width = mixture.gated_shared_width;
    sk_bind_qwen3_5_with(binder, preset, &mixture);
}
