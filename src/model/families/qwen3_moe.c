/* Qwen3-MoE: Qwen3 with a mixture of experts in place of most MLPs. */
#include "model/blocks/mixture.h"
#include "model/families/families.h"

static bool is_listed(const int32_t *layers, size_t count, int32_t layer) {
    while (count && layers[count - 1] != layer)
        count--;
    return count > 0;
}

void sk_bind_qwen3_moe(sk_binder *binder) {
    bool bias = sk_config_flag(binder, binder->config, "attention_bias", false);
    sk_attention_traits attention = {.input_bias = bias, .output_bias = bias, .head_norms = true};
    sk_mixture_traits mixture = {.routing = {SK_SOFTMAX, .experts = 128, .chosen = 8},
                                 .width = 768};
    int32_t dense[SK_MAX_LAYERS];

    sk_bind_shape(binder, (sk_shape){.mlp_width = 6144, .kv_heads = 4});
    sk_config_refuse(binder, "use_sliding_window");
    int32_t period = sk_config_count(binder, "decoder_sparse_step", 1, INT32_MAX);
    size_t dense_count =
        sk_config_list(binder, "mlp_only_layers", 0, SK_MAX_LAYERS, dense, 0, SK_MAX_LAYERS);
    sk_prepare_attention(binder, &attention);
    sk_prepare_mixture(binder, &mixture);
    while (sk_next_layer(binder)) {
        sk_add_attention(binder, &attention);
        if ((binder->layer + 1) % period || is_listed(dense, dense_count, binder->layer))
            sk_add_gated_mlp(binder, (sk_mlp_traits){0});
        else
            sk_add_mixture(binder, &mixture);
    }
    sk_bind_vocabulary(binder, false);
}
