/* The coarse operations that models are written in. They work on registers, which hold one vector
 * for each row of the step and whose values model code never sees. A back end may run each
 * operation at once or record it: the rows' outputs are due when `read_logits` returns.
 *
 * A back end runs one step at a time. */
#ifndef SK_BACKEND_BACKEND_H
#define SK_BACKEND_BACKEND_H

#include "backend/batch.h"
#include "base/error.h"
#include "kernel/matrix.h"

typedef enum sk_register {
    SK_RESIDUAL,
    SK_QUERIES,
    SK_KEYS,
    SK_VALUES,
    SK_SHARED, /* keys and values that the layers after their own read too */
    SK_INNER,  /* what a block feeds to its output projection */
    /* The inputs of a recurrence: see recurrence.h. */
    SK_CHANNELS,
    SK_GATES,
    SK_STRENGTHS,
    SK_DECAYS,
    /* The inputs of a mixture: see mixture.h. */
    SK_AFFINITIES,
    SK_COMMON,
    SK_COMMON_GATE,
    /* Of latent attention: see latent.h. */
    SK_HEAD_QUERIES,
    SK_INDEX_QUERIES,
    SK_INDEX_KEYS,
    SK_INDEX_WEIGHTS,
    SK_REGISTER_COUNT
} sk_register;

/* RMS normalization. */
typedef struct sk_norm {
    const float *gains; /* [size, zero-padded to SK_MAX_GROUP]; NULL for no normalization */
    float epsilon;
} sk_norm;

typedef struct sk_linear {
    const sk_matrix *matrix;
    const float *bias; /* [matrix rows], or NULL */
} sk_linear;

enum { SK_MAX_PARTS = 4 };

typedef enum sk_combination {
    SK_SEPARATE,     /* each part goes to its own output */
    SK_ADDED,        /* the one part is added to its output */
    SK_SWIGLU,       /* silu(the first part) x the second goes to the first output */
    SK_GEGLU,        /* the same with GELU, as tanh approximates it */
    SK_RELU,         /* max(the one part, 0) goes to its output */
    SK_SQUARED_RELU, /* max(the one part, 0) squared goes to its output */
} sk_combination;

/* Linear layers that share a normalized input. */
typedef struct sk_projection {
    sk_register input;
    sk_norm norm;
    size_t part_count;
    sk_linear parts[SK_MAX_PARTS];
    sk_register outputs[SK_MAX_PARTS];
    sk_combination combination;
    sk_norm added_norm; /* of a part that is added, before it is */
    float cap;          /* unless it is 0, a part's value x becomes cap x tanh(x / cap) */
    /* 0 if its weights last as long as the back end. Else it tells them from any others that may
     * come to lie at their addresses. */
    uint64_t guest;
} sk_projection;

/* Rotary position embedding, which pairs element i of a head with element i + pairs. Elements
 * after the pairs stay as they are. */
typedef struct sk_rope {
    const double *frequencies; /* [pairs], radians a position */
    size_t pairs;
    double amplitude;
    bool adjacent_pairs; /* pairs 2i with 2i + 1 instead */
} sk_rope;

enum { SK_MAX_HEAD_SIZE = 1024, SK_PAGE_TOKENS = 64, SK_NO_PAGE = -1 };

/* Pages of keys and values, addressed by slot. A page holds its positions for all layers. */
typedef struct sk_kv_pool sk_kv_pool;

typedef struct sk_kv_shape {
    size_t layers, heads, head_size;
    int32_t reach; /* see sk_reach_start */
    bool entries;  /* a position holds one vector of the head's size, and not a key and a value */
} sk_kv_shape;

/* A timeline's state in a pool. Page i holds the positions from i x SK_PAGE_TOKENS. */
typedef struct sk_page_table {
    int32_t *slots; /* [count]; SK_NO_PAGE where released */
    size_t count, capacity;
} sk_page_table;

/* Softmax attention from SK_QUERIES over a pool, to SK_INNER. */
typedef struct sk_attention {
    size_t heads;
    sk_kv_pool *pool;
    size_t pool_layer;
    size_t state;                 /* which of a timeline's states is its page table */
    sk_register keys, values;     /* of the step's rows; in one register, the keys come first */
    sk_norm query_norm, key_norm; /* of each head */
    const sk_rope *rope;
    float scale;
    bool gated; /* each query head is followed by gates, whose sigmoids multiply its result */
    const struct sk_attention *also; /* the same heads over another pool, in one softmax; or NULL */
} sk_attention;

