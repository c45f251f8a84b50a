/* The tokens of a prompt and its reply, the reply's text, and what ends it. A position counts the
 * tokens of the reply. */
#ifndef SK_DECODE_TRANSCRIPT_H
#define SK_DECODE_TRANSCRIPT_H

#include "saker/generate.h"

#include "decode/stops.h"
#include "text/tokenizer/tokenizer.h"

/* How far the text has come. A copy is a snapshot. */
typedef struct sk_text_mark {
    sk_detokenizer detokenizer;
    size_t size;    /* bytes decoded */
    size_t certain; /* how many of them no stop string can take back */
} sk_text_mark;

typedef struct sk_transcript {
    const sk_tokenizer *tokenizer; /* NULL for a reply without text */
    saker_token_span end_tokens, spelled_tokens;
    sk_stops stops;
    size_t max_tokens;
    bool ignore_eos;

    sk_token_list tokens; /* the prompt, then the reply */
    size_t prompt_count;
    saker_finish finish; /* 0 until the reply has ended */

    sk_buffer text;
    sk_text_mark *marks; /* [reply + 1]: before each token, and now */
    size_t mark_capacity;
} sk_transcript;

/* Borrows the tokenizer, which may be NULL, and `arena`. Free the transcript even if this fails. */
saker_status sk_transcript_init(sk_transcript *transcript, const saker_generate_options *options,
                                const saker_tokenizer *tokenizer, saker_token_span prompt,
                                sk_arena *arena, saker_error *error);
void sk_transcript_free(sk_transcript *transcript);

static inline saker_token_span sk_transcript_reply(const sk_transcript *transcript) {
    return (saker_token_span){transcript->tokens.items + transcript->prompt_count,
                              transcript->tokens.count - transcript->prompt_count};
}

static inline bool sk_span_has(saker_token_span span, saker_token token) {
    for (size_t i = 0; i < span.count; i++)
        if (span.tokens[i] == token)
            return true;
    return false;
}

/* Adds a token to a reply that has not ended, and may end it. */
saker_status sk_transcript_add(sk_transcript *transcript, saker_token token, saker_error *error);

/* Ends the reply without another token. */
saker_status sk_transcript_end(sk_transcript *transcript, saker_finish finish, saker_error *error);

/* Keeps the first `position` tokens of the reply, which has that many, and opens it again. */
void sk_transcript_rewind(sk_transcript *transcript, size_t position);

/* What the latest token added to the text, as far as that comes before a stop string. */
sk_bytes sk_transcript_latest(const sk_transcript *transcript);

/* The text that is certain once the reply has `count` tokens. Never NULL. */
sk_bytes sk_transcript_text(const sk_transcript *transcript, size_t count);

#endif
