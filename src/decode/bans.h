/* Keeping banned phrases out of one reply, by a search that backtracks.
 *
 * When a phrase is complete, the token in which it began is blamed: the reply goes back to its
 * position, where it is now masked. That keeps the model from finishing a phrase in other words,
 * but also cuts off harmless texts, which a grammar may need. So from a dead end on, until the
 * reply is past it, only the latest choice is blamed, which cuts off nothing else.
 *
 * Tokens are settled once the search may not come back to them. A position counts the tokens of
 * the reply. */
#ifndef SK_DECODE_BANS_H
#define SK_DECODE_BANS_H

#include "decode/transcript.h"

typedef struct sk_bans sk_bans;

/* Borrows the transcript, whose reply is still empty. */
saker_status sk_bans_create(const saker_generate_options *options, const sk_transcript *transcript,
                            int32_t vocabulary, sk_bans **bans, saker_error *error);
void sk_bans_free(sk_bans *bans);

/* Masks the tokens that have been blamed at the end of the reply. */
void sk_bans_apply(const sk_bans *bans, float *logits);

typedef enum sk_token_origin {
    SK_FORCED,
    SK_CHOSEN,
    SK_CHOSEN_OVER_END, /* an end token was allowed too, so this is never a dead end */
} sk_token_origin;

/* Reads the token that the transcript has just gained. `*found` says that it completes a phrase. */
saker_status sk_bans_read(sk_bans *bans, sk_token_origin origin, bool *found, saker_error *error);

/* These answer a phrase that was found, and a position with no token left. The caller then rewinds
 * the transcript to `*position`. They fail if the search is exhausted or past its limits. */
saker_status sk_bans_blame(sk_bans *bans, size_t *position, saker_error *error);
saker_status sk_bans_back_out(sk_bans *bans, size_t *position, saker_error *error);

/* How often those two were called. */
size_t sk_bans_retries(const sk_bans *bans);

/* Settles what it can of a reply that holds no phrase, and returns the count of settled tokens. */
size_t sk_bans_settle(sk_bans *bans);

/* Whether `text`, coming after the first `position` tokens, would complete a phrase. */
bool sk_bans_would_match(const sk_bans *bans, size_t position, sk_bytes text);

#endif
