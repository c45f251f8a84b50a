/* Text to tokens and back, and a model's chat template. A tokenizer is immutable, so any number
 * of threads may use one. */
#ifndef SAKER_TOKENIZER_H
#define SAKER_TOKENIZER_H

#include "saker/common.h"

typedef struct saker_tokenizer saker_tokenizer;

typedef struct saker_tokenizer_options {
    size_t size;
    const char *tokenizer_file; /* a tokenizer.json to use in place of the model's own */
    const char *template_file;  /* a Jinja chat template to use in place of the model's own */
} saker_tokenizer_options;

/* Loads the tokenizer of a model folder or packed file, without touching its weights.
 * `path` may be NULL if the options name a tokenizer file. */
SAKER_API saker_status saker_tokenizer_load(const char *path,
                                            const saker_tokenizer_options *options,
                                            saker_tokenizer **tokenizer, saker_error *error);
SAKER_API void saker_tokenizer_free(saker_tokenizer *tokenizer);

typedef struct saker_tokenizer_info {
    size_t size;
    int32_t token_count;           /* the highest id, plus one */
    const saker_token *end_tokens; /* [end_token_count], any of which ends a reply; borrowed */
    size_t end_token_count;
    bool has_template;
    bool template_has_tools;    /* the template renders `tools` */
    bool template_has_thinking; /* the template knows of reasoning */
} saker_tokenizer_info;

/* Fills `info`, whose size the caller has set. */
SAKER_API void saker_tokenizer_describe(const saker_tokenizer *tokenizer,
                                        saker_tokenizer_info *info);

/* Text together with its tokens. Owned by the caller: see saker_prompt_clear. */
typedef struct saker_prompt {
    char *text; /* [length], then a NUL */
    size_t length;
    saker_token *tokens; /* [count] */
    size_t count;
} saker_prompt;

SAKER_API void saker_prompt_clear(saker_prompt *prompt);

enum {
    SAKER_ENCODE_PLAIN = 1,      /* control tokens written in the text stay text */
    SAKER_ENCODE_ADD_SPECIAL = 2 /* add what the tokenizer puts round a text, such as BOS */
};

/* Encodes UTF-8 text. A BOS that the text already starts with is not added again. */
SAKER_API saker_status saker_encode(const saker_tokenizer *tokenizer, const char *text,
                                    size_t length, unsigned flags, saker_prompt *prompt,
                                    saker_error *error);

/* Renders and encodes a conversation, given as a JSON object with `messages` and optionally
 * `tools`, `chat_template_kwargs`, and `add_generation_prompt` (true) or `continue_final_message`.
 * Only the template's own text yields control tokens: one that is typed in a message stays text. */
SAKER_API saker_status saker_encode_chat(const saker_tokenizer *tokenizer, const char *json,
                                         size_t length, saker_prompt *prompt, saker_error *error);

enum { SAKER_DECODE_SKIP_SPECIAL = 1 };

/* Decodes a whole text as valid UTF-8, with a NUL after it. Free `*text` with saker_free. */
SAKER_API saker_status saker_decode(const saker_tokenizer *tokenizer, const saker_token *tokens,
                                    size_t count, unsigned flags, char **text, size_t *length,
                                    saker_error *error);

#endif
