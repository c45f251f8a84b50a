/* Multi-head latent attention, and the indexer that makes it sparse.
 *
 * A position leaves one entry in a pool: a latent, and a rotary key that all heads share. A head's
 * key is a matrix times the latent, followed by the rotary key; its value is another matrix times
 * the latent. An indexer leaves a small key of its own in a second pool. */
#ifndef SK_BACKEND_LATENT_H
#define SK_BACKEND_LATENT_H

#include "backend/backend.h"

/* One layer of a pool whose shape has `entries`. */
typedef struct sk_entry_layer {
    sk_kv_pool *pool;
    size_t layer;
    size_t state; /* which of a timeline's states is its page table */
} sk_entry_layer;

/* Each head's matrix from the latent, as some rows of one matrix of floats. */
typedef struct sk_expansion {
    const sk_matrix *matrix;
    size_t first_row, head_rows; /* where head 0's start, and from one head's to the next's */
    size_t size;                 /* of a head's result */
    bool transposed;             /* a head's rows are [latent][size], and not [size][latent] */
} sk_expansion;

/* From the latents and rotary keys in SK_KEYS, and the heads in `queries`, to SK_INNER. A query is
 * [keys.size] and then its rotary part. */
typedef struct sk_latent_attention {
    sk_entry_layer entries;
    size_t heads, latent_size;
    sk_register queries;
    sk_norm latent_norm;
    sk_expansion keys, values;
    const sk_rope *rope;
    float scale;
    bool sparse; /* a row sees only the positions that the latest `choose` gave it */
} sk_latent_attention;

/* Scores a position by the sum over the heads of SK_INDEX_WEIGHTS x max(SK_INDEX_QUERIES . key, 0).
 * Its key is SK_INDEX_KEYS through a layer norm. Keys and queries start with their rotary part. */
typedef struct sk_indexer {
    sk_entry_layer keys;
    size_t heads;
    sk_norm key_norm; /* applied once the mean is taken off */
    const float *key_bias;
    const sk_rope *rope;
    int32_t budget; /* how many positions a row keeps: the best, and of equals the earliest */
} sk_indexer;

typedef struct sk_latent_ops {
    /* Makes every row's entry, and its index key unless `indexer` is NULL. Those of the rows that
     * stay go into their pages. */
    saker_status (*remember)(sk_backend *backend, const sk_latent_attention *attention,
                             const sk_indexer *indexer, saker_error *error);
    saker_status (*choose)(sk_backend *backend, const sk_indexer *indexer, saker_error *error);
    saker_status (*attend)(sk_backend *backend, const sk_latent_attention *attention,
                           saker_error *error);
} sk_latent_ops;

#endif
