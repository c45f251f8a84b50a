/* Feed-forward blocks. The gated one is down(activation(gate(x)) x up(x)). */
#include <string.h>

#include "model/blocks/blocks.h"

typedef struct mlp_block {
    sk_block block;
    sk_projection inner, down;
} mlp_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const mlp_block *self = (const mlp_block *)block;
    SK_TRY(pass->backend->ops->project(pass->backend, &self->inner, pass->error));
    return pass->backend->ops->project(pass->backend, &self->down, pass->error);
}

static sk_combination find_activation(sk_binder *binder, const sk_mlp_traits *traits) {
    const char *key = traits->activation_key ? traits->activation_key : "hidden_act";
    const char *name = sk_config_text(binder, binder->config, key,
                                      traits->activation ? traits->activation : "silu");
    if (strcmp(name, "gelu_pytorch_tanh") == 0)
        return SK_GEGLU;
    if (strcmp(name, "silu") != 0 && strcmp(name, "swish") != 0)
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                       "the \"%s\" \"%.60s\" is not supported (silu and gelu_pytorch_tanh are)",
                       key, name);
    return SK_SWIGLU;
}

void sk_add_gated_mlp(sk_binder *binder, sk_mlp_traits traits) {
    mlp_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    int32_t width = binder->network->shape.width, inner = binder->network->shape.mlp_width;
    const char *norm = traits.input_norm ? traits.input_norm : "post_attention_layernorm";

    self->inner = (sk_projection){.input = SK_RESIDUAL, .part_count = 2, .outputs = {SK_INNER}};
    sk_linear *parts = self->inner.parts;
    self->inner.combination = find_activation(binder, &traits);
    self->inner.norm = sk_bind_rms_norm(binder, norm, width);
    parts[0] = sk_bind_linear(binder, "mlp.gate_proj", SK_ROLE_GATE, inner, width, traits.bias);
    parts[1] = sk_bind_linear(binder, "mlp.up_proj", SK_ROLE_UP, inner, width, traits.bias);
    self->down = sk_bind_output(binder, "mlp.down_proj", SK_ROLE_DOWN, inner, traits.bias,
                                traits.output_norm);
}

void sk_add_squared_mlp(sk_binder *binder, sk_norm norm) {
    mlp_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    int32_t width = binder->network->shape.width, inner = binder->network->shape.mlp_width;
    self->inner = (sk_projection){.input = SK_RESIDUAL,
                                  .norm = norm,
                                  .part_count = 1,
                                  .outputs = {SK_INNER},
                                  .combination = SK_SQUARED_RELU};
    self->inner.parts[0].matrix = sk_bind_matrix(binder, "mlp.up", SK_ROLE_UP, inner, width);
    self->down = sk_bind_output(binder, "mlp.down", SK_ROLE_DOWN, inner, false, NULL);
}
