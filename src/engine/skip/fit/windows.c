/* From a text to the windows that are trained on, and those that are held out. */
#include <string.h>

#include "base/hash.h"
#include "engine/skip/fit/fit.h"

enum {
    LEAST_WINDOWS = 16, /* a short text gets short windows */
    SPARED_SHARE = 8,   /* one window in so many is held out, and one validates */
    MAX_VALIDATING = 8,
};

typedef struct source {
    saker_prompt text;
    saker_token first; /* what the tokenizer puts before any text, or -1 */
} source;

static saker_status encode(const sk_skip_fit *fit, sk_bytes text, source *encoded) {
    const saker_tokenizer *tokenizer;
    SK_TRY(saker_model_tokenizer(fit->model, &tokenizer, fit->error));
    saker_prompt framed = {0}, bare = {0};
    saker_status status = saker_encode(tokenizer, "a", 1, 0, &bare, fit->error);
    if (status == SAKER_OK)
        status = saker_encode(tokenizer, "a", 1, SAKER_ENCODE_ADD_SPECIAL, &framed, fit->error);
    bool added = bare.count && framed.count > bare.count && framed.tokens[0] != bare.tokens[0];
    encoded->first = added ? framed.tokens[0] : -1;
    saker_prompt_clear(&framed);
    saker_prompt_clear(&bare);
    SK_TRY(status);
    return saker_encode(tokenizer, text.data, text.size, SAKER_ENCODE_PLAIN, &encoded->text,
                        fit->error);
}

/* Copies `windows->count` of the `available` windows from `first` on, evenly spread. */
static saker_status pick(sk_skip_fit *fit, const source *from, size_t first, size_t available,
                         sk_windows *windows) {
    size_t bytes = windows->length * sizeof(saker_token);
    windows->tokens = sk_arena_alloc(&fit->arena, windows->count, bytes);
    if (!windows->tokens)
        return sk_fail_memory(fit->error);
    for (size_t i = 0; i < windows->count; i++) {
        size_t index = first + i * available / windows->count;
        saker_token *window = windows->tokens + i * windows->length;
        memcpy(window, from->text.tokens + index * windows->length, bytes);
        if (from->first >= 0)
            window[0] = from->first;
    }
    return SAKER_OK;
}

static void shuffle(sk_windows windows) {
    size_t bytes = windows.length * sizeof(saker_token);
    for (size_t i = windows.count; i > 1; i--) {
        saker_token spare[SK_SKIP_WINDOW], *last = windows.tokens + (i - 1) * windows.length;
        saker_token *other = windows.tokens + sk_mix(i) % i * windows.length;
        memcpy(spare, last, bytes);
        memmove(last, other, bytes);
        memcpy(other, spare, bytes);
    }
}

static saker_status cut(sk_skip_fit *fit, const source *text, const source *held_out) {
    size_t count = text->text.count;
    if (count < SAKER_MIN_SKIP_TEXT_TOKENS)
        return sk_fail(fit->error, SAKER_ERROR_LIMIT,
                       "the text has %zu tokens; at least %d are needed, and tens of thousands are "
                       "better",
                       count, SAKER_MIN_SKIP_TEXT_TOKENS);
    size_t trained = (size_t)fit->model->network.shape.trained_length;
    size_t length = SK_MIN(count, (size_t)fit->options.max_tokens) / LEAST_WINDOWS;
    length = SK_MIN(length, trained > 1 ? SK_MIN(trained, SK_SKIP_WINDOW) : SK_SKIP_WINDOW);
    size_t available = count / length, most_held = (size_t)fit->options.held_out_windows;
    if (held_out) {
        size_t theirs = held_out->text.count / length;
        if (!theirs)
            return sk_fail(fit->error, SAKER_ERROR_LIMIT,
                           "the held-out text has %zu tokens, and a window takes %zu",
                           held_out->text.count, length);
        fit->held_out = (sk_windows){.count = SK_MIN(theirs, most_held), .length = length};
        SK_TRY(pick(fit, held_out, 0, theirs, &fit->held_out));
    } else {
        size_t spared = SK_MIN(available / SPARED_SHARE, most_held);
        available -= spared;
        fit->held_out = (sk_windows){.count = spared, .length = length};
        SK_TRY(pick(fit, text, available, spared, &fit->held_out));
    }
    fit->training = (sk_windows){
        .count = SK_MIN(available, (size_t)fit->options.max_tokens / length), .length = length};
    fit->validating = SK_MIN(SK_CEIL_DIV(fit->training.count, SPARED_SHARE), MAX_VALIDATING);
    SK_TRY(pick(fit, text, 0, available, &fit->training));
    shuffle(fit->training);
    return SAKER_OK;
}

saker_status sk_cut_windows(sk_skip_fit *fit, sk_bytes text) {
    sk_bytes other = {fit->options.held_out, fit->options.held_out_length};
    source own = {0}, held_out = {0};
    saker_status status = encode(fit, text, &own);
    if (status == SAKER_OK && other.data)
        status = encode(fit, other, &held_out);
    if (status == SAKER_OK)
        status = cut(fit, &own, other.data ? &held_out : NULL);
    saker_prompt_clear(&own.text);
    saker_prompt_clear(&held_out.text);
    return status;
}
