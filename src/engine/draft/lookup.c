/* Drafting by n-gram lookup, in the prompt and the reply so far. */
#include <stdlib.h>

#include "base/error.h"
#include "decode/ngram.h"
#include "engine/draft/drafter.h"

/* A match of this many tokens goes on about as often as not. */
static const double even_length = 4;

typedef struct lookup {
    sk_drafter drafter;
    sk_ngram_index index; /* of the lasting tokens, so that it never has to be rewound */
    sk_ngram_match match; /* this round's */
} lookup;

static void destroy(sk_drafter *drafter) {
    sk_ngram_free(&((lookup *)drafter)->index);
    free(drafter);
}

static saker_status guess(sk_drafter *drafter, sk_draft *draft, saker_error *error) {
    lookup *self = (lookup *)drafter;
    saker_token_span known = draft->known;
    if (draft->count == 0) {
        SK_TRY(sk_ngram_add(&self->index, (saker_token_span){known.tokens, draft->lasting}, error));
        self->match = sk_ngram_find(&self->index, known);
    }
    if (self->match.length == 0)
        return SAKER_OK;
    /* A copy that overtakes its source repeats itself. */
    size_t source = self->match.place + draft->count;
    double length = (double)(self->match.length + draft->count);
    sk_draft_add(draft,
                 source < known.count ? known.tokens[source] : draft->tokens[source - known.count],
                 length / (length + even_length));
    return SAKER_OK;
}

sk_drafter *sk_lookup_drafter(size_t length) {
    static const sk_drafter_ops ops = {.destroy = destroy, .guess = guess};
    lookup *self = malloc(sizeof *self);
    if (self)
        *self = (lookup){.drafter = {&ops}, .index.length = length};
    return (sk_drafter *)self;
}
