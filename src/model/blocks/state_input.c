/* The start of a network that predicts from a token and from a state that its row brings, as a head
 * for multi-token prediction does: x = linear(norm(embedding), norm(state)). */
#include "model/blocks/blocks.h"

typedef struct state_input_block {
    sk_block block;
    sk_norm norms[2];
    sk_projection mix;
} state_input_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const state_input_block *self = (const state_input_block *)block;
    SK_TRY(pass->backend->ops->join(pass->backend, self->norms, pass->error));
    return pass->backend->ops->project(pass->backend, &self->mix, pass->error);
}

void sk_add_state_input(sk_binder *binder, const char *embedding_norm, const char *state_norm,
                        const char *linear) {
    state_input_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    int32_t width = binder->network->shape.width;
    self->norms[0] = sk_bind_rms_norm(binder, embedding_norm, width);
    self->norms[1] = sk_bind_rms_norm(binder, state_norm, width);
    self->mix = (sk_projection){.input = SK_INNER, .part_count = 1, .outputs = {SK_RESIDUAL}};
    self->mix.parts[0].matrix = sk_bind_matrix(binder, linear, SK_ROLE_HEAD, width, 2 * width);
}
