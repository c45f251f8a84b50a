/* Generating text: sampling, stop conditions and streaming, as a policy over a sequence. */
#ifndef SAKER_GENERATE_H
#define SAKER_GENERATE_H

#include "saker/common.h"
#include "saker/grammar.h"
#include "saker/sequence.h"

#define SAKER_MAX_STOP_STRINGS 1024
#define SAKER_MAX_STOP_BYTES 4096 /* of one stop string */
#define SAKER_MAX_BANNED_PHRASES 100000
#define SAKER_MAX_BANNED_BYTES (4 << 20) /* of all banned phrases */
#define SAKER_MAX_PHRASE_BYTES 1024      /* of one banned phrase */
#define SAKER_MAX_NO_REPEAT 256          /* tokens of an n-gram */
#define SAKER_MAX_TOP_LOGPROBS 100
#define SAKER_MAX_DRAFT_TOKENS 64
#define SAKER_MAX_NGRAM 64

typedef struct saker_logit_bias {
    saker_token token;
    float bias; /* added to its logit; finite, or -INFINITY */
} saker_logit_bias;

typedef struct saker_token_span {
    const saker_token *tokens; /* [count] */
    size_t count;
} saker_token_span;

typedef struct saker_alternative {
    saker_token token;
    float logprob;
} saker_alternative;

/* How likely the model itself found a token: before any penalty, bias, ban, grammar or
 * temperature, and also where a grammar left no choice. Logarithms are natural and finite. */
typedef struct saker_logprob {
    saker_token token;
    float logprob;                /* NaN, with no alternatives, for the first token of a prompt */
    const saker_alternative *top; /* [top_count], the likeliest first, the lower id in a tie */
    size_t top_count;
} saker_logprob;

