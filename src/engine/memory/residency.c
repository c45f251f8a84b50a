#include "engine/memory/residency.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backend/streaming/expert_cache.h"
#include "engine/memory/budget.h"
#include "engine/memory/usage.h"
#include "model/mtp.h"

struct sk_residency {
    const sk_checkpoint *checkpoint;
    sk_disk_file *files; /* for each of the checkpoint's mappings; open where it has a path */
    size_t file_count;
    sk_expert_cache *cache;
    sk_usage_file usage;
};

/* Those of a sound MTP head follow the model's, and each layer's follow the layer before. */
static size_t number_experts(sk_mixture *mixture, size_t first) {
    if (!mixture)
        return first;
    mixture->first_cached = number_experts(mixture->next, first);
    return mixture->first_cached + (size_t)mixture->routing.experts;
}

static saker_status find_extent(sk_residency *self, const sk_tensor *tensor, sk_extent *extent,
                                saker_error *error) {
    size_t index = sk_checkpoint_find_mapping(self->checkpoint, tensor->data);
    const sk_mapping *mapping = sk_checkpoint_mapping_at(self->checkpoint, index);
    sk_disk_file *file = &self->files[index];
    *extent =
        (sk_extent){file, (uint64_t)((const char *)tensor->data - mapping->data), tensor->size};
    if (file->path)
        return SAKER_OK;
    SK_TRY(sk_disk_open(tensor->path, file, error));
    if (file->identity != mapping->identity)
        return sk_fail(error, SAKER_ERROR_IO, "%s was changed while it was loaded", tensor->path);
    return SAKER_OK;
}

/* Does nothing for bytes that lie in no file of weights. */
static saker_status hold(const sk_residency *self, sk_bytes bytes, saker_error *error) {
    size_t index = sk_checkpoint_find_mapping(self->checkpoint, bytes.data);
    if (index == self->file_count || !self->files[index].path)
        return SAKER_OK;
    return sk_disk_hold(&self->files[index], sk_checkpoint_mapping_at(self->checkpoint, index),
                        bytes, error);
}

/* The weights of experts come in the order that number_experts gives them. */
static saker_status place_weights(sk_residency *self, const sk_weight *weights,
                                  const saker_model_options *options, sk_expert_place *places,
                                  saker_error *error) {
    size_t matrices = 0;
    for (const sk_weight *weight = weights; weight; weight = weight->next) {
        if (weight->role == SK_ROLE_TABLE)
            continue;
        sk_extent extent;
        SK_TRY(find_extent(self, weight->tensor, &extent, error));
        if (weight->role == SK_ROLE_EXPERT) {
            places[matrices / SK_EXPERT_MATRICES].matrices[matrices % SK_EXPERT_MATRICES] = extent;
            matrices++;
        } else if (options->cancel && options->cancel(options->user)) {
            return sk_fail(error, SAKER_ERROR_CANCELLED, "cancelled");
        } else {
            SK_TRY(hold(self, (sk_bytes){weight->tensor->data, weight->tensor->size}, error));
        }
    }
    const sk_attachment *file;
    for (size_t i = 0; (file = sk_checkpoint_attachment_at(self->checkpoint, i)); i++)
        SK_TRY(hold(self, file->bytes, error));
    return SAKER_OK;
}

static saker_status stream(saker_model *model, const saker_model_options *options, size_t count,
                           saker_error *error) {
    sk_residency *self = model->residency = calloc(1, sizeof *self);
    if (!self)
        return sk_fail_memory(error);
    self->checkpoint = model->checkpoint;
    self->file_count = sk_checkpoint_find_mapping(model->checkpoint, NULL);
    self->files = calloc(self->file_count, sizeof *self->files);
    sk_expert_place *places = calloc(count, sizeof *places);
    saker_status status = self->files && places
                              ? place_weights(self, model->network.weights, options, places, error)
                              : sk_fail_memory(error);
    if (status == SAKER_OK)
        status = sk_expert_cache_create(places, count, model->memory.expert_cache_bytes,
                                        &self->cache, error);
    if (status == SAKER_OK) {
        for (size_t i = 0; i < self->file_count; i++)
            model->memory.direct_io |= self->files[i].direct;
        sk_usage_open(&self->usage, model, sk_expert_cache_usage(self->cache), count);
    }
    free(places);
    return status;
}

static saker_status refuse_budget(const saker_memory_info *plan, bool given, saker_error *error) {
    return sk_fail(error, SAKER_ERROR_LIMIT,
                   "%s %" PRIu64 " bytes is too small for this model: the least is %" PRIu64
                   " bytes (%" PRIu64 "M)",
                   given ? "a memory budget of" : "the free memory's budget of", plan->budget_bytes,
                   plan->least_bytes, SK_CEIL_DIV(plan->least_bytes, 1 << 20));
}

saker_status sk_settle_residency(saker_model *model, const saker_model_options *options,
                                 saker_error *error) {
    sk_needs needs = sk_model_needs(model);
    model->memory = sk_divide_budget(&needs, sk_choose_budget(model, options));
    model->has_budget = options->memory_bytes || model->memory.expert_cache_bytes;
    /* Without a budget to keep, a dense model is mapped even if the system will have to page it. */
    if (model->has_budget && model->memory.budget_bytes < model->memory.least_bytes)
        return refuse_budget(&model->memory, options->memory_bytes, error);

    const sk_network *head = NULL;
    sk_mixture *lists[] = {model->network.mixtures, NULL};
    if (sk_find_mtp(&model->network, &head, NULL) == SAKER_OK)
        lists[1] = head->mixtures;
    size_t count = number_experts(lists[1], number_experts(lists[0], 0));
    if (count && model->memory.expert_cache_bytes)
        SK_TRY(stream(model, options, count, error));
    for (size_t i = 0; i < SK_COUNT(lists); i++)
        for (sk_mixture *mixture = lists[i]; mixture; mixture = mixture->next) {
            mixture->cache = model->residency ? model->residency->cache : NULL;
            if (options->wave_size)
                mixture->wave_size = (size_t)options->wave_size;
        }
    return SAKER_OK;
}

void sk_residency_free(sk_residency *residency) {
    if (!residency)
        return;
    sk_usage_close(&residency->usage);
    sk_expert_cache_free(residency->cache);
    for (size_t i = 0; residency->files && i < residency->file_count; i++)
        if (residency->files[i].path)
            sk_disk_close(&residency->files[i]);
    free(residency->files);
    free(residency);
}

void saker_model_describe_memory(const saker_model *model, saker_memory_info *info) {
    saker_memory_info ours = model->memory;
    if (model->residency)
        sk_expert_cache_traffic(model->residency->cache, &ours.prefill, &ours.decode);
    sk_info_write(info, &ours, sizeof ours);
}
