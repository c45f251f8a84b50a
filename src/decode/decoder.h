/* The state of one reply: sampler, stop conditions and text. It is fed logits and never sees a
 * model, so any loop can drive it. A position counts the tokens of the reply. */
#ifndef SK_DECODE_DECODER_H
#define SK_DECODE_DECODER_H

#include "saker/generate.h"

#include "base/buffer.h"

typedef struct sk_decoder sk_decoder;

/* Copies the prompt and the options, of which it calls only `on_logits`. Borrows the tokenizer,
 * which is NULL for a reply without text. */
saker_status sk_decoder_create(const saker_generate_options *options,
                               const saker_tokenizer *tokenizer, int32_t vocabulary,
                               const saker_token *prompt, size_t count, sk_decoder **decoder,
                               saker_error *error);
void sk_decoder_free(sk_decoder *decoder);

/* Chooses the next token without accepting it. Edits `logits`, [vocabulary]. */
saker_status sk_decoder_choose(sk_decoder *decoder, float *logits, saker_token *token,
                               saker_error *error);

/* Adds a token of the vocabulary to an unfinished reply, which that may finish. */
saker_status sk_decoder_accept(sk_decoder *decoder, saker_token token, saker_error *error);

/* Finishes the reply as cancelled, unless it is finished already. */
saker_status sk_decoder_cancel(sk_decoder *decoder, saker_error *error);

/* Returns to the state before the token at `position`, if there is one, was accepted. */
void sk_decoder_rewind(sk_decoder *decoder, size_t position);

/* Borrowed until the decoder changes. */
typedef struct sk_reply {
    const saker_token *prompt; /* [prompt_count], followed by `tokens` */
    size_t prompt_count;
    const saker_token *tokens; /* [count] */
    size_t count;
    sk_bytes text;       /* what no later token can take back; valid UTF-8; never NULL */
    saker_finish finish; /* 0 until the reply is finished */
} sk_reply;

sk_reply sk_decoder_reply(const sk_decoder *decoder);

#endif