/* A call copies the arrays and strings that these point to. */
typedef struct saker_generate_options {
    size_t size;
    int32_t max_tokens; /* 0: no limit */

    /* How a token is chosen from the logits, in this order. Zero turns each off. */
    double repetition_penalty; /* weakens tokens of the prompt and the reply; 1 is off too */
    double temperature;        /* 0: the likeliest token, the lower id in a tie */
    int32_t top_k;             /* keeps the k likeliest tokens, and those that tie with the last */
    double top_p;              /* keeps the fewest tokens that hold this mass; 1 is off too */
    double min_p;              /* keeps tokens at least this likely, relative to the best */

    /* A random draw depends only on these two, on the token's position in the reply, and on how
     * often a banned phrase was taken back before. */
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
     * [vocabulary]; -INFINITY forbids a token. A token that a grammar forces is no choice. */
    void (*on_logits)(void *user, const saker_token *tokens, size_t count, float *logits);

    /* Called once for each token of the result, as soon as no ban can take it back, with the text
     * that is now certain: valid UTF-8, maybe empty, and without a NUL after it. If the reply
     * ends between two tokens while text is held back, as when it is cancelled, a last call brings
     * that text with token -1. Joined, the pieces are the result's text. Return true to cancel. */
    bool (*on_token)(void *user, saker_token token, const char *text, size_t length);

    saker_cancel_fn *cancel; /* polled between layers, in prefill too */
    void *user;

    /* Subtracted from the logit of a token that the reply holds: once, and for each use. */
    double presence_penalty, frequency_penalty;
    const saker_logit_bias *logit_bias; /* [logit_bias_count]; those of one token add up */
    size_t logit_bias_count;
    const saker_token *penalized_tokens; /* the repetition penalty weakens these from the start */
    size_t penalized_token_count;

    const saker_token *banned_tokens; /* never chosen */
    size_t banned_token_count;
    /* UTF-8 strings that the text never holds, in any letter case or tokenization. A reply that
     * completes one is rewound to where it began. */
    const char *const *banned_phrases;
    size_t banned_phrase_count;
    /* No run of this many tokens occurs twice in the reply, or in it and in a recent reply, unless
     * nothing else is allowed. 0: off. */
    int32_t no_repeat;
    const saker_token_span *recent_replies;
    size_t recent_reply_count;

    /* The reply keeps to it. Borrowed, made for the model's tokenizer, and not for ignore_eos. */
    const saker_grammar *grammar;
    /* Markers: written into the text even if they are special, and exempt from banned phrases. */
    const saker_token *spelled_tokens;
    size_t spelled_token_count;

    bool logprobs;        /* score the reply's tokens */
    bool prompt_logprobs; /* score the prompt's, so that none of them is reused */
    bool prompt_only;     /* make no token: the reply is empty, and finishes by its length */
    int32_t top_logprobs; /* alternatives for each scored token */
    /* Called for each scored token, in order: for the prompt's as they are computed, and for each
     * of the reply's just before on_token. `logprob` is valid during the call. */
    void (*on_logprob)(void *user, const saker_logprob *logprob, bool in_prompt);

    /* Speculation: a step also checks tokens that a drafter guessed, and keeps those that are then
     * chosen. It changes neither the reply nor the calls above. The drafters are asked in this
     * order: `on_draft`, n-gram lookup, and the one that the model was loaded with. */
    int32_t ngram;        /* guess by looking this many last tokens up in the text so far; 0: off */
    int32_t draft_tokens; /* most guesses that a step checks; 0: 8 */
    bool fixed_draft;     /* check all guesses, and not just those that are measured to pay */
    /* Writes up to `most` guesses of what follows the prompt and the reply so far, and returns how
     * many. */
    size_t (*on_draft)(void *user, const saker_token *tokens, size_t count, saker_token *draft,
                       size_t most);

    /* For a scheduler, which borrows it for good: as in saker_sequence_options. saker_generate
     * goes by its sequence, and takes no other adapter here. */
    const saker_adapter *adapter;

    saker_skip skip; /* early exit; in its verified mode it is the last drafter */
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
    char *text; /* [length], then a NUL; without the stop string or unspelled specials */
    size_t length;
    saker_token *tokens; /* [count], every token chosen, also the one that ended the reply */
    size_t count;
    saker_finish finish;
    size_t prompt_tokens;
    size_t reused_tokens;   /* of the prompt, which were not computed again */
    double prefill_seconds; /* until the logits of the first token */
    double decode_seconds;  /* from then on, callbacks included */
    size_t steps;           /* through the model after the prefill; the first token needs none */

    size_t stop_index;              /* into `stop`, with SAKER_FINISH_STOP */
    saker_logprob *logprobs;        /* [count] if they were asked for, else NULL */
    saker_logprob *prompt_logprobs; /* [prompt_tokens] if asked for and all computed, else NULL */

    size_t drafted;  /* guesses that steps checked */
    size_t accepted; /* those of them that were then chosen */

    saker_skip_report skip;
} saker_generation;

/* Continues `prompt`, the whole list of tokens, of which `sequence` may hold any part already: it
 * is rewound to the common prefix, and only the rest is computed. Afterwards it holds the tokens
 * that ran: as a rule, the prompt and the reply but for its last token; after a lossy skip, the
 * prompt alone.
 *
 * Cancelling is no failure: the result holds what was made until then. After a failure the result
 * is empty. In both cases the sequence can be used again. */
SAKER_API saker_status saker_generate(saker_sequence *sequence, const saker_token *prompt,
                                      size_t count, const saker_generate_options *options,
                                      saker_generation *generation, saker_error *error);

SAKER_API void saker_generation_clear(saker_generation *generation);

/* The bytes that a token stands for in the middle of a text, which may be part of a character,
 * with a NUL after them. A special token gives its spelling, and an id that the tokenizer lacks
 * nothing. Free `*bytes` with saker_free. */
SAKER_API saker_status saker_token_bytes(const saker_tokenizer *tokenizer, saker_token token,
                                         char **bytes, size_t *length, saker_error *error);

#endif
