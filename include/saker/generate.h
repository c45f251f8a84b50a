/* Generating text: sampling, stop conditions and streaming, as a policy over a sequence. */
#ifndef SAKER_GENERATE_H
#define SAKER_GENERATE_H

#include "saker/common.h"
#include "saker/sequence.h"

#define SAKER_MAX_STOP_STRINGS 1024
#define SAKER_MAX_STOP_BYTES 4096 /* of one stop string */

typedef struct saker_generate_options {
    size_t size;
    int32_t max_tokens; /* 0: no limit */

    /* How a token is chosen from the logits, in this order. Zero turns each off. */
    double repetition_penalty; /* weakens tokens of the prompt and the reply; 1 is off too */
    double temperature;        /* 0: the likeliest token, the lower id in a tie */
    int32_t top_k;             /* keeps the k likeliest tokens, and those that tie with the last */
    double top_p;              /* keeps the fewest tokens that hold this mass; 1 is off too */
    double min_p;              /* keeps tokens at least this likely, relative to the best */

    /* A random draw depends only on these two and on the token's position in the reply. */
    uint64_t seed;
    uint32_t choice; /* tells apart several replies to one prompt */

    const char *const *stop; /* [stop_count] UTF-8 strings; the text ends before the earliest */
    size_t stop_count;
    bool ignore_eos;     /* go on after an end token */
    bool continues_text; /* the reply continues a raw prompt, so a leading space is kept */
    bool ids_only;       /* use no tokenizer: no text, no stop strings and no end tokens */

    /* A later call may drop this many of the latest tokens without computing any again. It bounds
     * the memory of a sequence with a window, and does not matter to others. 0: 256. */
    int32_t rewind_tokens;

    /* Called before each choice with the prompt and the reply so far. It may edit the logits,
     * [vocabulary]; -INFINITY forbids a token. */
    void (*on_logits)(void *user, const saker_token *tokens, size_t count, float *logits);

    /* Called once for each token, with the text that is now certain: valid UTF-8, maybe empty, and
     * without a NUL after it. If generation is cancelled while text is held back, a last call
     * brings that text with token -1. Joined, the pieces are the result's text. Return true to
     * cancel. */
    bool (*on_token)(void *user, saker_token token, const char *text, size_t length);

    saker_cancel_fn *cancel; /* polled between layers, in prefill too */
    void *user;
} saker_generate_options;

typedef enum saker_finish {
    SAKER_FINISH_END = 1,       /* an end token */
    SAKER_FINISH_STOP = 2,      /* a stop string */
    SAKER_FINISH_LENGTH = 3,    /* max_tokens */
    SAKER_FINISH_CANCELLED = 4, /* a callback */
} saker_finish;

/* Starts as `{.size = sizeof generation}`. Owned by the caller: see saker_generation_clear. */
typedef struct saker_generation {
    size_t size;
    char *text; /* [length], then a NUL; without special tokens or the stop string */
    size_t length;
    saker_token *tokens; /* [count], every token chosen, also the one that ended the reply */
    size_t count;
    saker_finish finish;
    size_t prompt_tokens;
    size_t reused_tokens;   /* of the prompt, which were not computed again */
    double prefill_seconds; /* until the logits of the first token */
    double decode_seconds;  /* from then on, callbacks included */
    size_t steps;           /* through the model after the prefill; the first token needs none */
} saker_generation;

/* Continues `prompt`, the whole list of tokens, of which `sequence` may hold any part already: it
 * is rewound to the common prefix, and only the rest is computed. Afterwards it holds the prompt
 * and the reply but for its last token.
 *
 * Cancelling is no failure: the result holds what was made until then. After a failure the result
 * is empty. In both cases the sequence can be used again. */
SAKER_API saker_status saker_generate(saker_sequence *sequence, const saker_token *prompt,
                                      size_t count, const saker_generate_options *options,
                                      saker_generation *generation, saker_error *error);

SAKER_API void saker_generation_clear(saker_generation *generation);

#endif
