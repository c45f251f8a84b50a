/* Graphs that are kept. A step that records the same operations as an earlier one runs that one's
 * graph again, at the same addresses, which is what lets CUDA capture it. */
#ifndef SK_BACKEND_GGML_REPLAY_H
#define SK_BACKEND_GGML_REPLAY_H

#include "backend/ggml/device.h"

/* Decoding a recurrence goes through as many shapes as a stretch has tokens. */
enum { SK_KEPT_GRAPHS = 16 };

typedef struct sk_kept_graph {
    char *tensors; /* [size]: a copy of the recording, and after it ggml's list of its nodes */
    size_t size;   /* 0 if there is no graph */
    struct ggml_cgraph *graph;
    ggml_gallocr_t allocator; /* it outlasts the graph, so that the next one has its memory */
    uint64_t last_use;
} sk_kept_graph;

/* Starts as {0}. */
typedef struct sk_replayer {
    sk_kept_graph graphs[SK_KEPT_GRAPHS];
    uint64_t uses;
} sk_replayer;

/* Finds or makes the graph that computes a context's tensors in the order in which they were made.
 * Large ones need much memory and seldom come again, so they all take turns in one place. */
saker_status sk_keep_graph(sk_replayer *replayer, const sk_device *device, ggml_context *recording,
                           bool is_large, const sk_kept_graph **found, bool *replayed,
                           saker_error *error);

/* The graph's own copy of a recorded tensor. Any other tensor stands for itself. */
ggml_tensor *sk_kept_tensor(const sk_kept_graph *kept, const ggml_context *recording,
                            ggml_tensor *tensor);

/* Frees all graphs, as is needed before any tensor that they may name is freed or moved. */
void sk_forget_graphs(sk_replayer *replayer);

#endif
