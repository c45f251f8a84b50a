/* The raw bytes of one token, which logprobs are shown with. */
#include "saker/generate.h"

#include "text/text.h"
#include "text/tokenizer/pipeline.h"

saker_status saker_token_bytes(const saker_tokenizer *text, saker_token token, char **bytes,
                               size_t *length, saker_error *error) {
    const sk_tokenizer *tokenizer = sk_text_tokenizer(text);
    sk_buffer buffer = {0};
    sk_buffer_append_text(&buffer, "");
    if (sk_image_has(&tokenizer->image, token, SK_TOKEN_IN_MODEL | SK_TOKEN_ADDED)) {
        sk_bytes spelling = sk_added_spelling(&tokenizer->added, &tokenizer->image, token);
        sk_decode_spelling(&tokenizer->decoder, spelling, &(bool){true}, &buffer);
    }
    saker_status status = sk_buffer_status(&buffer, error);
    if (status != SAKER_OK)
        sk_buffer_free(&buffer);
    *bytes = buffer.data;
    *length = buffer.size;
    return status;
}
