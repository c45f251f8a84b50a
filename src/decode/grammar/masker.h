/* The plain tokens that a state allows, as a set with one bit for each id. */
#ifndef SK_DECODE_GRAMMAR_MASKER_H
#define SK_DECODE_GRAMMAR_MASKER_H

#include "decode/grammar/automaton.h"

enum { SK_KEPT_STEPS = 8192, SK_KEPT_MASKS = 32 };

typedef struct sk_kept_step {
    sk_state from, to;
    uint8_t byte;
} sk_kept_step;

/* Starts zeroed, but for the automaton's grammar. What it keeps only saves time. */
typedef struct sk_masker {
    sk_automaton automaton;
    sk_kept_step steps[SK_KEPT_STEPS]; /* by a hash of state and byte */
    struct sk_kept_mask {
        sk_state state;
        uint64_t last_use;
        uint64_t *tokens;
    } masks[SK_KEPT_MASKS];
    uint64_t uses;
    sk_kinds run_kinds;
    uint64_t *run_tokens; /* the tokens made of those kinds alone */
} sk_masker;

sk_state sk_masker_take(sk_masker *masker, sk_state state, sk_bytes bytes);

/* Borrowed until the next call. NULL after a failure, which the automaton keeps. */
const uint64_t *sk_masker_tokens(sk_masker *masker, sk_state state);

void sk_masker_free(sk_masker *masker); /* leaves it as it started */

#endif
