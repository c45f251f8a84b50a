/* Writing a reply under a grammar, as generation would. */
#ifndef TESTS_FUZZ_WALK_H
#define TESTS_FUZZ_WALK_H

#include "harness.h"

/* Follows `wish` where the grammar allows it, and else takes tokens that depend on it. Returns
 * whether `text` is a whole reply. */
bool fuzz_walk(const saker_grammar *grammar, sk_bytes wish, sk_buffer *text);

/* Whether json-c reads it, or gives up only for its depth. */
bool fuzz_is_json(const sk_buffer *text);

#endif
