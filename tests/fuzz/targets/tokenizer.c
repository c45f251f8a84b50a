/* The input: a text, then a tokenizer as tokenizer.json, as a GGUF file or as a stored image. */
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "harness.h"
#include "text/tokenizer/image.h"
#include "text/tokenizer/tokenizer.h"

static void decode(const sk_tokenizer *tokenizer, const sk_token_list *tokens, bool skip_special) {
    sk_detokenizer state = {.skip_special = skip_special};
    sk_buffer text = {0};
    for (size_t i = 0; i < tokens->count; i++)
        sk_detokenize(tokenizer, &state, tokens->items[i], &text);
    sk_detokenize_finish(&state, &text);
    REQUIRE(fuzz_is_utf8(text.data, text.size));
    sk_buffer_free(&text);
}

static void use(const sk_tokenizer *tokenizer, sk_bytes text) {
    int32_t count = sk_tokenizer_count(tokenizer);
    bool *literal = malloc(text.size + 1);
    REQUIRE(literal);
    for (size_t i = 0; i < text.size; i++)
        literal[i] = i > text.size / 2;
    sk_token_list tokens = {0};
    sk_encode_input input = {text, literal, .add_special = text.size % 2};
    fuzz_ok(sk_tokenizer_encode(tokenizer, &input, &tokens, &fuzz_error));
    for (size_t i = 0; i < tokens.count; i++)
        REQUIRE(tokens.items[i] >= 0 && tokens.items[i] < count);
    REQUIRE(sk_tokenizer_find(tokenizer, text) < count);
    decode(tokenizer, &tokens, false);
    tokens.count = 0;
    for (saker_token token = -1; token <= SK_MIN(count, 300); token++)
        MUST(sk_token_list_add(&tokens, token, &fuzz_error));
    decode(tokenizer, &tokens, true);
    free(tokens.items);
    free(literal);
}

/* The copy is aligned, and has nothing after it. */
static void open_image(sk_bytes image, sk_bytes text) {
    char *copy = malloc(image.size);
    REQUIRE(copy);
    memcpy(copy, image.data, image.size);
    sk_tokenizer *tokenizer;
    if (fuzz_ok(
            sk_tokenizer_open((sk_bytes){copy, image.size}, "input", &tokenizer, &fuzz_error))) {
        use(tokenizer, text);
        sk_tokenizer_close(tokenizer);
    }
    free(copy);
}

void fuzz_tokenizer(sk_bytes input) {
    sk_bytes text = fuzz_take_part(&input);
    sk_buffer image = {0};
    size_t magic_size = strlen(SK_IMAGE_MAGIC);
    if (input.size >= magic_size && memcmp(input.data, SK_IMAGE_MAGIC, magic_size) == 0)
        open_image(input, text);
    else if (fuzz_ok(sk_tokenizer_build(input, "input", &image, &fuzz_error)))
        open_image((sk_bytes){image.data, image.size}, text);
    sk_buffer_free(&image);
}
