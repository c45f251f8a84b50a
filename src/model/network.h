/* A network: a checkpoint's tensors, bound to the blocks that its family lists. */
#ifndef SK_MODEL_NETWORK_H
#define SK_MODEL_NETWORK_H

#include "backend/mixture.h"
#include "base/arena.h"
#include "format/foreign.h"
#include "model/plan.h"
#include "state/store.h"

/* What a matrix does, which is how a quantization recipe tells matrices apart. */
typedef enum sk_role {
    SK_ROLE_EMBEDDING,
    SK_ROLE_HEAD, /* also an embedding that is tied to the head */
    SK_ROLE_QUERY,
    SK_ROLE_KEY,
    SK_ROLE_VALUE,
    SK_ROLE_ATTENTION_OUTPUT,
    SK_ROLE_CHANNELS,    /* a recurrence's queries, keys and values */
    SK_ROLE_OUTPUT_GATE, /* of a recurrence */
    SK_ROLE_RATE,        /* how fast a recurrence's heads learn or forget */
    SK_ROLE_EXPANSION,   /* from latents to keys and values; it stays floats */
    SK_ROLE_INDEX,       /* of an indexer, which picks the positions to attend to */
    SK_ROLE_GATE,
    SK_ROLE_UP,
    SK_ROLE_DOWN,
    SK_ROLE_ROUTER, /* chooses experts, or weighs a shared one */
    SK_ROLE_EXPERT, /* any matrix of a routed expert */
    SK_ROLE_TABLE,  /* see sk_tensor_is_table */
    SK_ROLE_VECTOR, /* no matrix: gains, a bias or a list */
} sk_role;

/* A tensor that the network uses. */
typedef struct sk_weight {
    sk_matrix matrix; /* first, so that a block's matrix leads to its weight */
    const sk_tensor *tensor;
    sk_foreign_matrix foreign; /* a network with any of these must be repacked to run */
    sk_role role;
    int32_t layer; /* -1 outside the layers */
    struct sk_weight *next;
} sk_weight;

/* One step's way through the network. */
typedef struct sk_pass {
    sk_backend *backend;
    int32_t layer;
    bool last_layer; /* once this layer's state is written, rows that want nothing can go */
    saker_error *error;
} sk_pass;

/* Reads SK_RESIDUAL and adds to it. Each kind of block starts its own struct with this. */
typedef struct sk_block {
    saker_status (*run)(const struct sk_block *block, const sk_pass *pass);
    int32_t layer;
    struct sk_block *next;
} sk_block;

typedef struct sk_shape {
    int32_t layers, width, mlp_width, heads, kv_heads, head_size, vocabulary, trained_length;
} sk_shape;

/* Starts as {0}. Borrows its checkpoint and back end. */
typedef struct sk_network {
    const char *family;
    sk_shape shape;
    sk_backend *backend;
    const sk_matrix *embedding;
    float embedding_scale;
    sk_block *blocks; /* in the order that they run */
    sk_projection head;
    sk_weight *weights;   /* in the order that they were bound */
    sk_mixture *mixtures; /* the last layer's first */
    sk_store *stores[SK_MAX_STATES];
    size_t store_count;
    size_t ledger;       /* which of the stores is that of state/ledger.h; an MTP head has none */
    int32_t layer_group; /* layers share more than SK_RESIDUAL in groups of so many; or 0 */
    const bool *has_indexer; /* [layers], or NULL; a layer without one needs those before it */
    struct sk_network *mtp;  /* the head for multi-token prediction, in the arena; or NULL */
    sk_arena arena;
} sk_network;

/* Checks the config and every tensor's shape. Free the network even if this fails. */
saker_status sk_network_bind(sk_network *network, const sk_checkpoint *checkpoint,
                             sk_backend *backend, saker_error *error);
void sk_network_free(sk_network *network);

/* The forward pass. The rows' states must have been extended. */
saker_status sk_network_run(const sk_network *network, const sk_batch *batch, sk_plans *plans,
                            const saker_step_options *options, saker_error *error);

#endif
