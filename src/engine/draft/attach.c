#include "engine/draft/attach.h"

#include <string.h>

#include "model/mtp.h"
#include "text/text.h"
#include "text/tokenizer/pipeline.h"

/* GGUF files name the ids that only pad a model's matrices "[PAD<id>]". */
static int32_t count_real_tokens(const sk_image *image) {
    static const char padding[] = "[PAD";
    int32_t count = (int32_t)image->header.token_count;
    for (; count > 0; count--) {
        sk_bytes last = sk_image_spelling(image, count - 1);
        if (last.size < strlen(padding) || memcmp(last.data, padding, strlen(padding)) != 0)
            break;
    }
    return count;
}

static saker_status compare_counts(int32_t ours, int32_t theirs, saker_error *error) {
    if (ours != theirs)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "it has %d tokens, and the model %d", theirs,
                       ours);
    return SAKER_OK;
}

/* Without two tokenizers, the sizes are all there is to go by. */
static saker_status compare_vocabularies(const saker_model *model, const saker_model *smaller,
                                         saker_error *error) {
    if (!model->tokenizer || !smaller->tokenizer)
        return compare_counts(model->network.shape.vocabulary, smaller->network.shape.vocabulary,
                              error);
    const sk_image *ours = &sk_text_tokenizer(model->tokenizer)->image;
    const sk_image *theirs = &sk_text_tokenizer(smaller->tokenizer)->image;
    int32_t count = count_real_tokens(ours);
    SK_TRY(compare_counts(count, count_real_tokens(theirs), error));
    for (saker_token token = 0; token < count; token++)
        if (sk_bytes_compare(sk_image_spelling(ours, token), sk_image_spelling(theirs, token)) != 0)
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "the two spell token %d differently",
                           token);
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
