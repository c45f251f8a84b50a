/* Llama, and the models that share its layout: SmolLM2, MiniCPM5. */
#include "model/families/families.h"

void sk_bind_llama(sk_binder *binder) {
    bool attention_bias = sk_config_flag(binder, binder->config, "attention_bias", false);
    bool mlp_bias = sk_config_flag(binder, binder->config, "mlp_bias", false);
    sk_attention_traits attention = {.input_bias = attention_bias, .output_bias = attention_bias};

    sk_bind_shape(binder, (sk_shape){0});
    sk_prepare_attention(binder, &attention);
    while (sk_next_layer(binder)) {
        sk_add_attention(binder, &attention);
        sk_add_gated_mlp(binder, (sk_mlp_traits){.bias = mlp_bias});
    }
    sk_bind_vocabulary(binder, false);
}
