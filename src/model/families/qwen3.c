/* Qwen3: Llama with each head's query and key normalized before the rotation. */
#include "model/families/families.h"

void sk_bind_qwen3(sk_binder *binder) {
    bool bias = sk_config_flag(binder, binder->config, "attention_bias", false);
    sk_attention_traits attention = {.input_bias = bias, .output_bias = bias, .head_norms = true};

    sk_bind_shape(binder, (sk_shape){.head_size = 128});
    sk_slide_upper_layers(binder, &attention);
    sk_prepare_attention(binder, &attention);
    while (sk_next_layer(binder)) {
        sk_add_attention(binder, &attention);
        sk_add_gated_mlp(binder, (sk_mlp_traits){0});
    }
    sk_bind_vocabulary(binder, false);
}
