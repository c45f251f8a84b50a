/* The tokens that a grammar leaves no choice about. */
#ifndef SK_DECODE_GRAMMAR_FORCED_H
#define SK_DECODE_GRAMMAR_FORCED_H

#include "decode/grammar/masker.h"

/* Appends those that follow `state`, which the tokens in `accepted` led to. */
saker_status sk_find_forced(sk_masker *masker, sk_state state, const sk_token_list *accepted,
                            sk_token_list *forced, saker_error *error);

#endif
