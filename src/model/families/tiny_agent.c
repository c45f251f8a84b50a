/* The architecture of moth-112m: attention with shared keys and values, a squared ReLU, and Engram
 * in some layers. No norm has gains. */
#include <float.h>

#include "model/families/families.h"

static const sk_shape_keys keys = {"n_layers", "d_model", "n_heads", "n_kv_heads", "max_seq_len"};
static const sk_shape preset = {.layers = 16,
                                .width = 640,
                                .heads = 10,
                                .kv_heads = 2,
                                .head_size = 64,
                                .vocabulary = 32768,
                                .trained_length = 8192};

static int32_t find_mlp_width(sk_binder *binder) {
    enum { MULTIPLE = 64 };
    double width =
        sk_config_number(binder, binder->config, "ffn_mult", 4) * binder->network->shape.width;
    if (width < MULTIPLE || width > SK_MAX_WIDTH)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"ffn_mult\" times \"d_model\" must be from %d to %d", MULTIPLE,
                       SK_MAX_WIDTH);
    return sk_bind_ok(binder) ? (int32_t)width / MULTIPLE * MULTIPLE : 0;
}

void sk_bind_tiny_agent(sk_binder *binder) {
    sk_network *network = binder->network;
    sk_shape *shape = &network->shape;
    binder->names.layers = "blocks.";
    sk_bind_shape_by_keys(binder, &keys, preset);
    shape->mlp_width = find_mlp_width(binder);

    sk_norm norm = sk_bind_plain_norm(binder, shape->width, FLT_EPSILON);
    sk_engram_traits engram = {.norm = norm};
    sk_csa_traits attention = {.norm = norm};
    attention.head_norm = sk_bind_plain_norm(binder, shape->head_size, FLT_EPSILON);
    attention.group = sk_config_count(binder, "kv_group", 4, SK_MAX_LAYERS);
    attention.reach = sk_config_count(binder, "swa_window", 128, SAKER_MAX_SEQUENCE_LENGTH);
    attention.rope = sk_bind_rope(binder, (sk_rope_traits){.theta_key = "rope_base"});
    sk_prepare_csa(binder, &attention);
    sk_prepare_engram(binder, &engram);
    while (sk_next_layer(binder)) {
        sk_add_engram(binder, &engram);
        sk_add_csa(binder, &attention);
        sk_add_squared_mlp(binder, norm);
    }

    int32_t rows = shape->vocabulary;
    network->embedding = sk_bind_matrix(binder, "embed", SK_ROLE_EMBEDDING, rows, shape->width);
    network->head = (sk_projection){.input = SK_RESIDUAL, .norm = norm, .part_count = 1};
    network->head.parts[0].matrix =
        sk_bind_matrix(binder, "head", SK_ROLE_HEAD, rows, shape->width);
    network->head.cap = sk_config_cap(binder, "logit_softcap", 15);
}
