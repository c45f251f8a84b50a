/* Converting a checkpoint straight into the user's file, in a way that can be taken up again. */
#include "engine/load.h"

typedef struct packing {
    sk_conversion task;
    sk_checkpoint *source;
    sk_checkpoint *extras; /* holds the user's template */
    sk_packed_writer *writer;
} packing;

/* What an earlier load has converted need only be copied. */
static saker_status use_kept_file(packing *self, saker_error *error) {
    sk_cache_request request = sk_conversion_request(&self->task);
    sk_checkpoint *kept;
    SK_TRY(sk_cache_find(&request, &kept, error));
    if (!kept)
        return SAKER_OK;
    SK_TRY(sk_checkpoint_replace(&self->source, kept, error));
    self->task.source = self->source;
    self->task.bits = 0;
    return SAKER_OK;
}

static saker_status pack(packing *self, const char *path, const char *out, saker_error *error) {
    static const char template_name[] = "chat_template.jinja";
    const saker_model_options *options = self->task.options;
    SK_TRY(sk_checkpoint_open(path, SK_WITH_TENSORS, &self->source, error));
    SK_TRY(sk_checkpoint_attach(self->source, "tokenizer.json", options->tokenizer_file, error));
    SK_TRY(sk_checkpoint_open(NULL, SK_ATTACHMENTS_ONLY, &self->extras, error));
    SK_TRY(sk_checkpoint_attach(self->extras, template_name, options->template_file, error));
    self->task.replacement = sk_checkpoint_attachment(self->extras, template_name);
    if (sk_plan_conversion(&self->task, self->source))
        SK_TRY(use_kept_file(self, error));

    SK_TRY(sk_packed_resume(out, sk_conversion_request(&self->task).key, &self->writer, error));
    if (sk_packed_has_next(self->writer, 1))
        sk_notify(options, "going on from where an earlier run stopped");
    saker_status status = sk_convert(&self->task, self->writer, error);
    if (status == SAKER_OK)
        status = sk_packed_commit(self->writer, error);
    /* Any other failure would only come again. */
    bool may_pass =
        status == SAKER_ERROR_CANCELLED || status == SAKER_ERROR_IO || status == SAKER_ERROR_MEMORY;
    if (may_pass && sk_packed_set_aside(self->writer))
        sk_notify(options, "what is done is kept; the same command goes on from there");
    return status;
}

saker_status saker_model_pack(const char *path, const saker_model_options *given, const char *out,
                              saker_error *error) {
    saker_model_options options;
    packing self = {.task = {.options = &options, .with_tables = true}};
    if (!out)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the packed file's path is NULL");
    SK_TRY(sk_begin_loading(path, given, &options, &self.task.compute, error));
    saker_status status = pack(&self, path, out, error);
    sk_packed_close(self.writer);
    sk_checkpoint_close(self.extras);
    sk_checkpoint_close(self.source);
    sk_pool_free(self.task.compute.pool);
    return status;
}
