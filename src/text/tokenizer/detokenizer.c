/* Streaming decode: passes on whole characters, and holds back the start of an unfinished one. */
#include "text/tokenizer/pipeline.h"

#include "base/utf8.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* Whether `byte` can follow the `size` bytes of an unfinished character, by Unicode's table 3-7. */
static bool continues(const char *pending, size_t size, uint8_t byte) {
    uint8_t lead = size == 1 ? (uint8_t)pending[0] : 0;
    uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    return byte >= least && byte <= most;
}

static void feed(sk_detokenizer *state, char next, bool is_fallback, sk_buffer *text) {
    uint8_t byte = (uint8_t)next;
    if (state->pending_size && !continues(state->pending, state->pending_size, byte))
        sk_detokenize_finish(state, text);
    if (state->pending_size ? state->pending_size + 1u == sk_utf8_width(state->pending[0])
                            : byte < 0x80) {
        sk_buffer_append(text, state->pending, state->pending_size);
        sk_buffer_append(text, &next, 1);
        state->pending_size = 0;
    } else if (state->pending_size || (byte >= 0xc2 && byte <= 0xf4)) {
        state->pending[state->pending_size++] = next;
        state->pending_is_fallback = is_fallback;
    } else {
        sk_buffer_append_text(text, REPLACEMENT_CHARACTER);
    }
}

void sk_detokenize(const sk_tokenizer *tokenizer, sk_detokenizer *state, saker_token token,
                   sk_buffer *text) {
    const sk_image *image = &tokenizer->image;
    if (!sk_image_has(image, token, SK_TOKEN_IN_MODEL | SK_TOKEN_ADDED) ||
        (state->skip_special && sk_image_has(image, token, SK_TOKEN_SPECIAL)))
        return;
    /* The raw bytes go to the end of the text, the checked ones after them and then over them. */
    size_t start = text->size;
    sk_bytes spelling = sk_added_spelling(&tokenizer->added, image, token);
    bool is_fallback = sk_decode_spelling(&tokenizer->decoder, spelling, &state->started, text);
    size_t end = text->size;
    if (start == end)
        return;
    for (size_t i = start; i < end; i++)
        feed(state, text->data[i], is_fallback, text);
    memmove(text->data + start, text->data + end, text->size - end);
    sk_buffer_truncate(text, text->size - (end - start));
}

void sk_detokenize_finish(sk_detokenizer *state, sk_buffer *text) {
    size_t count = state->pending_is_fallback ? state->pending_size : state->pending_size > 0;
    for (size_t i = 0; i < count; i++)
        sk_buffer_append_text(text, REPLACEMENT_CHARACTER);
    state->pending_size = 0;
}
