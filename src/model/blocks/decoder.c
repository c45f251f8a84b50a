/* The frame of a decoder: its shape, its layers and its two ends. */
#include <string.h>

#include "base/file.h"
#include "model/blocks/blocks.h"

enum { MAX_LAYERS = 1024, MAX_HEADS = 4096, MAX_WIDTH = 1 << 20, MAX_VOCABULARY = 1 << 24 };

static int32_t or_else(int32_t preset, int32_t fallback) {
    return preset ? preset : fallback;
}

void sk_bind_shape(sk_binder *binder, sk_shape preset) {
    sk_shape *shape = &binder->network->shape;
    shape->layers = sk_config_count(binder, "num_hidden_layers", SK_REQUIRED, MAX_LAYERS);
    shape->width = sk_config_count(binder, "hidden_size", SK_REQUIRED, MAX_WIDTH);
    shape->mlp_width = sk_config_count(binder, "intermediate_size", SK_REQUIRED, MAX_WIDTH);
    shape->vocabulary = sk_config_count(binder, "vocab_size",
                                        or_else(preset.vocabulary, SK_REQUIRED), MAX_VOCABULARY);
    shape->trained_length =
        sk_config_count(binder, "max_position_embeddings", preset.trained_length, INT32_MAX);
    shape->heads = sk_config_count(binder, "num_attention_heads",
                                   or_else(preset.heads, SK_REQUIRED), MAX_HEADS);
    shape->kv_heads = sk_config_count(binder, "num_key_value_heads",
                                      or_else(preset.kv_heads, shape->heads), MAX_HEADS);
    if (!sk_bind_ok(binder))
        return;
    int32_t head_size = or_else(preset.head_size, shape->width / shape->heads);
    shape->head_size = sk_config_count(binder, "head_dim", head_size, SK_MAX_HEAD_SIZE);
    if (shape->head_size < 2 || shape->head_size % 2 || shape->head_size > SK_MAX_HEAD_SIZE)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"head_dim\" (by default \"hidden_size\" over \"num_attention_heads\") "
                       "must be an even number up to %d, not %d",
                       SK_MAX_HEAD_SIZE, shape->head_size);
    if (shape->heads % shape->kv_heads)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"num_key_value_heads\" (%d) must divide \"num_attention_heads\" (%d)",
                       shape->kv_heads, shape->heads);
}

sk_norm sk_bind_rms_norm(sk_binder *binder, const char *module, int32_t size) {
    double epsilon = sk_config_number(binder, binder->config, "rms_norm_eps", 1e-6);
    if (epsilon < 1e-30 || epsilon > 1)
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"rms_norm_eps\" must be from 1e-30 to 1");
    float *gains = sk_bind_vector(binder, module, size);
    for (int32_t i = 0; gains && binder->gain_offset != 0 && i < size; i++)
        gains[i] += binder->gain_offset;
    return (sk_norm){gains, gains ? (float)epsilon : 0};
}

/* A config may tie two tensors that its checkpoint holds with different values. transformers then
 * keeps them apart. */
static bool are_one_tensor(const sk_tensor *a, const sk_tensor *b) {
    if (!a || !b)
        return true;
    bool same = a->type == b->type && a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
    if (same)
        sk_file_evict(b->data, b->size);
    return same;
}

void sk_bind_vocabulary(sk_binder *binder, bool tied) {
    const char *embedding = binder->names.embedding, *head = binder->names.head;
    sk_network *network = binder->network;
    int32_t rows = network->shape.vocabulary, width = network->shape.width;
    tied = sk_config_flag(binder, sk_checkpoint_config(binder->checkpoint), "tie_word_embeddings",
                          tied);
    tied = sk_config_flag(binder, binder->config, "tie_word_embeddings", tied);

    network->head = (sk_projection){.input = SK_RESIDUAL, .part_count = 1};
    network->head.norm = sk_bind_rms_norm(binder, binder->names.final_norm, width);
    if (tied && are_one_tensor(sk_bind_peek(binder, embedding), sk_bind_peek(binder, head))) {
        bool only_head = !sk_bind_peek(binder, embedding) && sk_bind_peek(binder, head);
        network->embedding = network->head.parts[0].matrix =
            sk_bind_matrix(binder, only_head ? head : embedding, SK_ROLE_HEAD, rows, width);
    } else {
        network->embedding = sk_bind_matrix(binder, embedding, SK_ROLE_EMBEDDING, rows, width);
        network->head.parts[0].matrix = sk_bind_matrix(binder, head, SK_ROLE_HEAD, rows, width);
    }
}

static const char *const layer_type_names[] = {
    [SK_FULL_ATTENTION] = "full_attention",
    [SK_SLIDING_ATTENTION] = "sliding_attention",
    [SK_LINEAR_ATTENTION] = "linear_attention",
};

static bool is_listed_as(const json_object *list, int32_t layer, sk_layer_type type) {
    const char *name = json_object_get_string(json_object_array_get_idx(list, (size_t)layer));
    return name && strcmp(name, layer_type_names[type]) == 0;
}

const sk_layer_type *sk_bind_layer_types(sk_binder *binder, sk_layer_pattern pattern) {
    int32_t count = binder->network->shape.layers;
    const json_object *list = sk_json_get(binder->config, "layer_types");
    if (list && (!json_object_is_type(list, json_type_array) ||
                 json_object_array_length(list) != (size_t)count))
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"layer_types\" must be a list of %d layers",
                       count);
    sk_layer_type *types = sk_bind_memory(binder, (size_t)count, sizeof *types);
    for (int32_t i = 0; types && i < count; i++) {
        bool is_full = list
                           ? is_listed_as(list, i, SK_FULL_ATTENTION)
                           : i < pattern.first || (pattern.period && (i + 1) % pattern.period == 0);
        if (list && !is_full && !is_listed_as(list, i, pattern.type))
            sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                           "entry %d of \"layer_types\" must be \"full_attention\" or \"%s\"", i,
                           layer_type_names[pattern.type]);
        types[i] = is_full ? SK_FULL_ATTENTION : pattern.type;
    }
    return types;
}

sk_projection sk_bind_output(sk_binder *binder, const char *module, sk_role role, int32_t inputs,
                             bool has_bias, const char *norm) {
    int32_t width = binder->network->shape.width;
    sk_projection output = {
        .input = SK_INNER, .part_count = 1, .outputs = {SK_RESIDUAL}, .combination = SK_ADDED};
    output.parts[0] = sk_bind_linear(binder, module, role, width, inputs, has_bias);
    if (norm)
        output.added_norm = sk_bind_rms_norm(binder, norm, width);
    return output;
}

bool sk_next_layer(sk_binder *binder) {
    bool more = sk_bind_ok(binder) && binder->layer + 1 < binder->network->shape.layers;
    binder->layer = more ? binder->layer + 1 : -1;
    return more;
}
