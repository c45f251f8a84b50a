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
enum { MAX_PASSAGES = 64, MAX_PASSAGE_TOKENS = 768, MAX_TOKENS = 8192 };

typedef struct passage {
    saker_prompt prompt;
    saker_sequence *sequence;
} passage;

typedef struct calibration {
    passage passages[MAX_PASSAGES]; /* none is empty */
    size_t passage_count;
    saker_row rows[MAX_TOKENS];
    float logits[MAX_TOKENS]; /* asking for one keeps a row going to the last layer and the head */
    size_t row_count;
} calibration;

/* A conversation that the model cannot render, as a base model cannot, serves as a JSON text. */
static saker_status encode(const saker_tokenizer *tokenizer, const char *text, size_t length,
                           saker_prompt *prompt, saker_error *error) {
    saker_status status = saker_encode_chat(tokenizer, text, length, prompt, error);
    if (status == SAKER_OK || status == SAKER_ERROR_MEMORY)
        return status;
    return saker_encode(tokenizer, text, length, SAKER_ENCODE_ADD_SPECIAL, prompt, error);
}

static void keep_usable_tokens(saker_prompt *prompt, int32_t vocabulary) {
    size_t kept = 0;
    for (size_t i = 0; i < prompt->count && kept < MAX_PASSAGE_TOKENS; i++)
        if (prompt->tokens[i] < vocabulary)
            prompt->tokens[kept++] = prompt->tokens[i];
    prompt->count = kept;
}

static saker_status read_passages(calibration *self, saker_model *model,
                                  const saker_tokenizer *tokenizer, saker_error *error) {
    for (const char *text = sk_calibration_text; text && self->passage_count < MAX_PASSAGES;) {
        const char *end = strstr(text, separator);
        saker_prompt prompt = {0};
        SK_TRY(encode(tokenizer, text, end ? (size_t)(end - text) : strlen(text), &prompt, error));
        text = end ? end + strlen(separator) : NULL;
        keep_usable_tokens(&prompt, model->network.shape.vocabulary);
        if (!prompt.count) {
            saker_prompt_clear(&prompt);
            continue;
        }
        passage *added = &self->passages[self->passage_count++];
        added->prompt = prompt;
        SK_TRY(saker_sequence_create(model, NULL, &added->sequence, error));
    }
    return SAKER_OK;
}

/* Adds tokens [first, end) of each passage. */
static void add_rows(calibration *self, size_t first, size_t end) {
    for (const passage *at = self->passages; at < self->passages + self->passage_count; at++)
        for (size_t i = first; i < SK_MIN(end, at->prompt.count) && self->row_count < MAX_TOKENS;
             i++) {
            saker_row *row = &self->rows[self->row_count];
            *row = (saker_row){.sequence = at->sequence,
                               .token = at->prompt.tokens[i],
                               .candidates = &row->token,
                               .candidate_count = 1,
                               .candidate_logits = &self->logits[self->row_count++]};
        }
}

saker_status sk_run_calibration(saker_model *model, const saker_tokenizer *tokenizer,
                                size_t *passage_count, saker_error *error) {
    calibration *self = calloc(1, sizeof *self);
    if (!self)
        return sk_fail_memory(error);
    saker_status status = read_passages(self, model, tokenizer, error);
    if (status == SAKER_OK) {
        *passage_count = self->passage_count;
        add_rows(self, 0, 1);
        add_rows(self, 1, MAX_PASSAGE_TOKENS);
        status = saker_step(model, self->rows, self->row_count, sizeof(saker_row), NULL, error);
    }
    for (size_t i = 0; i < self->passage_count; i++) {
        saker_sequence_free(self->passages[i].sequence);
        saker_prompt_clear(&self->passages[i].prompt);
    }
    free(self);
    return status;
}
