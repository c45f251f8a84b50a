/* Finding where the end of a list of tokens occurred before, in time that does not grow with it. */
#ifndef SK_DECODE_NGRAM_H
#define SK_DECODE_NGRAM_H

#include "saker/generate.h"

/* Starts with only `length` set. A place is the index just after an n-gram, so 0 stands for none.
 */
typedef struct sk_ngram_index {
    size_t length;    /* of an n-gram */
    uint32_t *latest; /* [bucket_count]: the latest place whose n-gram has that hash */
    size_t bucket_count;
    uint32_t *earlier; /* [bucket_count]: for each place, the one before it in its bucket */
    size_t indexed;    /* tokens */
} sk_ngram_index;

void sk_ngram_free(sk_ngram_index *index);

/* Indexes what is new in `tokens`, which must start with those of all earlier calls. */
saker_status sk_ngram_add(sk_ngram_index *index, saker_token_span tokens, saker_error *error);

typedef struct sk_ngram_match {
    size_t place;  /* of the token that followed */
    size_t length; /* tokens before it that equal the list's last; 0 if there is no match */
} sk_ngram_match;

/* Of the latest occurrences of the last n-gram, the one that matches furthest back, up to
 * SAKER_MAX_NGRAM tokens; the later one in a tie. `tokens` must start with the indexed ones. */
sk_ngram_match sk_ngram_find(const sk_ngram_index *index, saker_token_span tokens);

#endif
