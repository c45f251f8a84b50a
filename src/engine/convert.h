/* Writing checkpoints as packed files. */
#ifndef SK_ENGINE_CONVERT_H
#define SK_ENGINE_CONVERT_H

#include "engine/model.h"
#include "format/cache.h"
#include "quant/algebra.h"

typedef struct sk_conversion {
    const sk_checkpoint *source;
    int bits; /* for float matrices; 0 leaves them as they are */
    sk_compute compute;
    const saker_model_options *options;
    bool with_tables;                 /* else they stay in their own files */
    const sk_attachment *replacement; /* optional: takes the place of the source's of its name */
} sk_conversion;

/* Sets the source and, from the options, the bits. Returns whether the source has to be converted
 * to run so. */
bool sk_plan_conversion(sk_conversion *task, const sk_checkpoint *source);

/* What the result is kept under, without the callbacks. */
sk_cache_request sk_conversion_request(const sk_conversion *task);

/* Adds the tensors that the model uses, quantized or repacked, and its attachments. */
saker_status sk_convert(const sk_conversion *task, sk_packed_writer *writer, saker_error *error);

/* Adds a checkpoint's attachments, with the built tokenizer, if there is one, for its source. */
saker_status sk_pack_attachments(const sk_checkpoint *checkpoint, const saker_tokenizer *tokenizer,
                                 const sk_attachment *replacement, sk_packed_writer *writer,
                                 saker_error *error);

/* Runs the calibration text through the model as a single step, so that an observer sees all of
 * each matrix's input at once, layer by layer. The passages' first tokens are the first rows, and
 * `*passage_count` is set before the step. */
saker_status sk_run_calibration(saker_model *model, const saker_tokenizer *tokenizer,
                                size_t *passage_count, saker_error *error);

static inline void sk_notify(const saker_model_options *options, const char *message) {
    if (options->on_notice)
        options->on_notice(options->user, message);
}

#endif
