/* Causal self-attention with grouped keys and values. */
#include <math.h>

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

/* A window that is left out has a default size; only a null turns it off. */
int32_t sk_config_sliding_window(sk_binder *binder) {
    enum { DEFAULT_WINDOW = 4096 };
    if (sk_config_is_null(binder, "sliding_window"))
        return 0;
    return sk_config_count(binder, "sliding_window", DEFAULT_WINDOW, SAKER_MAX_SEQUENCE_LENGTH);
}

void sk_slide_upper_layers(sk_binder *binder, sk_attention_traits *traits) {
    enum { DEFAULT_FULL_LAYERS = 28 };
    if (!sk_config_flag(binder, binder->config, "use_sliding_window", false))
        return;
    traits->reach = sk_config_sliding_window(binder);
    int32_t first =
        sk_config_integer(binder, "max_window_layers", DEFAULT_FULL_LAYERS, 0, INT32_MAX);
    traits->types =
        sk_bind_layer_types(binder, (sk_layer_pattern){SK_SLIDING_ATTENTION, .first = first});
}

sk_attention sk_bind_pool(sk_binder *binder, int32_t layers, int32_t reach, const sk_rope *rope) {
    const sk_shape *shape = &binder->network->shape;
    if (!layers || !sk_bind_ok(binder))
        return (sk_attention){0};
    sk_attention attention = {.heads = (size_t)shape->heads,
                              .keys = SK_KEYS,
                              .values = SK_VALUES,
                              .rope = rope,
                              .scale = (float)(1 / sqrt(shape->head_size))};
    sk_kv_shape pages = {(size_t)layers, (size_t)shape->kv_heads, (size_t)shape->head_size,
                         .reach = reach};
    sk_store *store = NULL;
    saker_status status = sk_paged_store_create(binder->network->backend, pages, &store,
                                                &attention.pool, binder->error);
    attention.state = sk_bind_store(binder, status, store);
    return attention;
}

static sk_layer_type type_of(const sk_attention_traits *traits, int32_t layer) {
    return traits->types ? traits->types[layer] : SK_FULL_ATTENTION;
}

static int32_t count_layers(const sk_attention_traits *traits, sk_layer_type type, int32_t end) {
    int32_t count = 0;
    for (int32_t layer = 0; layer < end; layer++)
        count += type_of(traits, layer) == type;
    return count;
}

void sk_prepare_attention(sk_binder *binder, sk_attention_traits *traits) {
    int32_t layers = binder->network->shape.layers;
    const sk_rope *rope = traits->rope ? traits->rope : sk_bind_rope(binder, (sk_rope_traits){0});
    traits->full = sk_bind_pool(binder, count_layers(traits, SK_FULL_ATTENTION, layers), 0, rope);
    traits->sliding =
        sk_bind_pool(binder, count_layers(traits, SK_SLIDING_ATTENTION, layers), traits->reach,
                     traits->sliding_rope ? traits->sliding_rope : rope);
}

static sk_attention bind_heads(sk_binder *binder, const sk_attention_traits *traits) {
    int32_t head_size = binder->network->shape.head_size;
    sk_layer_type type = type_of(traits, binder->layer);
    sk_attention attention = type == SK_SLIDING_ATTENTION ? traits->sliding : traits->full;
    attention.pool_layer = (size_t)count_layers(traits, type, binder->layer);
    attention.gated = traits->gated;
    if (traits->scale != 0)
        attention.scale = (float)traits->scale;
    if (traits->head_norms) {
        attention.query_norm = sk_bind_rms_norm(binder, "self_attn.q_norm", head_size);
        attention.key_norm = sk_bind_rms_norm(binder, "self_attn.k_norm", head_size);
    }
    return attention;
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
    parts[0] = sk_bind_linear(binder, "self_attn.q_proj", SK_ROLE_QUERY,
                              traits->gated ? 2 * queries : queries, width, bias);
    parts[1] = sk_bind_linear(binder, "self_attn.k_proj", SK_ROLE_KEY, keys, width, bias);
    parts[2] = sk_bind_linear(binder, "self_attn.v_proj", SK_ROLE_VALUE, keys, width, bias);
    self->attention = bind_heads(binder, traits);
    self->output = sk_bind_output(binder, "self_attn.o_proj", SK_ROLE_ATTENTION_OUTPUT, queries,
                                  traits->output_bias, traits->output_norm);
}
