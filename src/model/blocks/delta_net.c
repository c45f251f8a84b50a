#include "model/blocks/delta_net.h"

#include <math.h>
#include <string.h>

#include "kernel/kernel.h"

#define MODULE "linear_attn."

enum { MAX_HEADS = 1024 };

typedef struct delta_block {
    sk_block block;
    sk_projection input;
    sk_recurrence recurrence;
    sk_projection output;
} delta_block;

static saker_status run(const sk_block *block, const sk_pass *pass) {
    const delta_block *self = (const delta_block *)block;
    sk_backend *backend = pass->backend;
    SK_TRY(backend->ops->project(backend, &self->input, pass->error));
    SK_TRY(backend->ops->recurrence->recur(backend, &self->recurrence, pass->error));
    return backend->ops->project(backend, &self->output, pass->error);
}

static size_t read_head_size(sk_binder *binder, const char *key) {
    int32_t size = sk_config_count(binder, key, 128, SK_MAX_DELTA_SIZE);
    if (size % SK_LANES)
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED, "\"%s\" must be a multiple of %d, not %d",
                       key, SK_LANES, size);
    return (size_t)size;
}

static sk_recurrence_shape read_shape(sk_binder *binder) {
    sk_recurrence_shape shape = {0};
    shape.key_heads = (size_t)sk_config_count(binder, "linear_num_key_heads", 16, MAX_HEADS);
    shape.value_heads = (size_t)sk_config_count(binder, "linear_num_value_heads", 32, MAX_HEADS);
    shape.key_size = read_head_size(binder, "linear_key_head_dim");
    shape.value_size = read_head_size(binder, "linear_value_head_dim");
    shape.taps =
        (size_t)sk_config_integer(binder, "linear_conv_kernel_dim", 4, 2, SK_MAX_CONVOLUTION_TAPS);
    if (shape.key_heads && shape.value_heads % shape.key_heads)
        sk_config_fail(
            binder, SAKER_ERROR_FORMAT,
            "\"linear_num_key_heads\" (%zu) must divide \"linear_num_value_heads\" (%zu)",
            shape.key_heads, shape.value_heads);
    return shape;
}

static sk_weight_order find_order(const sk_binder *binder, int32_t layer) {
    sk_binder in_layer = *binder;
    in_layer.layer = layer;
    const sk_tensor *weights = sk_bind_peek(&in_layer, MODULE "conv1d");
    if (weights && weights->rank == 2)
        return SK_GGUF_ORDER;
    return weights && weights->rank == 3 && weights->shape[2] == 1 ? SK_MLX_ORDER : SK_TORCH_ORDER;
}

/* The MLP's activation is the convolution's too. */
static void check_activation(sk_binder *binder) {
    const char *name = sk_config_text(binder, binder->config, "hidden_act", "silu");
    if (strcmp(name, "silu") != 0 && strcmp(name, "swish") != 0)
        sk_config_fail(
            binder, SAKER_ERROR_UNSUPPORTED,
            "the \"hidden_act\" \"%.60s\" is not supported in linear attention (silu is)", name);
}

sk_delta_net sk_prepare_delta_net(sk_binder *binder, const sk_layer_type *types) {
    sk_delta_net net = {.shape = read_shape(binder)};
    check_activation(binder);
    int32_t layers = binder->network->shape.layers;
    for (int32_t layer = 0; types && layer < layers; layer++)
        if (types[layer] == SK_LINEAR_ATTENTION && !net.shape.layers++)
            net.order = find_order(binder, layer);
    if (net.shape.layers == 0 || net.shape.layers == (size_t)layers)
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                       "the layers must be of both types, \"linear_attention\" and "
                       "\"full_attention\"");
    if (!sk_bind_ok(binder))
        return net;
    sk_store *store = NULL;
    saker_status status = sk_recurrent_store_create(binder->network->backend, net.shape, &store,
                                                    &net.next.pool, binder->error);
    net.next.state = sk_bind_store(binder, status, store);
    net.next.tiled_heads = net.order == SK_GGUF_ORDER;
    return net;
}

static const float *bind_convolution(sk_binder *binder, const sk_delta_net *net) {
    size_t channels = sk_channel_count(&net->shape), taps = net->shape.taps;
    size_t shape[] = {channels, taps, 1};
    if (net->order == SK_TORCH_ORDER) {
        shape[1] = 1;
        shape[2] = taps;
    }
    const float *stored =
        sk_bind_floats(binder, MODULE "conv1d.weight", net->order == SK_GGUF_ORDER ? 2 : 3, shape);
    float *by_tap = sk_bind_memory(binder, taps * channels, sizeof *by_tap);
    for (size_t i = 0; by_tap && i < taps * channels; i++)
        by_tap[i % taps * channels + i / taps] = stored[i];
    return by_tap;
}

static const float *bind_rates(sk_binder *binder, const sk_delta_net *net) {
    const size_t *heads = &net->shape.value_heads;
    if (net->order == SK_GGUF_ORDER)
        return sk_bind_floats(binder, MODULE "rates", 1, heads);
    float *rates = sk_bind_floats(binder, MODULE "A_log", 1, heads);
    for (size_t i = 0; rates && i < *heads; i++)
        rates[i] = (float)-exp((double)rates[i]);
    return rates;
}

static sk_projection bind_input(sk_binder *binder, const sk_recurrence_shape *shape) {
    int32_t width = binder->network->shape.width, heads = (int32_t)shape->value_heads;
    int32_t channels = (int32_t)sk_channel_count(shape), inner = heads * (int32_t)shape->value_size;
    sk_projection input = {.input = SK_RESIDUAL,
                           .norm = sk_bind_rms_norm(binder, "input_layernorm", width),
                           .part_count = 4,
                           .outputs = {SK_CHANNELS, SK_GATES, SK_STRENGTHS, SK_DECAYS}};
    sk_linear *parts = input.parts;
    parts[0].matrix =
        sk_bind_matrix(binder, MODULE "in_proj_qkv", SK_ROLE_CHANNELS, channels, width);
    parts[1].matrix = sk_bind_matrix(binder, MODULE "in_proj_z", SK_ROLE_OUTPUT_GATE, inner, width);
    parts[2].matrix = sk_bind_matrix(binder, MODULE "in_proj_b", SK_ROLE_RATE, heads, width);
    parts[3].matrix = sk_bind_matrix(binder, MODULE "in_proj_a", SK_ROLE_RATE, heads, width);
    return input;
}

void sk_add_delta_net(sk_binder *binder, sk_delta_net *net) {
    delta_block *self = sk_bind_block(binder, sizeof *self, run);
    if (!self)
        return;
    const sk_recurrence_shape *shape = &net->shape;
    self->input = bind_input(binder, shape);

    self->recurrence = net->next;
    net->next.pool_layer++;
    self->recurrence.convolution = bind_convolution(binder, net);
    self->recurrence.rates = bind_rates(binder, net);
    self->recurrence.biases = sk_bind_floats(binder, MODULE "dt_bias", 1, &shape->value_heads);
    /* Alone among the norms, this one's gains are never 1 + w. */
    self->recurrence.norm =
        sk_bind_norm(binder, MODULE "norm", (int32_t)shape->value_size, self->input.norm.epsilon);

    self->output = sk_bind_output(binder, MODULE "out_proj", SK_ROLE_ATTENTION_OUTPUT,
                                  (int32_t)(shape->value_heads * shape->value_size), false, NULL);
}
