/* BPE tokenizers, as tokenizer.json describes them. */
#ifndef SK_TEXT_TOKENIZER_TOKENIZER_H
#define SK_TEXT_TOKENIZER_TOKENIZER_H

#include "base/buffer.h"

/* Immutable once open, and safe from several threads. */
typedef struct sk_tokenizer sk_tokenizer;

/* Turns tokenizer.json, or the metadata of a GGUF file, into an image: flat, versioned bytes that
 * open without parsing the vocabulary again. They replace what `image` holds. `name` starts the
 * error message. */
saker_status sk_tokenizer_build(sk_bytes source, const char *name, sk_buffer *image,
                                saker_error *error);

/* Checks an image, which must be 8-byte aligned and outlive the tokenizer. */
saker_status sk_tokenizer_open(sk_bytes image, const char *name, sk_tokenizer **tokenizer,
                               saker_error *error);
void sk_tokenizer_close(sk_tokenizer *tokenizer);

int32_t sk_tokenizer_count(const sk_tokenizer *tokenizer); /* the highest id, plus one */

/* The id of a token as tokenizer.json spells it, or -1. */
saker_token sk_tokenizer_find(const sk_tokenizer *tokenizer, sk_bytes spelling);

/* Whether a token steers the model: a special one, or an added one spelled like chat markup. */
bool sk_tokenizer_is_control(const sk_tokenizer *tokenizer, saker_token token);

/* Starts as {0}; free `items`. */
typedef struct sk_token_list {
    saker_token *items;
    size_t count, capacity;
} sk_token_list;

static inline saker_status sk_token_list_add(sk_token_list *list, saker_token token,
                                             saker_error *error) {
    if (list->count == list->capacity && !SK_RESERVE(list->items, list->capacity, list->count + 1))
        return sk_fail_memory(error);
    list->items[list->count++] = token;
    return SAKER_OK;
}

typedef struct sk_encode_input {
    sk_bytes text;
    /* NULL, or one flag for each byte of the text. A control token is not recognized where any
     * of its bytes is flagged. */
    const bool *literal;
    /* Apply the post-processor, without repeating a BOS that the text starts with. */
    bool add_special;
} sk_encode_input;

/* Appends to `tokens`. Fails on text that is not UTF-8; a failure appends nothing. */
saker_status sk_tokenizer_encode(const sk_tokenizer *tokenizer, const sk_encode_input *input,
                                 sk_token_list *tokens, saker_error *error);

/* Streaming decode. A plain value, so a copy is a snapshot to rewind to. */
typedef struct sk_detokenizer {
    bool skip_special;
    bool started;             /* set it to continue a text: a leading space is then kept */
    bool pending_is_fallback; /* if unfinished, each of its bytes turns into a U+FFFD */
    uint8_t pending_size;
    char pending[3]; /* the start of an unfinished character */
} sk_detokenizer;

/* Appends whole characters only; bytes that cannot become one turn into U+FFFD. An id that the
 * tokenizer lacks adds nothing, since models pad their vocabulary. */
void sk_detokenize(const sk_tokenizer *tokenizer, sk_detokenizer *state, saker_token token,
                   sk_buffer *text);
void sk_detokenize_finish(sk_detokenizer *state, sk_buffer *text);

#endif
