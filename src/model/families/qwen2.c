/* Qwen2 and Qwen2.5: Llama with biases on queries, keys and values. */
#include "model/families/families.h"

void sk_bind_qwen2(sk_binder *binder) {
    sk_attention_traits attention = {.input_bias = true};

    sk_bind_shape(binder, (sk_shape){0});
    sk_slide_upper_layers(binder, &attention);
    sk_prepare_attention(binder, &attention);
    while (sk_next_layer(binder)) {
        sk_add_attention(binder, &attention);
        sk_add_gated_mlp(binder, (sk_mlp_traits){0});
    }
    sk_bind_vocabulary(binder, false);
}
