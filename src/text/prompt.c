/* The public calls that turn text and conversations into tokens, and tokens into text. */
#include "text/text.h"

#include <stdlib.h>
#include <string.h>

void saker_prompt_clear(saker_prompt *prompt) {
    if (!prompt)
        return;
    free(prompt->text);
    free(prompt->tokens);
    *prompt = (saker_prompt){0};
}

saker_status sk_prompt_finish(const saker_tokenizer *tokenizer, sk_rendered *source,
                              bool add_special, saker_prompt *prompt, saker_error *error) {
    sk_token_list tokens = {0};
    sk_encode_input input = {
        {source->text.data, source->text.size}, (const bool *)source->literal.data, add_special};
    saker_status status =
        source->text.failed || source->literal.failed
            ? sk_fail_memory(error)
            : sk_tokenizer_encode(sk_text_tokenizer(tokenizer), &input, &tokens, error);
    sk_buffer_free(&source->literal);
    *prompt = (saker_prompt){source->text.data, source->text.size, tokens.items, tokens.count};
    if (status != SAKER_OK)
        saker_prompt_clear(prompt);
    return status;
}

static saker_status check_flags(unsigned flags, unsigned known, saker_error *error) {
    if (flags & ~known)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "unknown flags %#x", flags & ~known);
    return SAKER_OK;
}

saker_status saker_encode(const saker_tokenizer *tokenizer, const char *text, size_t length,
                          unsigned flags, saker_prompt *prompt, saker_error *error) {
    *prompt = (saker_prompt){0};
    SK_TRY(check_flags(flags, SAKER_ENCODE_PLAIN | SAKER_ENCODE_ADD_SPECIAL, error));
    sk_rendered source = {0};
    sk_buffer_append(&source.text, text, length);
    void *literal = flags & SAKER_ENCODE_PLAIN ? sk_buffer_extend(&source.literal, length) : NULL;
    if (literal)
        memset(literal, true, length);
    return sk_prompt_finish(tokenizer, &source, flags & SAKER_ENCODE_ADD_SPECIAL, prompt, error);
}

saker_status saker_encode_chat(const saker_tokenizer *tokenizer, const char *json, size_t length,
                               saker_prompt *prompt, saker_error *error) {
    *prompt = (saker_prompt){0};
    sk_rendered source = {0};
    saker_status status =
        sk_chat_render(sk_text_chat(tokenizer), (sk_bytes){json, length}, &source, error);
    if (status == SAKER_OK)
        return sk_prompt_finish(tokenizer, &source, false, prompt, error);
    sk_buffer_free(&source.text);
    sk_buffer_free(&source.literal);
    return status;
}

saker_status saker_decode(const saker_tokenizer *tokenizer, const saker_token *tokens, size_t count,
                          unsigned flags, char **text, size_t *length, saker_error *error) {
    *text = NULL;
    SK_TRY(check_flags(flags, SAKER_DECODE_SKIP_SPECIAL, error));
    sk_detokenizer state = {.skip_special = flags & SAKER_DECODE_SKIP_SPECIAL};
    sk_buffer decoded = {0};
    sk_buffer_append_text(&decoded, "");
    for (size_t i = 0; i < count; i++)
        sk_detokenize(sk_text_tokenizer(tokenizer), &state, tokens[i], &decoded);
    sk_detokenize_finish(&state, &decoded);
    if (decoded.failed) {
        sk_buffer_free(&decoded);
        return sk_fail_memory(error);
    }
    *text = decoded.data;
    if (length)
        *length = decoded.size;
    return SAKER_OK;
}
