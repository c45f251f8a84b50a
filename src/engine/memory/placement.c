#include "engine/memory/placement.h"

#include <stdio.h>

#include "backend/gpu.h"
#include "engine/convert.h"

static const char stage[] = "copying to the GPU";

/* Rows of embeddings and tables are looked up in main memory. The rest is small, or is stacked. */
static bool is_multiplied(const sk_weight *weight) {
    return weight->role != SK_ROLE_EMBEDDING && weight->role != SK_ROLE_TABLE &&
           weight->role != SK_ROLE_VECTOR && weight->role != SK_ROLE_EXPANSION &&
           weight->role != SK_ROLE_EXPERT;
}

static saker_status report(const saker_model_options *options, size_t done, size_t count,
                           saker_error *error) {
    if (options->on_progress)
        options->on_progress(options->user, stage, (double)done / (double)count);
    if (options->cancel && options->cancel(options->user))
        return sk_fail(error, SAKER_ERROR_CANCELLED, "cancelled");
    return SAKER_OK;
}

/* A model's list of weights ends with those of its MTP head, whose own list that is. */
static saker_status place_network(const sk_network *network, const saker_model_options *options,
                                  saker_error *error) {
    const sk_gpu_ops *ops = sk_gpu_ops_of(network->backend);
    const sk_weight *end = network->mtp ? network->mtp->weights : NULL;
    size_t count = 0, done = 0;
    for (const sk_weight *weight = network->weights; weight && weight != end; weight = weight->next)
        count += is_multiplied(weight);
    for (const sk_mixture *mixture = network->mixtures; mixture; mixture = mixture->next)
        count += !mixture->cache;
    for (const sk_weight *weight = network->weights; weight && weight != end;
         weight = weight->next) {
        if (!is_multiplied(weight))
            continue;
        SK_TRY(sk_error_context(ops->place_matrix(network->backend, &weight->matrix, error), error,
                                "%s", weight->tensor->name));
        SK_TRY(report(options, ++done, count, error));
    }
    for (const sk_mixture *mixture = network->mixtures; mixture; mixture = mixture->next) {
        if (mixture->cache)
            continue;
        SK_TRY(sk_error_context(ops->place_experts(network->backend, mixture, error), error,
                                "the experts, which a smaller memory budget would stream"));
        SK_TRY(report(options, ++done, count, error));
    }
    return SAKER_OK;
}

static size_t count_rounded(const saker_model *model) {
    bool has_own_backend = model && !model->is_mtp;
    return has_own_backend ? ((const sk_gpu_backend *)model->backend)->rounded_matrices : 0;
}

saker_status sk_place_weights(saker_model *model, const saker_model_options *options,
                              saker_error *error) {
    if (!model->on_gpu)
        return SAKER_OK;
    SK_TRY(place_network(&model->network, options, error));
    if (model->drafter)
        SK_TRY(place_network(&model->drafter->network, options, error));
    size_t rounded = count_rounded(model) + count_rounded(model->drafter);
    char message[128];
    snprintf(
        message, sizeof message,
        "the GPU has no type that holds %zu of the matrices exactly; they were rounded to Q8_0",
        rounded);
    if (rounded)
        sk_notify(options, message);
    return SAKER_OK;
}
