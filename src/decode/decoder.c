#include "decode/decoder.h"

#include <stdlib.h>
#include <string.h>

#include "decode/sampler.h"
#include "decode/stops.h"
#include "text/text.h"

/* How far the text has come. A copy is a snapshot. */
typedef struct text_state {
    sk_detokenizer detokenizer;
    size_t size;    /* bytes decoded */
    size_t certain; /* how many of them belong to the reply, whatever follows */
} text_state;

struct sk_decoder {
    saker_generate_options options;
    sk_sampler *sampler;
    sk_stops stops;
    const sk_tokenizer *tokenizer; /* may be NULL */
    saker_tokenizer_info tokenizer_info;

    sk_token_list tokens; /* the prompt, then the reply */
    size_t prompt_count;
    saker_finish finish;

    sk_buffer text;
    text_state now;
    text_state *before; /* [tokens of the reply], the state before each */
    size_t before_capacity;
};

static size_t next_position(const sk_decoder *decoder) {
    return decoder->tokens.count - decoder->prompt_count;
}

static saker_status take_prompt(sk_decoder *decoder, const saker_token *prompt, size_t count,
                                int32_t vocabulary, saker_error *error) {
    if (count == 0 || !prompt)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the prompt has no tokens");
    if (!SK_RESERVE(decoder->tokens.items, decoder->tokens.capacity, count))
        return sk_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (prompt[i] < 0 || prompt[i] >= vocabulary)
            return sk_fail(error, SAKER_ERROR_ARGUMENT,
                           "the prompt holds token %d, but the model's ids are 0 to %d", prompt[i],
                           vocabulary - 1);
        decoder->tokens.items[i] = prompt[i];
        sk_sampler_remember(decoder->sampler, prompt[i]);
    }
    decoder->tokens.count = decoder->prompt_count = count;
    return SAKER_OK;
}

static saker_status take_options(sk_decoder *decoder, const saker_generate_options *options,
                                 const saker_tokenizer *tokenizer, int32_t vocabulary,
                                 saker_error *error) {
    if (options->max_tokens < 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "max_tokens must not be negative");
    if (!tokenizer && options->stop_count > 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "stop strings need a tokenizer");
    decoder->options = *options;
    decoder->now.detokenizer =
        (sk_detokenizer){.skip_special = true, .started = options->continues_text};
    if (tokenizer) {
        decoder->tokenizer = sk_text_tokenizer(tokenizer);
        decoder->tokenizer_info.size = sizeof decoder->tokenizer_info;
        saker_tokenizer_describe(tokenizer, &decoder->tokenizer_info);
    }
    SK_TRY(sk_stops_init(&decoder->stops, options->stop, options->stop_count, error));
    return sk_sampler_create(options, vocabulary, &decoder->sampler, error);
}

saker_status sk_decoder_create(const saker_generate_options *options,
                               const saker_tokenizer *tokenizer, int32_t vocabulary,
                               const saker_token *prompt, size_t count, sk_decoder **decoder,
                               saker_error *error) {
    *decoder = calloc(1, sizeof **decoder);
    if (!*decoder)
        return sk_fail_memory(error);
    saker_status status = take_options(*decoder, options, tokenizer, vocabulary, error);
    if (status == SAKER_OK)
        status = take_prompt(*decoder, prompt, count, vocabulary, error);
    if (status != SAKER_OK) {
        sk_decoder_free(*decoder);
        *decoder = NULL;
    }
    return status;
}

void sk_decoder_free(sk_decoder *decoder) {
    if (!decoder)
        return;
    sk_sampler_free(decoder->sampler);
    sk_stops_free(&decoder->stops);
    sk_buffer_free(&decoder->text);
    free(decoder->tokens.items);
    free(decoder->before);
    free(decoder);
}

saker_status sk_decoder_choose(sk_decoder *decoder, float *logits, saker_token *token,
                               saker_error *error) {
    const saker_generate_options *options = &decoder->options;
    if (options->on_logits)
        options->on_logits(options->user, decoder->tokens.items, decoder->tokens.count, logits);
    return sk_sampler_choose(decoder->sampler, logits, next_position(decoder), token, error);
}

static bool ends_reply(const sk_decoder *decoder, saker_token token) {
    for (size_t i = 0; i < decoder->tokenizer_info.end_token_count; i++)
        if (token == decoder->tokenizer_info.end_tokens[i])
            return !decoder->options.ignore_eos;
    return false;
}

/* Works out how much of the text is certain. A reply that ends holds nothing back. */
static saker_status settle_text(sk_decoder *decoder, saker_error *error) {
    text_state *now = &decoder->now;
    if (decoder->finish)
        sk_detokenize_finish(&now->detokenizer, &decoder->text);
    SK_TRY(sk_buffer_status(&decoder->text, error));
    now->size = decoder->text.size;
    if (sk_stops_scan(&decoder->stops, (sk_bytes){decoder->text.data, now->size}, &now->certain))
        decoder->finish = SAKER_FINISH_STOP;
    else if (decoder->finish)
        now->certain = now->size;
    return SAKER_OK;
}

saker_status sk_decoder_accept(sk_decoder *decoder, saker_token token, saker_error *error) {
    sk_token_list *tokens = &decoder->tokens;
    size_t position = next_position(decoder);
    if (!SK_RESERVE(tokens->items, tokens->capacity, tokens->count + 1) ||
        !SK_RESERVE(decoder->before, decoder->before_capacity, position + 1))
        return sk_fail_memory(error);
    decoder->before[position] = decoder->now;
    tokens->items[tokens->count++] = token;
    sk_sampler_remember(decoder->sampler, token);

    if (ends_reply(decoder, token)) {
        decoder->finish = SAKER_FINISH_END;
    } else {
        if (decoder->tokenizer)
            sk_detokenize(decoder->tokenizer, &decoder->now.detokenizer, token, &decoder->text);
        if (position + 1 == (size_t)decoder->options.max_tokens)
            decoder->finish = SAKER_FINISH_LENGTH;
    }
    return settle_text(decoder, error);
}

saker_status sk_decoder_cancel(sk_decoder *decoder, saker_error *error) {
    if (decoder->finish)
        return SAKER_OK;
    decoder->finish = SAKER_FINISH_CANCELLED;
    return settle_text(decoder, error);
}

void sk_decoder_rewind(sk_decoder *decoder, size_t position) {
    if (position >= next_position(decoder))
        return;
    while (next_position(decoder) > position)
        sk_sampler_forget(decoder->sampler, decoder->tokens.items[--decoder->tokens.count]);
    decoder->now = decoder->before[position];
    decoder->finish = 0;
    sk_buffer_truncate(&decoder->text, decoder->now.size);
}

sk_reply sk_decoder_reply(const sk_decoder *decoder) {
    return (sk_reply){
        .prompt = decoder->tokens.items,
        .prompt_count = decoder->prompt_count,
        .tokens = decoder->tokens.items + decoder->prompt_count,
        .count = next_position(decoder),
        .text = {decoder->text.data ? decoder->text.data : "", decoder->now.certain},
        .finish = decoder->finish,
    };
}
