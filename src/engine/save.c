/* Saving a loaded model as one file. */
#include <string.h>

#include "engine/convert.h"
#include "text/text.h"

saker_status sk_pack_attachments(const sk_checkpoint *checkpoint, const saker_tokenizer *tokenizer,
                                 const sk_attachment *replacement, sk_packed_writer *writer,
                                 saker_error *error) {
    const sk_attachment *file;
    for (size_t i = 0; (file = sk_checkpoint_attachment_at(checkpoint, i)); i++) {
        bool replaced = tokenizer && (strcmp(file->name, "tokenizer.json") == 0 ||
                                      strcmp(file->name, SK_TOKENIZER_IMAGE) == 0);
        if (!replaced && !(replacement && strcmp(file->name, replacement->name) == 0))
            SK_TRY(sk_packed_add_attachment(writer, file->name, file->bytes, error));
    }
    if (replacement)
        SK_TRY(sk_packed_add_attachment(writer, replacement->name, replacement->bytes, error));
    if (!tokenizer)
        return SAKER_OK;
    return sk_packed_add_attachment(writer, SK_TOKENIZER_IMAGE, sk_text_image(tokenizer), error);
}

static saker_status write_model(const saker_model *model, sk_packed_writer *writer,
                                saker_error *error) {
    for (const sk_weight *weight = model->network.weights; weight; weight = weight->next) {
        SK_TRY(sk_packed_add_tensor(writer, weight->tensor, error));
        if (weight->role == SK_ROLE_EXPERT && model->residency)
            sk_file_evict(weight->tensor->data, weight->tensor->size);
    }
    SK_TRY(sk_pack_attachments(model->checkpoint, model->tokenizer, NULL, writer, error));
    return sk_packed_commit(writer, error);
}

saker_status saker_model_save(const saker_model *model, const char *path, saker_error *error) {
    SK_TRY(sk_refuse_outline(model, error));
    sk_packed_writer *writer;
    SK_TRY(sk_packed_create(path, "", "", &writer, error));
    saker_status status = write_model(model, writer, error);
    sk_packed_close(writer);
    return status;
}