enum { SK_MAX_NGRAM = 8 };

/* Picks a row of a table by the classes c[0], c[1], ... of a token and of those before it:
 * first_row + (the XOR of c[k] x multipliers[k]) mod rows. */
typedef struct sk_ngram_hash {
    uint32_t multipliers[SK_MAX_NGRAM]; /* zero past the n-gram's length */
    size_t first_row, rows;
} sk_ngram_hash;

typedef struct sk_ngram_table {
    const sk_matrix *matrix;     /* floats */
    const uint32_t *classes;     /* [vocabulary]; token 0 stands before a sequence's start */
    const sk_ngram_hash *hashes; /* [hash_count] */
    size_t hash_count;
} sk_ngram_table;

typedef struct sk_backend sk_backend;

typedef struct sk_backend_ops {
    void (*destroy)(sk_backend *backend);

    saker_status (*pool_create)(sk_backend *backend, sk_kv_shape shape, sk_kv_pool **pool,
                                saker_error *error);
    void (*pool_destroy)(sk_kv_pool *pool);
    size_t (*page_bytes)(const sk_kv_pool *pool);
    /* Slots are the caller's to choose, and small. `source` is a slot to copy, or SK_NO_PAGE. */
    saker_status (*page_create)(sk_kv_pool *pool, int32_t slot, int32_t source, saker_error *error);
    void (*page_destroy)(sk_kv_pool *pool, int32_t slot);
    /* A page as [page_bytes] that any pool of the same format can take back. */
    uint64_t (*page_format)(const sk_kv_pool *pool);
    void (*page_export)(const sk_kv_pool *pool, int32_t slot, void *bytes);
    void (*page_import)(sk_kv_pool *pool, int32_t slot, const void *bytes);

    /* Starts a step, with the rows' embeddings in SK_RESIDUAL. The batch outlives the step. */
    saker_status (*embed)(sk_backend *backend, const sk_batch *batch, const sk_matrix *table,
                          float scale, saker_error *error);
    /* Between two layers, a step may go on with other rows. `suspend` gives SK_RESIDUAL to the
     * `carried` of `batch`, a copy of the present rows; `resume` takes it from that of new ones,
     * maybe none, which must last until the next `suspend` or the step's end. */
    void (*suspend)(sk_backend *backend, const sk_batch *batch);
    saker_status (*resume)(sk_backend *backend, const sk_batch *batch, saker_error *error);
    /* Puts SK_RESIDUAL and then each row's input state, each with its norm, into SK_INNER. */
    saker_status (*join)(sk_backend *backend, const sk_norm norms[2], saker_error *error);
    saker_status (*project)(sk_backend *backend, const sk_projection *projection,
                            saker_error *error);
    /* Rotates the keys, and puts those and the values of the rows that stay into their pages. */
    saker_status (*remember)(sk_backend *backend, const sk_attention *attention,
                             saker_error *error);
    saker_status (*attend)(sk_backend *backend, const sk_attention *attention, saker_error *error);
    /* Puts the table's rows that the hashes pick, one after another, into SK_INNER. */
    saker_status (*look_up)(sk_backend *backend, const sk_ngram_table *table, saker_error *error);
    /* Adds SK_VALUES to SK_RESIDUAL, times the sigmoid of the signed square root of
     * norm(SK_RESIDUAL) . norm(SK_KEYS) / sqrt(width). */
    saker_status (*recall)(sk_backend *backend, const sk_norm *norm, saker_error *error);
    /* Drops, from SK_RESIDUAL and SK_QUERIES, the rows that want nothing from `layer` on. */
    void (*narrow)(sk_backend *backend, int32_t layer);
    /* Gives SK_RESIDUAL to the rows that asked for it after `layer`. */
    void (*read_hidden)(sk_backend *backend, int32_t layer);
    /* Ends the step. Only the logits and final states that rows asked for are computed. */
    saker_status (*read_logits)(sk_backend *backend, const sk_projection *head, saker_error *error);

    const struct sk_latent_ops *latent;
    const struct sk_recurrence_ops *recurrence;
    const struct sk_mixture_ops *mixture;
} sk_backend_ops;

struct sk_backend {
    const sk_backend_ops *ops;
    const char *name, *isa;
    int threads;
};

#endif
