/* A model's life, and what it says about itself. */
#include "engine/model.h"

#include <stdlib.h>

#include "backend/gpu.h"
#include "engine/memory/residency.h"
#include "model/mtp.h"

saker_model *sk_model_allocate(void) {
    saker_model *model = calloc(1, sizeof *model);
    if (model) {
        sk_turns_init(&model->turns);
    }
    return model;
}

saker_status sk_model_bind(const sk_checkpoint *checkpoint, const sk_cpu_options *cpu, bool on_gpu,
                           saker_model **bound, saker_error *error) {
    saker_model *model = sk_model_allocate();
    if (!model)
        return sk_fail_memory(error);
    model->on_gpu = on_gpu;
    saker_status status = (on_gpu ? sk_gpu_create : sk_cpu_create)(cpu, &model->backend, error);
    if (status == SAKER_OK)
        status = sk_network_bind(&model->network, checkpoint, model->backend, error);
    if (status == SAKER_OK)
        *bound = model;
    else
        saker_model_free(model);
    return status;
}

void saker_model_free(saker_model *model) {
    if (!model)
        return;
    saker_model_free(model->drafter);
    saker_adapter_free(model->adapter);
    sk_residency_free(model->residency);
    saker_tokenizer_free(model->tokenizer);
    if (model->backend && !model->is_mtp) {
        sk_network_free(&model->network);
        model->backend->ops->destroy(model->backend);
    }
    sk_pool_free(model->pool);
    sk_checkpoint_close(model->checkpoint);
    sk_turns_destroy(&model->turns);
    free(model->rows);
    free(model->row_places);
    sk_plans_free(&model->plans);
    free(model);
}

saker_status saker_model_tokenizer(const saker_model *model, const saker_tokenizer **tokenizer,
                                   saker_error *error) {
    *tokenizer = model->tokenizer;
    if (!model->tokenizer && error)
        *error = model->tokenizer_error;
    return model->tokenizer ? SAKER_OK : model->tokenizer_error.status;
}

size_t sk_model_state_bytes(const saker_model *model) {
    size_t bytes = model->drafter ? sk_model_state_bytes(model->drafter) : 0;
    for (size_t i = 0; i < model->network.store_count; i++)
        bytes += model->network.stores[i]->bytes;
    return bytes;
}

sk_step_costs sk_model_step_costs(saker_model *model) {
    sk_turn_begin(&model->turns, SK_GUEST);
    sk_step_costs costs = model->costs;
    sk_turn_end(&model->turns);
    return costs;
}

static void add_drafter(const saker_model *drafter, saker_model_info *info) {
    saker_model_info its = {.size = sizeof its};
    saker_model_describe(drafter, &its);
    info->drafter_weight_bytes = its.weight_bytes;
    info->state_bytes_per_token += its.state_bytes_per_token;
}

void saker_model_describe(const saker_model *model, saker_model_info *info) {
    const sk_network *network = &model->network;
    const sk_shape *shape = &network->shape;
    saker_model_info ours = {
        .family = network->family,
        .backend = model->backend->name,
        .isa = model->backend->isa,
        .threads = model->backend->threads,
        .layers = shape->layers,
        .width = shape->width,
        .mlp_width = shape->mlp_width,
        .heads = shape->heads,
        .kv_heads = shape->kv_heads,
        .head_size = shape->head_size,
        .vocabulary = shape->vocabulary,
        .trained_length = shape->trained_length,
    };
    const sk_network *mtp = NULL;
    ours.has_mtp = sk_find_mtp(network, &mtp, NULL) == SAKER_OK;
    const sk_weight *end = mtp ? mtp->weights : NULL;
    for (const sk_weight *weight = network->weights; weight != end; weight = weight->next) {
        ours.parameters += weight->matrix.rows * weight->matrix.columns;
        ours.weight_bytes += sk_matrix_bytes(&weight->matrix);
        ours.quantized |= weight->matrix.type == SK_TYPE_PACKED;
    }
    ours.bits_per_weight = 8 * (double)ours.weight_bytes / (double)ours.parameters;
    for (size_t i = 0; i < network->store_count; i++)
        ours.state_bytes_per_token += network->stores[i]->bytes_per_token;
    ours.state_bytes = sk_model_state_bytes(model);
    if (model->drafter)
        add_drafter(model->drafter, &ours);
    sk_info_write(info, &ours, sizeof ours);
}
