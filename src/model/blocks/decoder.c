/* The frame of a decoder: its shape, its layers and its two ends. */
#include <string.h>

#include "base/file.h"
#include "model/blocks/blocks.h"

enum { MAX_LAYERS = 1024, MAX_HEADS = 4096, MAX_WIDTH = 1 << 20, MAX_VOCABULARY = 1 << 24 };

void sk_bind_shape(sk_binder *binder, int32_t head_size) {
    sk_shape *shape = &binder->network->shape;
    shape->layers = sk_config_count(binder, "num_hidden_layers", SK_REQUIRED, MAX_LAYERS);
    shape->width = sk_config_count(binder, "hidden_size", SK_REQUIRED, MAX_WIDTH);
    shape->mlp_width = sk_config_count(binder, "intermediate_size", SK_REQUIRED, MAX_WIDTH);
    shape->vocabulary = sk_config_count(binder, "vocab_size", SK_REQUIRED, MAX_VOCABULARY);
    shape->trained_length = sk_config_count(binder, "max_position_embeddings", 0, INT32_MAX);
    shape->heads = sk_config_count(binder, "num_attention_heads", SK_REQUIRED, MAX_HEADS);
    shape->kv_heads = sk_config_count(binder, "num_key_value_heads", shape->heads, MAX_HEADS);
    if (!sk_bind_ok(binder))
        return;
    head_size = head_size ? head_size : shape->width / shape->heads;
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
    return sk_bind_norm(binder, module, size, sk_bind_ok(binder) ? (float)epsilon : 0);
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

void sk_bind_vocabulary(sk_binder *binder) {
    static const char embedding[] = "model.embed_tokens", head[] = "lm_head";
    sk_network *network = binder->network;
    int32_t rows = network->shape.vocabulary, width = network->shape.width;
    bool tied = sk_config_flag(binder, sk_checkpoint_config(binder->checkpoint),
                               "tie_word_embeddings", false);
    tied = sk_config_flag(binder, binder->config, "tie_word_embeddings", tied);

    network->head = (sk_projection){.input = SK_RESIDUAL, .part_count = 1};
    network->head.norm = sk_bind_rms_norm(binder, "model.norm", width);
    if (tied && are_one_tensor(sk_bind_peek(binder, embedding), sk_bind_peek(binder, head))) {
        bool only_head = !sk_bind_peek(binder, embedding) && sk_bind_peek(binder, head);
        network->embedding = network->head.parts[0].matrix =
            sk_bind_matrix(binder, only_head ? head : embedding, SK_ROLE_HEAD, rows, width);
    } else {
        network->embedding = sk_bind_matrix(binder, embedding, SK_ROLE_EMBEDDING, rows, width);
        network->head.parts[0].matrix = sk_bind_matrix(binder, head, SK_ROLE_HEAD, rows, width);
    }
}

bool sk_next_layer(sk_binder *binder) {
    bool more = sk_bind_ok(binder) && binder->layer + 1 < binder->network->shape.layers;
    binder->layer = more ? binder->layer + 1 : -1;
    return more;
}
