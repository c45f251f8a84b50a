/* Attention with shared keys and values. The first layer of a group makes global ones, which all of
 * its layers read; each layer also makes local ones, which slide. One softmax covers both. */
#include "model/blocks/blocks.h"

typedef struct csa_block {
    sk_block block;
    sk_projection input;
    sk_attention global, local;
    sk_projection output;
    bool leads_group;
} csa_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const csa_block *self = (const csa_block *)block;
    sk_backend *backend = pass->backend;
    SK_TRY(backend->ops->project(backend, &self->input, pass->error));
    if (self->leads_group)
        SK_TRY(backend->ops->remember(backend, &self->global, pass->error));
    SK_TRY(backend->ops->remember(backend, &self->local, pass->error));
    if (pass->last_layer)
        backend->ops->narrow(backend, pass->layer);
    SK_TRY(backend->ops->attend(backend, &self->global, pass->error));
    return backend->ops->project(backend, &self->output, pass->error);
}

static sk_attention bind_pool(sk_binder *binder, const sk_csa_traits *traits, int32_t layers,
                              int32_t reach, sk_register source) {
    sk_attention attention = sk_bind_pool(binder, layers, reach, traits->rope);
    attention.keys = attention.values = source;
    attention.query_norm = attention.key_norm = traits->head_norm;
    return attention;
}

void sk_prepare_csa(sk_binder *binder, sk_csa_traits *traits) {
    if (!sk_bind_ok(binder))
        return;
    int32_t layers = binder->network->shape.layers;
    binder->network->layer_group = traits->group;
    traits->global = bind_pool(binder, traits, SK_CEIL_DIV(layers, traits->group), 0, SK_SHARED);
    traits->local = bind_pool(binder, traits, layers, traits->reach, SK_KEYS);
}

void sk_add_csa(sk_binder *binder, const sk_csa_traits *traits) {
    csa_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    const sk_shape *shape = &binder->network->shape;
    int32_t width = shape->width, queries = shape->heads * shape->head_size;
    int32_t pairs = 2 * shape->kv_heads * shape->head_size;
    self->leads_group = binder->layer % traits->group == 0;

    self->input = (sk_projection){.input = SK_RESIDUAL,
                                  .norm = traits->norm,
                                  .part_count = self->leads_group ? 3 : 2,
                                  .outputs = {SK_QUERIES, SK_KEYS, SK_SHARED}};
    sk_linear *parts = self->input.parts;
    parts[0].matrix = sk_bind_matrix(binder, "attn.w_q", SK_ROLE_QUERY, queries, width);
    parts[1].matrix = sk_bind_matrix(binder, "attn.w_kv_local", SK_ROLE_VALUE, pairs, width);
    if (self->leads_group)
        parts[2].matrix = sk_bind_matrix(binder, "attn.w_kv_global", SK_ROLE_VALUE, pairs, width);

    self->local = traits->local;
    self->local.pool_layer = (size_t)binder->layer;
    self->global = traits->global;
    self->global.pool_layer = (size_t)(binder->layer / traits->group);
    self->global.also = &self->local;
    self->output =
        sk_bind_output(binder, "attn.w_o", SK_ROLE_ATTENTION_OUTPUT, queries, false, NULL);
}
