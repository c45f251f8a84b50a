/* Gemma 3: five sliding layers to each full one, each kind with its own rope. Every block has a
 * norm on both sides, and a norm's gains are 1 + w. */
#include <math.h>

#include "model/families/families.h"

static const sk_shape preset = {
    .heads = 8, .kv_heads = 4, .head_size = 256, .vocabulary = 262208, .trained_length = 131072};

static const sk_rope_traits full_rope = {.layer_type = "full_attention", .theta = 1e6};
static const sk_rope_traits sliding_rope = {.layer_type = "sliding_attention",
                                            .theta_key = "rope_local_base_freq",
                                            .ignores_rope_scaling = true};

static const sk_mlp_traits mlp = {.activation_key = "hidden_activation",
                                  .activation = "gelu_pytorch_tanh",
                                  .input_norm = "pre_feedforward_layernorm",
                                  .output_norm = "post_feedforward_layernorm"};

void sk_bind_gemma3(sk_binder *binder) {
    const json_object *config = binder->config;
    bool bias = sk_config_flag(binder, config, "attention_bias", false);
    sk_attention_traits attention = {.input_bias = bias,
                                     .output_bias = bias,
                                     .head_norms = true,
                                     .output_norm = "post_attention_layernorm"};
    sk_layer_pattern pattern = {.type = SK_SLIDING_ATTENTION};
    sk_config_refuse(binder, "use_bidirectional_attention");
    sk_config_refuse(binder, "attn_logit_softcapping");
    binder->gain_offset = sk_config_flag(binder, config, SK_WHOLE_GAINS, false) ? 0 : 1;

    sk_bind_shape(binder, preset);
    pattern.period = sk_config_count(binder, "sliding_window_pattern", 6, INT32_MAX);
    attention.types = sk_bind_layer_types(binder, pattern);
    attention.reach = sk_config_sliding_window(binder);
    attention.scale = 1 / sqrt(sk_config_number(binder, config, "query_pre_attn_scalar", 256));
    attention.rope = sk_bind_rope(binder, full_rope);
    attention.sliding_rope = sk_bind_rope(binder, sliding_rope);
    sk_prepare_attention(binder, &attention);
    while (sk_next_layer(binder)) {
        sk_add_attention(binder, &attention);
        sk_add_gated_mlp(binder, mlp);
    }
    sk_bind_vocabulary(binder, true);
    binder->network->embedding_scale = sqrtf((float)binder->network->shape.width);
    binder->network->head.cap = sk_config_cap(binder, "final_logit_softcapping", 0);
}
