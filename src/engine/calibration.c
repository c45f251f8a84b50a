/* The calibration text as rows of a step. calibration.txt is passages between lines of "%%". Each
 * starts a sequence of its own, and one that is a JSON conversation goes through the model's chat
 * template. */
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "engine/convert.h"

extern const char sk_calibration_text[];

static const char separator[] = "\n%%\n";

/* These bound the work when a tokenizer is poor at some script. */
enum { MAX_PASSAGE_TOKENS = 768, MAX_TOKENS = 8192 };

typedef struct calibration {
    saker_row rows[MAX_TOKENS];
    float logits[MAX_TOKENS]; /* asking for one keeps a row going to the last layer and the head */
    size_t count;
} calibration;

static saker_status add_passage(calibration *self, saker_model *model, const saker_prompt *prompt,
                                saker_error *error) {
    size_t room = SK_MIN(MAX_TOKENS - self->count, (size_t)MAX_PASSAGE_TOKENS);
    size_t count = SK_MIN(prompt->count, room);
    saker_sequence *sequence = NULL;
    for (size_t i = 0; i < count; i++) {
        if (prompt->tokens[i] >= model->network.shape.vocabulary)
            continue;
        if (!sequence)
            SK_TRY(saker_sequence_create(model, NULL, &sequence, error));
        saker_row *row = &self->rows[self->count];
        *row = (saker_row){.sequence = sequence,
                           .token = prompt->tokens[i],
                           .candidates = &row->token,
                           .candidate_count = 1,
                           .candidate_logits = &self->logits[self->count++]};
    }
    return SAKER_OK;
}

static saker_status add_text(calibration *self, saker_model *model,
                             const saker_tokenizer *tokenizer, saker_error *error) {
    for (const char *text = sk_calibration_text, *next; text; text = next) {
        const char *end = strstr(text, separator);
        size_t length = end ? (size_t)(end - text) : strlen(text);
        next = end ? end + strlen(separator) : NULL;
        saker_prompt prompt = {0};
        if (saker_encode_chat(tokenizer, text, length, &prompt, NULL) != SAKER_OK)
            SK_TRY(saker_encode(tokenizer, text, length, SAKER_ENCODE_ADD_SPECIAL, &prompt, error));
        saker_status status = add_passage(self, model, &prompt, error);
        saker_prompt_clear(&prompt);
        SK_TRY(status);
    }
    return SAKER_OK;
}

saker_status sk_run_calibration(saker_model *model, const saker_tokenizer *tokenizer,
                                saker_error *error) {
    calibration *self = calloc(1, sizeof *self);
    if (!self)
        return sk_fail_memory(error);
    saker_status status = add_text(self, model, tokenizer, error);
    if (status == SAKER_OK)
        status = saker_step(model, self->rows, self->count, sizeof(saker_row), NULL, error);
    for (size_t i = 0; i < self->count; i++)
        if (i + 1 == self->count || self->rows[i].sequence != self->rows[i + 1].sequence)
            saker_sequence_free(self->rows[i].sequence);
    free(self);
    return status;
}
