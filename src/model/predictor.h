/* What bridges a span of skipped layers: x becomes direct(x) + second(relu(first(x))). */
#ifndef SK_MODEL_PREDICTOR_H
#define SK_MODEL_PREDICTOR_H

#include "model/network.h"
#include "saker/skip.h"

/* The layers strictly between the two are skipped. */
typedef struct sk_span {
    int32_t exit_layer, skip_to;
} sk_span;

static inline int32_t sk_span_layers(sk_span span) {
    return span.skip_to - span.exit_layer - 1;
}

/* A matrix that is left out has no rows. With none at all, x stays as it is. */
struct saker_predictor {
    sk_span span;
    int32_t width, layers, layer_group; /* of the models that it serves */
    sk_matrix direct, first, second;    /* floats */
    float *first_bias;                  /* [first.rows] */
    float *bias;                        /* [width], added to the result */
    uint64_t identity;                  /* a hash of all that, and never 0 */
    double step_share;
    const saker_skip_fit_report *report; /* or NULL */
    sk_arena arena;
};

/* Fails, naming the layers, unless the network can skip that span. `error` may be NULL. */
saker_status sk_check_span(const sk_network *network, sk_span span, saker_error *error);

/* Makes a predictor that has no matrices yet. */
saker_status sk_predictor_create(const sk_network *network, sk_span span,
                                 saker_predictor **predictor, saker_error *error);

/* Gives one of its matrices that shape, and returns the zeroed elements; or NULL. */
void *sk_predictor_shape(saker_predictor *predictor, sk_matrix *matrix, size_t rows, size_t columns,
                         sk_type type);

/* Works out the identity and the share, once the matrices are filled. */
void sk_predictor_seal(saker_predictor *predictor, const sk_network *network);

saker_status sk_predictor_check(const saker_predictor *predictor, const sk_network *network,
                                saker_error *error);

/* Replaces SK_RESIDUAL, and uses SK_INNER. */
saker_status sk_predictor_run(const saker_predictor *predictor, sk_backend *backend,
                              saker_error *error);

#endif
