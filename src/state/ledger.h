/* The store that keeps what a sequence has to do with a skip predictor: the running sums that NCI
 * and fidelity are read from, and whether its rows have skipped layers.
 *
 * Each measured position has its own sums, added in order of position, so they do not depend on how
 * the text was chunked. Behind the rewind floor, those at the end of a page or near a mark are
 * kept. Missing sums never hold a rewind back: a caller that needs them asks for their reach. */
#ifndef SK_STATE_LEDGER_H
#define SK_STATE_LEDGER_H

#include "state/store.h"

typedef struct sk_ledger sk_ledger;

/* For states of `width` floats. */
saker_status sk_ledger_store_create(size_t width, sk_store **store, saker_error *error);

/* A predictor is known by its identity, which is never 0. */

/* The greatest length, up to the given one, at which there are sums for the predictor; or 0. */
int32_t sk_ledger_reach(const sk_ledger *state, uint64_t predictor, int32_t length);

/* Gives room for the predicted and the true state of a position, [2][width], where the sums must
 * reach, or at 0 where those of another predictor give way. NULL if memory ran out. A cut undoes
 * it. */
float *sk_ledger_add(sk_store *store, sk_ledger *state, uint64_t predictor, int32_t position);

typedef struct sk_similarity {
    double nci, fidelity;
} sk_similarity;

/* Over the first `length` positions, which must be a reach other than 0. */
sk_similarity sk_ledger_read(const sk_store *store, const sk_ledger *state, int32_t length);

/* The rows from `start` on have skipped the predictor's span. With a predictor of 0, none has. */
typedef struct sk_skipped {
    uint64_t predictor;
    int32_t start;
} sk_skipped;

/* Only a cut to 0 forgets it: a recurrence's snapshot before the start may lack layers too. */
sk_skipped *sk_ledger_skipped(sk_ledger *state);

#endif
