/* The frame of a decoder: its shape, its layers and its two ends. */
#include <string.h>

#include "base/file.h"
#include "model/blocks/blocks.h"

enum { MAX_HEADS = 4096, MAX_VOCABULARY = 1 << 24 };

static int32_t count_or(sk_binder *binder, const char *key, int32_t preset, int32_t fallback,
                        int32_t most) {
    return sk_config_count(binder, key, preset ? preset : fallback, most);
}

void sk_bind_shape_by_keys(sk_binder *binder, const sk_shape_keys *keys, sk_shape preset) {
    sk_shape *shape = &binder->network->shape;
    shape->layers = count_or(binder, keys->layers, preset.layers, SK_REQUIRED, SK_MAX_LAYERS);
    shape->width = count_or(binder, keys->width, preset.width, SK_REQUIRED, SK_MAX_WIDTH);
    shape->vocabulary =
        count_or(binder, "vocab_size", preset.vocabulary, SK_REQUIRED, MAX_VOCABULARY);
    shape->trained_length = sk_config_count(binder, keys->length, preset.trained_length, INT32_MAX);
    shape->heads = count_or(binder, keys->heads, preset.heads, SK_REQUIRED, MAX_HEADS);
    shape->kv_heads = count_or(binder, keys->kv_heads, preset.kv_heads, shape->heads, MAX_HEADS);
    if (!sk_bind_ok(binder))
        return;
    shape->head_size = count_or(binder, "head_dim", preset.head_size, shape->width / shape->heads,
                                SK_MAX_HEAD_SIZE);
    if (shape->head_size < 2 || shape->head_size % 2 || shape->head_size > SK_MAX_HEAD_SIZE)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"head_dim\" (by default \"%s\" over \"%s\") must be an even number up to "
                       "%d, not %d",
                       keys->width, keys->heads, SK_MAX_HEAD_SIZE, shape->head_size);
    if (shape->heads % shape->kv_heads)
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"%s\" (%d) must divide \"%s\" (%d)",
                       keys->kv_heads, shape->kv_heads, keys->heads, shape->heads);
}

void sk_bind_shape(sk_binder *binder, sk_shape preset) {
    static const sk_shape_keys keys = {"num_hidden_layers", "hidden_size", "num_attention_heads",
                                       "num_key_value_heads", "max_position_embeddings"};
    sk_bind_shape_by_keys(binder, &keys, preset);
    binder->network->shape.mlp_width =
        count_or(binder, "intermediate_size", preset.mlp_width, SK_REQUIRED, SK_MAX_WIDTH);
}

sk_norm sk_bind_rms_norm(sk_binder *binder, const char *module, int32_t size) {
    double epsilon = sk_config_number(binder, binder->config, "rms_norm_eps", binder->norm_epsilon);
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

static bool is_listed_as(const json_object *list, int32_t layer, const char *word) {
    const char *name = json_object_get_string(json_object_array_get_idx(list, (size_t)layer));
    return name && strcmp(name, word) == 0;
}

void sk_config_layer_flags(sk_binder *binder, const char *key, const char *on, const char *off,
                           bool *flags) {
    int32_t count = binder->network->shape.layers;
    const json_object *list = sk_json_get(binder->config, key);
    if (list && (!json_object_is_type(list, json_type_array) ||
                 json_object_array_length(list) != (size_t)count))
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"%s\" must be a list of %d layers", key,
                       count);
    for (int32_t i = 0; list && sk_bind_ok(binder) && i < count; i++) {
        flags[i] = is_listed_as(list, i, on);
        if (!flags[i] && !is_listed_as(list, i, off))
            sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED,
                           "entry %d of \"%s\" must be \"%s\" or \"%s\"", i, key, on, off);
    }
}

const sk_layer_type *sk_bind_layer_types(sk_binder *binder, sk_layer_pattern pattern) {
    int32_t count = binder->network->shape.layers;
    bool is_full[SK_MAX_LAYERS] = {0};
    for (int32_t i = 0; i < count; i++)
        is_full[i] = i < pattern.first || (pattern.period && (i + 1) % pattern.period == 0);
    sk_config_layer_flags(binder, "layer_types", layer_type_names[SK_FULL_ATTENTION],
                          layer_type_names[pattern.type], is_full);
    sk_layer_type *types = sk_bind_memory(binder, (size_t)count, sizeof *types);
    for (int32_t i = 0; types && i < count; i++)
        types[i] = is_full[i] ? SK_FULL_ATTENTION : pattern.type;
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
