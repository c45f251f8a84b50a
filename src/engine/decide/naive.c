/* The baseline, in which the model writes the JSON itself. */
#include "base/clock.h"
#include "base/number.h"
#include "engine/decide/decider.h"
#include "engine/decide/report.h"
#include "engine/decide/wording.h"

enum { MAX_TOKENS = 700 };

/* Follows the braces of a reply that need not be valid JSON. */
typedef struct listener {
    saker_naive_options options;
    sk_buffer text;
    size_t streamed; /* bytes of the text */
    int depth;
    bool in_string, is_escaped;
} listener;

/* How much of a piece belongs to the reply, which ends where its braces balance. */
static size_t follow(listener *self, const char *piece, size_t length) {
    size_t used = 0;
    while (used < length && self->depth) {
        char byte = piece[used++];
        if (!self->in_string)
            self->depth += (byte == '{') - (byte == '}');
        self->in_string ^= byte == '"' && !self->is_escaped;
        self->is_escaped = self->in_string && byte == '\\' && !self->is_escaped;
    }
    return used;
}

/* The first piece brings the reply's start with it. */
static bool on_token(void *user, saker_token token, const char *piece, size_t length) {
    listener *self = user;
    (void)token;
    if (!self->depth)
        return true;
    sk_buffer_append(&self->text, piece, follow(self, piece, length));
    if (self->options.on_token && !self->text.failed)
        self->options.on_token(self->options.user, self->text.data + self->streamed,
                               self->text.size - self->streamed);
    self->streamed = self->text.size;
    return !self->depth || self->text.failed;
}

static bool is_cancelled(void *user) {
    const listener *self = user;
    return self->options.cancel && self->options.cancel(self->options.user);
}

static saker_status generate(const saker_decider *decider, const saker_prompt *prompt,
                             listener *self, sk_naive_reply *reply, saker_error *error) {
    saker_step_options step_options = {sizeof step_options, is_cancelled, self};
    saker_sequence *sequence;
    size_t reused;
    SK_TRY(sk_frame_fork(decider->frame, prompt, &step_options, &sequence, &reused, error));
    saker_generate_options options = {
        .size = sizeof options,
        .max_tokens = (int32_t)SK_MIN(decider->max_context - prompt->count, (size_t)MAX_TOKENS),
        .continues_text = true,
        .on_token = on_token,
        .cancel = is_cancelled,
        .user = self};
    saker_generation generation = {.size = sizeof generation};
    saker_status status =
        saker_generate(sequence, prompt->tokens, prompt->count, &options, &generation, error);
    bool is_cut_short = generation.finish == SAKER_FINISH_CANCELLED && self->depth;
    *reply = (sk_naive_reply){.text = {self->text.data, self->text.size},
                              .tokens = generation.count,
                              .steps = generation.steps};
    saker_generation_clear(&generation);
    saker_sequence_free(sequence);
    SK_TRY(status);
    SK_TRY(sk_buffer_status(&self->text, error));
    return is_cut_short ? sk_fail(error, SAKER_ERROR_CANCELLED, "cancelled") : SAKER_OK;
}

saker_status saker_decide_naive(saker_decider *decider, const char *text, size_t length,
                                const saker_naive_options *options, char **json,
                                size_t *json_length, saker_error *error) {
    *json = NULL;
    double start = sk_seconds();
    listener self = {.depth = 1};
    SK_TRY(sk_options_read(&self.options, sizeof self.options, options, error));
    saker_prompt prompt;
    SK_TRY(sk_frame_encode(decider->frame, (saker_text){text, length}, 1, decider->max_context,
                           &prompt, error));
    sk_buffer_append_text(&self.text, SK_REPLY_START);
    sk_naive_reply reply = {0};
    saker_status status = generate(decider, &prompt, &self, &reply, error);
    reply.seconds = sk_seconds() - start;
    if (status == SAKER_OK)
        status = sk_naive_report(decider->schema, &reply, json, json_length, error);
    sk_buffer_free(&self.text);
    saker_prompt_clear(&prompt);
    return status;
}
