/* The state of one reply: choosing, constraining, scoring and ending it. It is fed logits and never
 * sees a model, so any loop can drive it. */
#ifndef SK_DECODE_DECODER_H
#define SK_DECODE_DECODER_H

#include "decode/scores.h"
#include "decode/transcript.h"

#define SK_AWAITS_NOTHING SIZE_MAX

typedef struct sk_decoder sk_decoder;

/* Checks and copies the prompt and the options, of which it calls only `on_logits`. Borrows the
 * tokenizer, which is NULL with `ids_only`. The reply may start with forced tokens. */
saker_status sk_decoder_create(const saker_generate_options *options,
                               const saker_tokenizer *tokenizer, int32_t vocabulary,
                               saker_token_span prompt, sk_decoder **decoder, saker_error *error);
void sk_decoder_free(sk_decoder *decoder);

/* The first index into the transcript's tokens, from `start` on, whose logits are needed: to score
 * the next token, or to choose it. SK_AWAITS_NOTHING if there is none. */
size_t sk_decoder_awaited(const sk_decoder *decoder, size_t start);

/* Takes the logits, [vocabulary], of the first awaited index, and edits them. If that is the last
 * token, the reply gains one and those that are then forced, or loses some to a banned phrase. */
saker_status sk_decoder_feed(sk_decoder *decoder, float *logits, saker_error *error);

/* Ends the reply as cancelled after `count` of its final tokens, unless it ended there already. */
saker_status sk_decoder_cancel(sk_decoder *decoder, size_t count, saker_error *error);

/* Borrowed until the decoder changes. */
typedef struct sk_decoded {
    const sk_transcript *transcript;
    const sk_scores *prompt_scores, *reply_scores; /* NULL unless they were asked for */
    size_t final_count; /* tokens of the reply that are scored if need be, and will stay */
} sk_decoded;

sk_decoded sk_decoder_state(const sk_decoder *decoder);

#endif
