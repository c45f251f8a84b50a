#include "model/mtp.h"

#include "model/blocks/blocks.h"

typedef struct mtp {
    sk_network network; /* first: the model's network points to it */
    saker_error error;  /* its status is SAKER_OK if the head is whole */
} mtp;

bool sk_begin_mtp(sk_binder *binder, const sk_mtp_names *names, sk_binder *head) {
    mtp *self =
        sk_bind_peek(binder, names->linear) ? sk_bind_memory(binder, 1, sizeof *self) : NULL;
    if (!self)
        return false;
    sk_network *model = binder->network, *network = model->mtp = &self->network;
    *head = sk_binder_start(network, binder->checkpoint, model->backend, &self->error);
    head->names.layers = names->layers;
    head->gain_offset = binder->gain_offset;

    network->family = model->family;
    network->shape = model->shape;
    network->shape.layers = 1;
    network->embedding = model->embedding;
    network->embedding_scale = model->embedding_scale;
    network->head = model->head;
    network->head.norm = sk_bind_rms_norm(head, names->final_norm, model->shape.width);
    sk_add_state_input(head, names->embedding_norm, names->state_norm, names->linear);
    head->layer = 0;
    return true;
}

void sk_end_mtp(sk_binder *binder, sk_binder *head) {
    if (head->status == SAKER_ERROR_MEMORY)
        binder->status = sk_fail_memory(binder->error);
    if (!sk_bind_ok(head))
        return;
    for (sk_weight *weight = head->network->weights; weight; weight = weight->next)
        weight->layer = binder->network->shape.layers;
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
