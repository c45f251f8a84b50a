/* Whose turn it is at a model. A mutex alone would not do: a thread that steps in a loop takes it
 * again before any that waits has woken, and so starves them.
 *
 * A scheduler is the host, and holds its turn for all that it does round one step. Any other
 * thread is a guest. Guests go in order of arrival, and the host goes between any two of them. */
#ifndef SK_ENGINE_TURNS_H
#define SK_ENGINE_TURNS_H

#include <pthread.h>
#include <stdatomic.h>

#include "saker/common.h"

typedef enum sk_party { SK_HOST, SK_GUEST } sk_party;

typedef struct sk_line {
    uint64_t issued, served; /* tickets */
} sk_line;

typedef struct sk_turns {
    pthread_mutex_t mutex;
    pthread_cond_t moved;
    sk_line guests; /* of whom only the first stands in `all` */
    sk_line all;
    pthread_t holder;
    sk_party party;
    size_t depth; /* a holder may take its turn again; 0: nobody holds it */

    atomic_bool streaming; /* someone waits for each of the host's steps */
} sk_turns;

void sk_turns_init(sk_turns *turns);
void sk_turns_destroy(sk_turns *turns);

void sk_turn_begin(sk_turns *turns, sk_party party);
void sk_turn_end(sk_turns *turns);

/* How many rows a guest should put in its next step: `wanted`, or few while the host streams. */
size_t sk_turn_rows(const sk_turns *turns, size_t wanted);

#endif
