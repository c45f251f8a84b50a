/* A store keeps one kind of state for all sequences of a model. Sequences fork and rewind through
 * this interface alone, so that works for any mix of kinds. A kind that cannot cut its state at
 * any position, such as a recurrence, says where it can resume, and the sequence replays the rest.
 *
 * Calls on one store are made one at a time. */
#ifndef SK_STATE_STORE_H
#define SK_STATE_STORE_H

#include <stdatomic.h>

#include "backend/recurrence.h"
#include "base/buffer.h"
#include "base/number.h"

/* Every store can go on from this many positions before its end, and before a mark. */
enum { SK_REWIND_REACH = 16 };

typedef struct sk_store sk_store;

typedef struct sk_store_ops {
    void (*destroy)(sk_store *store);

    /* Makes an empty state, or one that shares what `source` holds until either writes. */
    saker_status (*open)(sk_store *store, const void *source, void **state, saker_error *error);
    void (*close)(sk_store *store, void *state);

    /* Makes positions [length, new_length) writable. `cut` to `length` undoes it. */
    saker_status (*extend)(sk_store *store, void *state, int32_t length, int32_t new_length,
                           saker_error *error);
    /* Says that the step which wrote those has succeeded. May be NULL. */
    void (*commit)(sk_store *store, void *state);
    /* The greatest length, up to the given one, from which the state can go on. */
    int32_t (*resume_point)(const void *state, const sk_timeline *timeline, int32_t length);
    void (*cut)(sk_store *store, void *state, int32_t resume_point);
    /* Frees what no row at `floor` or later reads. */
    void (*release)(sk_store *store, void *state, const sk_timeline *timeline, int32_t floor);
    /* A hint to keep a length, which may be yet to come, a resume point for long. May be NULL. */
    void (*mark)(void *state, int32_t length);

    /* The most bytes that `extend` would take. */
    size_t (*growth)(const sk_store *store, const void *state, int32_t length, int32_t new_length);
    /* The bytes of a state that no earlier call with this `census`, which is never 0, counted. */
    size_t (*count_bytes)(sk_store *store, const void *state, uint64_t census);

    /* State is saved a page of SK_PAGE_TOKENS positions at a time. A store may hold nothing for
     * one, such as a page that was released or that has no snapshot. */
    size_t (*saved_size)(const sk_store *store, const void *state, size_t page);
    void (*save)(const sk_store *store, const void *state, size_t page, void *bytes);
    /* Makes `page` the state's last; it must have those before it. Even a failure drops what came
     * after those. Only `resume_point` says how much of the result can be used. */
    saker_status (*load)(sk_store *store, void *state, size_t page, sk_bytes bytes,
                         saker_error *error);
} sk_store_ops;

struct sk_store {
    const sk_store_ops *ops;
    uint64_t format; /* differs between stores that cannot load what the other saved */
    size_t bytes_per_token;
    size_t bytes_per_sequence; /* the most that one holds besides */
    size_t bytes_per_stretch;  /* that short steps may hold, beyond the growth of one long step */
    size_t pages_behind_floor; /* the most that `release` leaves; 0 if it may leave all */
    atomic_size_t bytes;       /* in use; may be read at any time */
};

/* How many pages `length` positions touch. */
static inline size_t sk_page_count(size_t length) {
    return SK_CEIL_DIV(length, SK_PAGE_TOKENS);
}

/* Keys and values in shared, copy-on-write pages. A state is an sk_page_table. The store owns
 * `*pool`. */
saker_status sk_paged_store_create(sk_backend *backend, sk_kv_shape shape, sk_store **store,
                                   sk_kv_pool **pool, saker_error *error);

/* A recurrence's snapshots, and logs of its inputs after them. A state is an sk_history. The store
 * owns `*pool`. */
saker_status sk_recurrent_store_create(sk_backend *backend, sk_recurrence_shape shape,
                                       sk_store **store, sk_piece_pool **pool, saker_error *error);

#endif
