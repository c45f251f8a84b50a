/* The back end's operations for a mixture of experts. A block projects the router's logits to
 * SK_AFFINITIES and calls `route`; then it projects any shared expert to SK_COMMON, while the
 * chosen experts are on their way; then it calls `mix`. */
#ifndef SK_BACKEND_MIXTURE_H
#define SK_BACKEND_MIXTURE_H

#include "backend/backend.h"

enum { SK_MAX_EXPERTS = 4096, SK_MAX_CHOSEN = 64, SK_DEFAULT_WAVE = 64 };

typedef enum sk_scoring { SK_SOFTMAX, SK_SIGMOID } sk_scoring;

/* A row takes the experts whose scores, with their biases, are highest. Their weights are the
 * scores alone. Of equals, the lower id comes first. */
typedef struct sk_routing {
    sk_scoring scoring;
    int32_t experts, chosen;
    /* With sigmoids, only the best groups of consecutive experts count, each judged by the sum of
     * its best two. */
    int32_t groups, chosen_groups;
    const float *biases; /* [experts], with sigmoids */
    bool normalized;     /* the weights are divided by their sum, */
    float scale;         /* and then multiplied by this */
} sk_routing;

enum { SK_EXPERT_GATE, SK_EXPERT_UP, SK_EXPERT_DOWN, SK_EXPERT_MATRICES };

/* down(silu(gate(x)) x up(x)). */
typedef struct sk_expert {
    const sk_matrix *matrices[SK_EXPERT_MATRICES];
} sk_expert;

typedef struct sk_expert_cache sk_expert_cache;

typedef struct sk_mixture {
    sk_norm norm; /* of SK_RESIDUAL, for the experts' input */
    sk_routing routing;
    const sk_expert *experts; /* [routing.experts] */
    bool has_shared;
    bool gated_shared; /* SK_COMMON is multiplied by the sigmoid of SK_COMMON_GATE, of width 1 */
    size_t wave_size;  /* the most experts that run together */
    /* Set if the experts stream. Their matrices then only describe them, and are never read. */
    sk_expert_cache *cache;
    size_t first_cached; /* the number of expert 0 there */
    struct sk_mixture *next;
} sk_mixture;

typedef struct sk_mixture_ops {
    saker_status (*route)(sk_backend *backend, const sk_mixture *mixture, saker_error *error);
    /* Runs each chosen expert once, over all of its rows. A row's weighted outputs are rounded, and
     * summed from its best expert on; then SK_COMMON is added, and the whole to SK_RESIDUAL. */
    saker_status (*mix)(sk_backend *backend, const sk_mixture *mixture, saker_error *error);
} sk_mixture_ops;

#endif
