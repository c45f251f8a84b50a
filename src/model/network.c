#include "model/network.h"

#include "base/number.h"

void sk_network_free(sk_network *network) {
    if (network->mtp)
        sk_network_free(network->mtp);
    for (size_t i = 0; i < network->store_count; i++)
        network->stores[i]->ops->destroy(network->stores[i]);
    sk_arena_free(&network->arena);
    *network = (sk_network){0};
}

/* Transient rows that only want hidden states need not run the layers above those. */
static int32_t layers_needed(const sk_network *network, const sk_batch *batch) {
    int32_t layers = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const saker_row *row = &batch->rows[i].request;
        if (!row->transient || sk_row_reaches_head(&batch->rows[i]))
            return network->shape.layers;
        if (row->hidden)
            layers = SK_MAX(layers, row->hidden_layer + 1);
    }
    return layers;
}

static void count_layer(const sk_batch *batch, int32_t layer) {
    for (size_t i = 0; i < batch->count; i++) {
        int32_t *count = batch->rows[i].request.layers_run;
        if (count)
            *count = layer ? *count + 1 : 1;
    }
}

saker_status sk_network_run(const sk_network *network, const sk_batch *batch, sk_plans *plans,
                            const saker_step_options *options, saker_error *error) {
    sk_backend *backend = network->backend;
    int32_t layers = layers_needed(network, batch);
    SK_TRY(sk_plans_start(plans, batch, (size_t)network->shape.width, error));
    SK_TRY(
        backend->ops->embed(backend, batch, network->embedding, network->embedding_scale, error));
    const sk_block *block = network->blocks;
    for (int32_t layer = 0; layer < layers; layer++) {
        if (options->cancel && options->cancel(options->user))
            return sk_fail(error, SAKER_ERROR_CANCELLED, "cancelled");
        SK_TRY(sk_plans_enter_layer(plans, backend, layer, error));
        sk_pass pass = {backend, layer, layer == layers - 1, error};
        for (; block && block->layer == layer; block = block->next)
            if (plans->running.count)
                SK_TRY(block->run(block, &pass));
        count_layer(&plans->running, layer);
        backend->ops->read_hidden(backend, layer);
    }
    return backend->ops->read_logits(backend, &network->head, error);
}
