/* What ties saved state to a model: its contents and its arithmetic, never its path. */
#include <stdlib.h>

#include "base/hash.h"
#include "engine/model.h"

/* Raise this with any change to the bits that a model computes. The probe below notices most such
 * changes by itself, but not those that only a long context shows. */
enum { NUMERICS_VERSION = 1 };

/* Then its file stands for it. */
static bool is_too_large_to_read(const saker_model *model, const sk_weight *weight) {
    return weight->role == SK_ROLE_TABLE || (weight->role == SK_ROLE_EXPERT && model->residency);
}

static uint64_t hash_contents(const saker_model *model) {
    const sk_network *network = &model->network;
    sk_bytes config = sk_checkpoint_attachment(model->checkpoint, "config.json")->bytes;
    uint64_t hash = sk_checksum(NUMERICS_VERSION, config.data, config.size);
    for (const sk_weight *weight = network->weights; weight; weight = weight->next)
        hash = is_too_large_to_read(model, weight)
                   ? sk_mix(hash ^ sk_checkpoint_table_identity(model->checkpoint))
                   : sk_checksum(hash, weight->tensor->data, weight->tensor->size);
    for (size_t i = 0; i < network->store_count; i++)
        if (i != network->ledger) /* a saved page may lack its part */
            hash = sk_mix(hash ^ network->stores[i]->format);
    return hash;
}

/* Adds the logits of a few tokens, which tell kernels that round differently apart. */
static saker_status hash_probe(saker_model *model, uint64_t *hash, saker_error *error) {
    int32_t vocabulary = model->network.shape.vocabulary;
    saker_token tokens[] = {vocabulary / 4, vocabulary / 3, vocabulary / 2};
    float *logits = calloc(vocabulary, sizeof *logits);
    if (!logits)
        return sk_fail_memory(error);
    saker_sequence *sequence;
    saker_status status = saker_sequence_create(model, NULL, &sequence, error);
    if (status == SAKER_OK)
        status = saker_sequence_append(sequence, tokens, SK_COUNT(tokens), logits, NULL, error);
    *hash = sk_checksum(*hash, logits, vocabulary * sizeof *logits);
    saker_sequence_free(sequence);
    free(logits);
    return status;
}

saker_status sk_model_fingerprint(saker_model *model, uint64_t *fingerprint, saker_error *error) {
    *fingerprint = model->fingerprint;
    if (*fingerprint)
        return SAKER_OK;
    *fingerprint = hash_contents(model);
    if (!model->on_gpu) /* whose bits may depend on where its pages lie */
        SK_TRY(hash_probe(model, fingerprint, error));
    model->fingerprint = *fingerprint;
    return SAKER_OK;
}
