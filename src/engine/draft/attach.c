#include "engine/draft/attach.h"

#include "model/mtp.h"
#include "text/text.h"
#include "text/tokenizer/pipeline.h"

/* The first id that two images spell differently, or -1. */
static saker_token first_difference(const sk_image *a, const sk_image *b) {
    for (saker_token token = 0; (uint32_t)token < a->header.token_count; token++)
        if (sk_bytes_compare(sk_image_spelling(a, token), sk_image_spelling(b, token)) != 0)
            return token;
    return -1;
}

/* Without two tokenizers, the sizes are all there is to go by. */
static saker_status compare_vocabularies(const saker_model *model, const saker_model *smaller,
                                         saker_error *error) {
    const sk_tokenizer *ours = NULL, *theirs = NULL;
    if (model->tokenizer && smaller->tokenizer) {
        ours = sk_text_tokenizer(model->tokenizer);
        theirs = sk_text_tokenizer(smaller->tokenizer);
    }
    int32_t wanted = ours ? sk_tokenizer_count(ours) : model->network.shape.vocabulary;
    int32_t count = theirs ? sk_tokenizer_count(theirs) : smaller->network.shape.vocabulary;
    if (count != wanted)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "it has %d tokens, and the model %d", count,
                       wanted);
    saker_token token = ours ? first_difference(&ours->image, &theirs->image) : -1;
    if (token >= 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "the two spell token %d differently", token);
    return SAKER_OK;
}

saker_status sk_attach_draft_model(saker_model *model, saker_model *smaller, saker_error *error) {
    model->drafter = smaller;
    smaller->served = model;
    return sk_error_context(compare_vocabularies(model, smaller, error), error,
                            "a draft model must have the model's vocabulary");
}

saker_status sk_attach_mtp(saker_model *model, saker_error *error) {
    const sk_network *network;
    SK_TRY(sk_find_mtp(&model->network, &network, error));
    saker_model *head = model->drafter = sk_model_allocate();
    if (!head)
        return sk_fail_memory(error);
    head->served = model;
    head->is_mtp = true;
    head->backend = model->backend;
    head->network = *network;
    return SAKER_OK;
}
