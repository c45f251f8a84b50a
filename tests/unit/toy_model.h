/* A tiny random model with a few hand-picked tokens, and ways to script its replies. */
#ifndef TESTS_TOY_MODEL_H
#define TESTS_TOY_MODEL_H

#include "support.h"

#include "base/buffer.h"

enum { TOY_VOCABULARY = 101, TOY_PAD = 0, TOY_MARK = 1, TOY_END = 2 };

extern const char *toy_fixture; /* may be set before the model is loaded */
extern saker_model *toy_model;
extern const saker_tokenizer *toy_tokenizer;

/* The setup and teardown of a group of tests. */
int load_toy_model(void **state);
int unload_toy_model(void **state);

saker_token toy_token(const char *piece); /* which must be one of toy_model.c's */
saker_sequence *toy_sequence(int32_t window);

/* Stands in for the model's logits, and records the stream. Starts with its first fields set. */
typedef struct toy_script {
    /* NULL-terminated replies that the model would like to give, best first, with a '|' between
     * tokens. It likes a token that goes on with one of them, then the end token, then any other.
     * Without them, its logits are a hash of `seed` and the tokens so far. */
    const char *const *wishes;
    uint64_t seed;
    const char *const *pieces; /* NULL-terminated: the only tokens allowed; NULL: all */
    size_t cancel_after;       /* tokens; 0: never */

    size_t choices;                   /* calls of on_logits */
    sk_buffer text, tokens, logprobs; /* as they were streamed */
} toy_script;

/* Sets the size and the callbacks. */
saker_generate_options toy_options(toy_script *script, saker_generate_options options);

/* Checks that the script recorded just this reply, in valid UTF-8, and frees the records. */
void check_stream(toy_script *script, const saker_generation *reply);

/* Generates after the prompt {TOY_PAD}, on a new sequence, and checks the stream of a reply. */
saker_status toy_generate(toy_script *script, saker_generate_options options,
                          saker_generation *reply);

/* Generates a reply and compares its text. */
void check_toy_text(toy_script script, saker_generate_options options, const char *text);

/* Checks a reply's logprobs against those of its tokens when they are scored as a prompt. */
void check_toy_logprobs(const saker_generation *reply, int32_t window);

void check_same_reply(const saker_generation *actual, const saker_generation *expected);

#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define BANNED(...)                                                                                \
    .banned_phrases = STRINGS(__VA_ARGS__),                                                        \
    .banned_phrase_count = sizeof STRINGS(__VA_ARGS__) / sizeof(char *) - 1

#endif
