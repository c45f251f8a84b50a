#include "model/mtp.h"

#include "model/blocks/blocks.h"

typedef struct mtp {
    sk_network network; /* first: the model's network points to it */
    saker_error error;  /* its status is SAKER_OK if the head is whole */
} mtp;

enum { MAX_STORED_HEADS = 16 };

/* Without tensors there is only the config to go by, which MLX keeps while it drops the head. */
static bool is_promised(const sk_binder *binder) {
    return sk_checkpoint_is_bare(binder->checkpoint) &&
           sk_checkpoint_storage(binder->checkpoint) != SK_STORED_AS_FOREIGN_CODES &&
           (json_object_get_int(sk_json_get(binder->config, "num_nextn_predict_layers")) > 0 ||
            json_object_get_int(sk_json_get(binder->config, "mtp_num_hidden_layers")) > 0);
}

/* The head's own modules lie within `layer`, unless that is -1. */
static bool begin(sk_binder *binder, const sk_mtp_names *names, int32_t layer, sk_binder *head) {
    sk_binder probe = *binder;
    probe.layer = layer;
    mtp *self = sk_bind_peek(&probe, names->linear) || is_promised(binder)
                    ? sk_bind_memory(binder, 1, sizeof *self)
                    : NULL;
    if (!self)
        return false;
    sk_network *model = binder->network, *network = model->mtp = &self->network;
    *head = sk_binder_start(network, binder->checkpoint, model->backend, &self->error);
    head->names.layers = names->layers;
    head->layer = layer;
    head->norm_epsilon = binder->norm_epsilon;
    head->gain_offset = binder->gain_offset;

    network->family = model->family;
    network->shape = model->shape;
    network->shape.layers = 1;
    network->embedding = model->embedding;
    network->embedding_scale = model->embedding_scale;
    network->head = model->head;
    network->head.norm = sk_bind_rms_norm(head, names->final_norm, model->shape.width);
    sk_add_state_input(head, names->embedding_norm, names->state_norm, names->linear);
    head->layer = SK_MAX(layer, 0);
    return true;
}

bool sk_begin_mtp(sk_binder *binder, const sk_mtp_names *names, sk_binder *head) {
    return begin(binder, names, -1, head);
}

/* Its copies of the embedding and the last matrix are left alone, as are any further heads. */
bool sk_begin_next_layer_mtp(sk_binder *binder, sk_binder *head) {
    sk_mtp_names names = {binder->names.layers, "enorm", "hnorm", "eh_proj", "shared_head.norm"};
    binder->optional_layers =
        sk_config_integer(binder, "num_nextn_predict_layers", 1, 0, MAX_STORED_HEADS);
    binder->optional_layers = SK_MAX(binder->optional_layers, 1);
    return begin(binder, &names, binder->network->shape.layers, head);
}

void sk_end_mtp(sk_binder *binder, sk_binder *head) {
    if (head->status == SAKER_ERROR_MEMORY)
        binder->status = sk_fail_memory(binder->error);
    if (!sk_bind_ok(head))
        return;
    for (sk_weight *weight = head->network->weights; weight; weight = weight->next)
        weight->layer = binder->network->shape.layers;
    for (sk_block *block = head->network->blocks; block; block = block->next)
        block->layer = 0;
    *binder->weights_end = head->network->weights;
    binder->weights_end = head->weights_end;
}

saker_status sk_find_mtp(const sk_network *network, const sk_network **head, saker_error *error) {
    const mtp *self = (const mtp *)network->mtp;
    if (!self)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "this %s model has no MTP head to draft with (conversions often drop it)",
                       network->family);
    if (self->error.status != SAKER_OK)
        return sk_fail(error, self->error.status, "the MTP head is unusable: %s",
                       self->error.message);
    *head = &self->network;
    return SAKER_OK;
}
