/* Qwen3.5: three layers of Gated DeltaNet to each of gated attention, which rotates a quarter of
 * each head. Text has the same position on all axes of its multimodal rope, so that is a plain one.
 */
#include "model/families/qwen3_5.h"

#include "model/blocks/delta_net.h"
#include "model/families/families.h"
#include "model/mtp.h"

static void add_mlp(sk_binder *binder, const sk_mixture_traits *mixture) {
    if (mixture)
        sk_add_mixture(binder, mixture);
    else
        sk_add_gated_mlp(binder, (sk_mlp_traits){0});
}

static void bind_mtp(sk_binder *binder, sk_attention_traits attention,
                     const sk_mixture_traits *mixture) {
    static const sk_mtp_names names = {.layers = "mtp.layers.",
                                       .embedding_norm = "mtp.pre_fc_norm_embedding",
                                       .state_norm = "mtp.pre_fc_norm_hidden",
                                       .linear = "mtp.fc",
                                       .final_norm = "mtp.norm"};
    sk_binder head;
    if (!sk_begin_mtp(binder, &names, &head))
        return;
    attention.types = NULL;
    sk_prepare_attention(&head, &attention);
    sk_add_attention(&head, &attention);
    add_mlp(&head, mixture);
    sk_end_mtp(binder, &head);
}

void sk_bind_qwen3_5_with(sk_binder *binder, sk_shape preset, const sk_mixture_traits *mixture) {
    bool bias = sk_config_flag(binder, binder->config, "attention_bias", false);
    sk_attention_traits attention = {
        .input_bias = bias, .output_bias = bias, .head_norms = true, .gated = true};
    sk_layer_pattern pattern = {.type = SK_LINEAR_ATTENTION};

    sk_bind_shape(binder, preset);
    pattern.period = sk_config_count(binder, "full_attention_interval", 4, INT32_MAX);
    attention.types = sk_bind_layer_types(binder, pattern);
    attention.rope = sk_bind_rope(binder, (sk_rope_traits){.share = 0.25});
    sk_prepare_attention(binder, &attention);
    sk_delta_net delta_net = sk_prepare_delta_net(binder, attention.types);
    /* Gains are 1 + w, and converters add the 1. */
    binder->gain_offset = delta_net.order == SK_TORCH_ORDER ? 1 : 0;
    while (sk_next_layer(binder)) {
        if (attention.types[binder->layer] == SK_LINEAR_ATTENTION)
            sk_add_delta_net(binder, &delta_net);
        else
            sk_add_attention(binder, &attention);
        add_mlp(binder, mixture);
    }
    sk_bind_vocabulary(binder, false);
    bind_mtp(binder, attention, mixture);
}

void sk_bind_qwen3_5(sk_binder *binder) {
    static const sk_shape preset = {.heads = 16,
                                    .kv_heads = 4,
                                    .head_size = 256,
                                    .vocabulary = 248320,
                                    .trained_length = 32768};
    sk_bind_qwen3_5_with(binder, preset, NULL);
}
