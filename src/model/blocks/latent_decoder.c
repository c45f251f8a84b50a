/* The decoder that DeepSeek-V3 and its descendants share: latent attention in every layer, plain
 * MLPs in the first few and mixtures of experts after them, and one more layer as an MTP head. */
#include "model/blocks/latent_decoder.h"

#include "model/mtp.h"

static void find_dense_layers(sk_binder *binder, bool *is_dense) {
    enum { DEFAULT_DENSE_LAYERS = 3 };
    int32_t count =
        sk_config_integer(binder, "first_k_dense_replace", DEFAULT_DENSE_LAYERS, 0, INT32_MAX);
    for (int32_t layer = 0; layer < binder->network->shape.layers; layer++)
        is_dense[layer] = layer < count;
    sk_config_layer_flags(binder, "mlp_layer_types", "dense", "sparse", is_dense);
    sk_config_integer(binder, "moe_layer_freq", 1, 1, 1);
}

void sk_bind_latent_decoder(sk_binder *binder, sk_latent_decoder traits) {
    bool is_dense[SK_MAX_LAYERS] = {0};
    sk_prepare_latent(binder, traits.shape, &traits.attention);
    sk_prepare_mixture(binder, &traits.mixture);
    find_dense_layers(binder, is_dense);
    while (sk_next_layer(binder)) {
        sk_add_latent_attention(binder, &traits.attention);
        if (is_dense[binder->layer])
            sk_add_gated_mlp(binder, (sk_mlp_traits){0});
        else
            sk_add_mixture(binder, &traits.mixture);
    }
    sk_bind_vocabulary(binder, false);

    sk_binder head;
    if (sk_begin_next_layer_mtp(binder, &head)) {
        sk_prepare_latent_head(&head, &traits.attention);
        sk_add_latent_attention(&head, &traits.attention);
        sk_add_mixture(&head, &traits.mixture);
        sk_end_mtp(binder, &head);
    }
}
