/* Causal self-attention with grouped keys and values. */
#include <math.h>
#include <string.h>

#include "model/blocks/blocks.h"

typedef struct attention_block {
    sk_block block;
    sk_projection input;
    sk_attention attention;
    sk_projection output;
} attention_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const attention_block *self = (const attention_block *)block;
    sk_backend *backend = pass->backend;
    SK_TRY(backend->ops->project(backend, &self->input, pass->error));
    SK_TRY(backend->ops->remember(backend, &self->attention, pass->error));
    if (pass->last_layer)
        backend->ops->narrow(backend, pass->layer);
    SK_TRY(backend->ops->attend(backend, &self->attention, pass->error));
    return backend->ops->project(backend, &self->output, pass->error);
}

/* The list of layer types decides where there is one, as in transformers. */
static bool any_layer_slides(const sk_binder *binder) {
    enum { DEFAULT_FULL_LAYERS = 28 };
    const json_object *types = sk_json_get(binder->config, "layer_types");
    if (!json_object_is_type(types, json_type_array)) {
        const json_object *full = sk_json_get(binder->config, "max_window_layers");
        return (full ? json_object_get_int64(full) : DEFAULT_FULL_LAYERS) <
               binder->network->shape.layers;
    }
    for (size_t i = 0; i < json_object_array_length(types); i++) {
        const char *type = json_object_get_string(json_object_array_get_idx(types, i));
        if (!type || strcmp(type, "full_attention") != 0)
            return true;
    }
    return false;
}

/* Qwen's configs ask for a sliding window even where no layer uses it. A window that is left out
 * has a default size; only a null turns it off. */
static void refuse_sliding_layers(sk_binder *binder) {
    json_object *window;
    bool is_off = json_object_object_get_ex(binder->config, "sliding_window", &window) && !window;
    if (sk_config_flag(binder, binder->config, "use_sliding_window", false) && !is_off &&
        any_layer_slides(binder))
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                       "\"use_sliding_window\" makes some layers slide, which is not supported");
}

void sk_prepare_attention(sk_binder *binder, sk_attention_traits *traits) {
    sk_network *network = binder->network;
    const sk_shape *shape = &network->shape;
    refuse_sliding_layers(binder);
    traits->shared = (sk_attention){
        .heads = (size_t)shape->heads, .state = network->store_count, .rope = sk_bind_rope(binder)};
    if (!sk_bind_ok(binder))
        return;
    traits->shared.scale = (float)(1 / sqrt(shape->head_size));
    sk_kv_shape pages = {(size_t)shape->layers, (size_t)shape->kv_heads, (size_t)shape->head_size};
    binder->status =
        sk_paged_store_create(network->backend, pages, &network->stores[network->store_count],
                              &traits->shared.pool, binder->error);
    network->store_count += sk_bind_ok(binder);
}

void sk_add_attention(sk_binder *binder, const sk_attention_traits *traits) {
    attention_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    const sk_shape *shape = &binder->network->shape;
    int32_t width = shape->width, queries = shape->heads * shape->head_size;
    int32_t keys = shape->kv_heads * shape->head_size;
    bool bias = traits->input_bias;

    self->input = (sk_projection){
        .input = SK_RESIDUAL, .part_count = 3, .outputs = {SK_QUERIES, SK_KEYS, SK_VALUES}};
    sk_linear *parts = self->input.parts;
    self->input.norm = sk_bind_rms_norm(binder, "input_layernorm", width);
    parts[0] = sk_bind_linear(binder, "self_attn.q_proj", SK_ROLE_QUERY, queries, width, bias);
    parts[1] = sk_bind_linear(binder, "self_attn.k_proj", SK_ROLE_KEY, keys, width, bias);
    parts[2] = sk_bind_linear(binder, "self_attn.v_proj", SK_ROLE_VALUE, keys, width, bias);

    self->attention = traits->shared;
    self->attention.pool_layer = (size_t)binder->layer;
    if (traits->head_norms) {
        self->attention.query_norm = sk_bind_rms_norm(binder, "self_attn.q_norm", shape->head_size);
        self->attention.key_norm = sk_bind_rms_norm(binder, "self_attn.k_norm", shape->head_size);
    }

    self->output = (sk_projection){
        .input = SK_INNER, .part_count = 1, .outputs = {SK_RESIDUAL}, .combination = SK_ADDED};
    self->output.parts[0] = sk_bind_linear(binder, "self_attn.o_proj", SK_ROLE_ATTENTION_OUTPUT,
                                           width, queries, traits->output_bias);
}
