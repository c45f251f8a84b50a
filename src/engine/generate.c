/* The loop that drives one decoder with one sequence. */
#include "saker/generate.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/number.h"
#include "decode/decoder.h"

enum {
    DEFAULT_REWIND_TOKENS = 256,
    PREFILL_CHUNK = 1024, /* tokens between two advances of the floor */
};

typedef struct generator {
    saker_sequence *sequence;
    saker_generate_options options;
    saker_step_options step_options;
    sk_decoder *decoder;
    float *logits;   /* [vocabulary], for the next token */
    size_t streamed; /* bytes of text given to on_token */
    saker_generation result;
} generator;

static saker_status prepare(generator *run, const saker_token *prompt, size_t count,
                            saker_error *error) {
    saker_generate_options *options = &run->options;
    if (options->rewind_tokens < 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "rewind_tokens must not be negative");
    if (options->rewind_tokens == 0)
        options->rewind_tokens = DEFAULT_REWIND_TOKENS;
    run->step_options =
        (saker_step_options){sizeof run->step_options, options->cancel, options->user};
    run->result.prompt_tokens = count;

    const saker_model *model = saker_sequence_model(run->sequence);
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    const saker_tokenizer *tokenizer = NULL;
    if (!options->ids_only)
        SK_TRY(saker_model_tokenizer(model, &tokenizer, error));
    SK_TRY(sk_decoder_create(options, tokenizer, info.vocabulary, prompt, count, &run->decoder,
                             error));
    run->logits = calloc(info.vocabulary, sizeof *run->logits);
    return run->logits ? SAKER_OK : sk_fail_memory(error);
}

static saker_status append(generator *run, const saker_token *tokens, size_t count, float *logits,
                           saker_error *error) {
    SK_TRY(saker_sequence_append(run->sequence, tokens, count, logits, &run->step_options, error));
    size_t length = saker_sequence_length(run->sequence), kept = run->options.rewind_tokens;
    if (length > kept)
        saker_sequence_set_floor(run->sequence, length - kept);
    return SAKER_OK;
}

static size_t common_prefix(const saker_sequence *sequence, const saker_token *tokens,
                            size_t count) {
    const saker_token *held = saker_sequence_tokens(sequence);
    size_t most = SK_MIN(count, saker_sequence_length(sequence)), length = 0;
    while (length < most && held[length] == tokens[length])
        length++;
    return length;
}

static bool always(void *user) {
    (void)user;
    return true;
}

/* Rewinds to `length`, or further if the state there was released. Cancelling the replay keeps
 * tokens that are computed again from counting as reused. */
static saker_status rewind_without_replay(saker_sequence *sequence, size_t length,
                                          saker_error *error) {
    saker_step_options options = {.size = sizeof options, .cancel = always};
    saker_status status = saker_sequence_rewind(sequence, length, &options, error);
    return status == SAKER_ERROR_CANCELLED ? SAKER_OK : status;
}

static saker_status prefill(generator *run, saker_error *error) {
    /* The decoder's copy of the prompt, since the caller's may be the sequence's own tokens. */
    sk_reply reply = sk_decoder_reply(run->decoder);
    /* The last token always runs, for its logits. */
    size_t common = common_prefix(run->sequence, reply.prompt, reply.prompt_count - 1);
    SK_TRY(rewind_without_replay(run->sequence, common, error));
    size_t done = run->result.reused_tokens = saker_sequence_length(run->sequence);
    for (; reply.prompt_count - done > PREFILL_CHUNK; done += PREFILL_CHUNK)
        SK_TRY(append(run, reply.prompt + done, PREFILL_CHUNK, NULL, error));
    return append(run, reply.prompt + done, reply.prompt_count - done, run->logits, error);
}

/* Hands over the text that has become certain. Returns true if the caller cancels. */
static bool stream(generator *run, saker_token token) {
    sk_bytes text = sk_decoder_reply(run->decoder).text;
    size_t start = run->streamed;
    run->streamed = text.size;
    return run->options.on_token &&
           run->options.on_token(run->options.user, token, text.data + start, text.size - start);
}

static saker_status decode(generator *run, saker_error *error) {
    for (;;) {
        saker_token token;
        SK_TRY(sk_decoder_choose(run->decoder, run->logits, &token, error));
        SK_TRY(sk_decoder_accept(run->decoder, token, error));
        bool cancelled = stream(run, token);
        if (sk_decoder_reply(run->decoder).finish)
            return SAKER_OK;
        if (cancelled)
            return SAKER_ERROR_CANCELLED;
        SK_TRY(append(run, &token, 1, run->logits, error));
        run->result.steps++;
    }
}

static saker_status make_reply(generator *run, saker_error *error) {
    double start = sk_seconds();
    saker_status status = prefill(run, error);
    double prefilled = sk_seconds();
    run->result.prefill_seconds = prefilled - start;
    if (status == SAKER_OK) {
        status = decode(run, error);
        run->result.decode_seconds = sk_seconds() - prefilled;
    }
    if (status != SAKER_ERROR_CANCELLED)
        return status;
    SK_TRY(sk_decoder_cancel(run->decoder, error));
    if (sk_decoder_reply(run->decoder).text.size > run->streamed)
        stream(run, -1);
    return SAKER_OK;
}

static saker_status copy_reply(sk_reply reply, saker_generation *result, saker_error *error) {
    result->text = calloc(reply.text.size + 1, 1);
    result->tokens = calloc(reply.count + 1, sizeof *result->tokens);
    if (!result->text || !result->tokens)
        return sk_fail_memory(error);
    memcpy(result->text, reply.text.data, reply.text.size);
    memcpy(result->tokens, reply.tokens, reply.count * sizeof *reply.tokens);
    result->length = reply.text.size;
    result->count = reply.count;
    result->finish = reply.finish;
    return SAKER_OK;
}

saker_status saker_generate(saker_sequence *sequence, const saker_token *prompt, size_t count,
                            const saker_generate_options *options, saker_generation *generation,
                            saker_error *error) {
    if (!generation || generation->size < offsetof(saker_generation, finish))
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "set the generation's size to its sizeof");
    generator run = {.sequence = sequence, .result.size = sizeof run.result};
    saker_status status = sequence
                              ? sk_options_read(&run.options, sizeof run.options, options, error)
                              : sk_fail(error, SAKER_ERROR_ARGUMENT, "the sequence is NULL");
    if (status == SAKER_OK)
        status = prepare(&run, prompt, count, error);
    if (status == SAKER_OK)
        status = make_reply(&run, error);
    if (status == SAKER_OK)
        status = copy_reply(sk_decoder_reply(run.decoder), &run.result, error);
    if (status != SAKER_OK)
        saker_generation_clear(&run.result);
    sk_info_write(generation, &run.result, sizeof run.result);
    sk_decoder_free(run.decoder);
    free(run.logits);
    return status;
}

void saker_generation_clear(saker_generation *generation) {
    if (!generation)
        return;
    free(generation->text);
    free(generation->tokens);
    saker_generation empty = {0};
    sk_info_write(generation, &empty, sizeof empty);
}
