/* The gated feed-forward block: down(silu(gate(x)) x up(x)). */
#include <string.h>

#include "model/blocks/blocks.h"

typedef struct mlp_block {
    sk_block block;
    sk_projection gated, down;
} mlp_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const mlp_block *self = (const mlp_block *)block;
    SK_TRY(pass->backend->ops->project(pass->backend, &self->gated, pass->error));
    return pass->backend->ops->project(pass->backend, &self->down, pass->error);
}

void sk_add_gated_mlp(sk_binder *binder, bool has_bias) {
    const char *activation = sk_config_text(binder, binder->config, "hidden_act", "silu");
    if (strcmp(activation, "silu") != 0 && strcmp(activation, "swish") != 0)
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                       "the \"hidden_act\" \"%.60s\" is not supported (silu is)", activation);
    mlp_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    int32_t width = binder->network->shape.width, inner = binder->network->shape.mlp_width;

    self->gated = (sk_projection){
        .input = SK_RESIDUAL, .part_count = 2, .outputs = {SK_INNER}, .combination = SK_SWIGLU};
    sk_linear *parts = self->gated.parts;
    self->gated.norm = sk_bind_rms_norm(binder, "post_attention_layernorm", width);
    parts[0] = sk_bind_linear(binder, "mlp.gate_proj", SK_ROLE_GATE, inner, width, has_bias);
    parts[1] = sk_bind_linear(binder, "mlp.up_proj", SK_ROLE_UP, inner, width, has_bias);

    self->down = (sk_projection){
        .input = SK_INNER, .part_count = 1, .outputs = {SK_RESIDUAL}, .combination = SK_ADDED};
    self->down.parts[0] =
        sk_bind_linear(binder, "mlp.down_proj", SK_ROLE_DOWN, width, inner, has_bias);
}
