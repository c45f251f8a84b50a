#include "server/tokens.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

static void release_prompt(void *prompt) {
    saker_prompt_clear(prompt);
    free(prompt);
}

saker_prompt *tokens_new_prompt(http_exchange *exchange) {
    return http_keep(exchange, calloc(1, sizeof(saker_prompt)), release_prompt);
}

saker_token_span tokens_encode(http_exchange *exchange, server_field string, unsigned flags) {
    size_t length;
    const char *text = field_text(string, &length);
    saker_prompt *prompt = text && !field_failed(string) ? tokens_new_prompt(exchange) : NULL;
    if (!prompt)
        return (saker_token_span){0};
    saker_error error;
    fault_check(string.fault,
                saker_encode(http_model(exchange)->tokenizer, text, length, flags, prompt, &error),
                &error, string.path);
    return (saker_token_span){prompt->tokens, prompt->count};
}

saker_token_span tokens_read(http_exchange *exchange, server_field list) {
    size_t count = field_count(list, SIZE_MAX);
    saker_token *tokens = count ? http_allocate(exchange, count, sizeof *tokens) : NULL;
    if (!tokens)
        return (saker_token_span){0};
    int32_t last = http_model(exchange)->vocabulary - 1;
    for (size_t i = 0; i < count; i++)
        tokens[i] = (saker_token)field_integer(field_item(list, i), 0, last, 0);
    return (saker_token_span){tokens, count};
}

/* Agents match on the words of the message. */
void tokens_check_length(http_exchange *exchange, size_t count, const char *field) {
    server_fault *fault = http_fault(exchange);
    size_t most = http_model(exchange)->max_context;
    if (count < most || fault->status)
        return;
    fault_set(fault, 400, FAULT_CONTEXT_LENGTH,
              "This model's maximum context length is %zu tokens. However, your request has %zu "
              "input tokens, which leaves no room for a reply.",
              most, count);
    snprintf(fault->field, sizeof fault->field, "%s", field);
    fault->prompt_tokens = count;
    fault->max_context = most;
}

server_text tokens_spell(const served_model *model, saker_token token, server_text *out) {
    server_text spelling = {0};
    char *bytes;
    size_t length;
    spelling.failed = saker_token_bytes(model->tokenizer, token, &bytes, &length, NULL);
    if (!spelling.failed) {
        text_append(&spelling, bytes, length);
        saker_free(bytes);
    }
    out->failed |= spelling.failed;
    return spelling;
}

void tokens_write_bytes(const server_text *bytes, server_text *out) {
    text_json(out, "[");
    for (size_t i = 0; i < bytes->length; i++)
        text_json(out, "%d", (unsigned char)bytes->data[i]);
    text_json(out, "]");
}

bool tokens_is_utf8(const server_text *bytes) {
    return utf8proc_decompose((const uint8_t *)bytes->data, (utf8proc_ssize_t)bytes->length, NULL,
                              0, 0) >= 0;
}
