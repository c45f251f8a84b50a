/* Mistral: Llama whose layers all slide, unless the config turns that off. */
#include "model/families/families.h"

void sk_bind_mistral(sk_binder *binder) {
    sk_attention_traits attention = {.reach = sk_config_sliding_window(binder)};

    sk_bind_shape(binder, (sk_shape){.kv_heads = 8});
    attention.types = sk_bind_layer_types(binder, (sk_layer_pattern){.type = SK_SLIDING_ATTENTION});
    sk_prepare_attention(binder, &attention);
    while (sk_next_layer(binder)) {
        sk_add_attention(binder, &attention);
        sk_add_gated_mlp(binder, (sk_mlp_traits){0});
    }
    sk_bind_vocabulary(binder, false);
}
