#include "text/tokenizer/pipeline.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "format/gguf/header.h"
#include "text/tokenizer/sources.h"

static saker_status read_stages(sk_tokenizer *self, sk_bytes bytes, saker_error *error) {
    const sk_image *image = &self->image;
    SK_TRY(sk_image_open(bytes, &self->image, error));
    SK_TRY(sk_json_parse((sk_bytes){image->pipeline, image->header.pipeline_size},
                         "the stored tokenizer's pipeline", &self->settings, error));
    json_object *settings = self->settings;
    SK_TRY(sk_normalizer_read(settings, &self->normalizer, error));
    SK_TRY(sk_added_tokens_read(image, &self->normalizer, &self->added, error));
    SK_TRY(sk_pretokenizer_read(settings, &self->pretokenizer, error));
    SK_TRY(sk_bpe_read(settings, image, self->added.is_control, &self->bpe, error));
    SK_TRY(sk_postprocessor_read(settings, sk_tokenizer_count(self), &self->postprocessor, error));
    return sk_decoder_read(settings, &self->decoder, error);
}

saker_status sk_tokenizer_open(sk_bytes image, const char *name, sk_tokenizer **tokenizer,
                               saker_error *error) {
    *tokenizer = calloc(1, sizeof **tokenizer);
    if (!*tokenizer)
        return sk_fail_memory(error);
    (*tokenizer)->lazy.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    saker_status status = read_stages(*tokenizer, image, error);
    if (status != SAKER_OK) {
        sk_tokenizer_close(*tokenizer);
        *tokenizer = NULL;
    }
    return sk_error_context(status, error, "%s", name);
}

saker_status sk_tokenizer_build(sk_bytes source, const char *name, sk_buffer *image,
                                saker_error *error) {
    SK_TRY(sk_is_gguf(source) ? sk_image_from_gguf(source, name, image, error)
                              : sk_image_from_json(source, name, image, error));
    /* Opening checks the pipeline, so that no image is stored that cannot be used. */
    sk_tokenizer *tokenizer;
    saker_status status =
        sk_tokenizer_open((sk_bytes){image->data, image->size}, name, &tokenizer, error);
    sk_tokenizer_close(tokenizer);
    return status;
}

void sk_tokenizer_close(sk_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    sk_token_index_free(&tokenizer->lazy.index);
    pthread_mutex_destroy(&tokenizer->lazy.lock);
    sk_postprocessor_free(&tokenizer->postprocessor);
    sk_pretokenizer_free(&tokenizer->pretokenizer);
    sk_added_tokens_free(&tokenizer->added);
    sk_normalizer_free(&tokenizer->normalizer);
    json_object_put(tokenizer->settings);
    free(tokenizer);
}

int32_t sk_tokenizer_count(const sk_tokenizer *tokenizer) {
    return (int32_t)tokenizer->image.header.token_count;
}

saker_token sk_tokenizer_find(const sk_tokenizer *tokenizer, sk_bytes spelling) {
    return sk_image_find(&tokenizer->image, spelling, SK_TOKEN_IN_MODEL | SK_TOKEN_ADDED);
}

bool sk_tokenizer_is_control(const sk_tokenizer *tokenizer, saker_token token) {
    return token >= 0 && token < sk_tokenizer_count(tokenizer) &&
           tokenizer->added.is_control[token];
}

/* The state of one call to encode. */
typedef struct encoder {
    const sk_tokenizer *tokenizer;
    sk_token_list *tokens;
    sk_matcher matcher;
    sk_normalizer_scratch normalizer;
    sk_word_splitter splitter;
    sk_bpe_scratch bpe;
} encoder;

typedef saker_status text_encoder(encoder *self, sk_span text, saker_error *error);

static saker_status encode_word(void *context, sk_span word, saker_error *error) {
    encoder *self = context;
    return sk_bpe_encode(&self->tokenizer->bpe, &self->bpe, word, self->tokens, error);
}

static saker_status encode_words(encoder *self, sk_span text, saker_error *error) {
    return sk_split_words(&self->splitter, text, error);
}

/* Emits the tokens of `set` that the text holds, and hands on what lies between them. */
static saker_status encode_around(encoder *self, const sk_added_set *set, sk_span text,
                                  text_encoder *encode_between, saker_error *error) {
    sk_added_scan scan = {
        .added = &self->tokenizer->added, .set = set, .matcher = &self->matcher, .text = text};
    for (;;) {
        sk_span before;
        saker_token token;
        SK_TRY(sk_added_next(&scan, &before, &token, error));
        SK_TRY(encode_between(self, before, error));
        if (token < 0)
            return SAKER_OK;
        SK_TRY(sk_token_list_add(self->tokens, token, error));
    }
}

static saker_status encode_normalized(encoder *self, sk_span text, saker_error *error) {
    SK_TRY(sk_normalize(&self->tokenizer->normalizer, &self->normalizer, &text, error));
    return encode_around(self, &self->tokenizer->added.normalized, text, encode_words, error);
}

static saker_status encode_input(encoder *self, const sk_encode_input *input, saker_error *error) {
    sk_bytes text = input->text;
    if (!text.size)
        return SAKER_OK;
    SK_TRY(sk_utf8_check(text.data, text.size, error));
    uint8_t *marks = calloc(text.size, 1);
    if (!marks)
        return sk_fail_memory(error);
    for (size_t i = 0; input->literal && i < text.size; i++)
        marks[i] = input->literal[i] ? SK_MARK_LITERAL : 0;
    for (size_t i = 0; i < sk_utf8_width(text.data[0]); i++)
        marks[i] |= SK_MARK_FIRST;
    saker_status status =
        encode_around(self, &self->tokenizer->added.raw, (sk_span){text.data, marks, text.size},
                      encode_normalized, error);
    free(marks);
    return status;
}

saker_status sk_tokenizer_encode(const sk_tokenizer *tokenizer, const sk_encode_input *input,
                                 sk_token_list *tokens, saker_error *error) {
    encoder self = {
        .tokenizer = tokenizer,
        .tokens = tokens,
        .splitter = {.pretokenizer = &tokenizer->pretokenizer,
                     .take_word = encode_word,
                     .context = &self},
    };
    size_t start = tokens->count;
    saker_status status = encode_input(&self, input, error);
    if (status == SAKER_OK && input->add_special)
        status = sk_postprocess(&tokenizer->postprocessor, tokens, start, error);
    if (status != SAKER_OK)
        tokens->count = start;
    sk_matcher_free(&self.matcher);
    sk_normalizer_scratch_free(&self.normalizer);
    sk_word_splitter_free(&self.splitter);
    sk_bpe_scratch_free(&self.bpe);
    return status;
}
