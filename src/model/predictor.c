#include "model/predictor.h"

#include <stdlib.h>

#include "base/hash.h"

saker_status sk_check_span(const sk_network *network, sk_span span, saker_error *error) {
    int32_t layers = network->shape.layers, group = SK_MAX(network->layer_group, 1);
    if (span.exit_layer < 0 || span.skip_to >= layers || span.skip_to <= span.exit_layer ||
        sk_span_layers(span) == 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "exit_layer %d and skip_to %d must be among the model's layers, 0 to %d, "
                       "in that order and with one or more between them",
                       span.exit_layer, span.skip_to, layers - 1);
    if ((span.exit_layer + 1) % group || span.skip_to % group)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "this model's layers share keys in groups of %d, so exit_layer + 1 (%d) and "
                       "skip_to (%d) must be multiples of that",
                       group, span.exit_layer + 1, span.skip_to);
    const bool *has_indexer = network->has_indexer;
    if (has_indexer && !(has_indexer[span.exit_layer + 1] && has_indexer[span.skip_to]))
        return sk_fail(
            error, SAKER_ERROR_ARGUMENT,
            "this model's layers share indexers, so exit_layer + 1 (%d) and skip_to (%d) "
            "must be \"full\" in its indexer_types",
            span.exit_layer + 1, span.skip_to);
    return SAKER_OK;
}

saker_status sk_predictor_create(const sk_network *network, sk_span span,
                                 saker_predictor **predictor, saker_error *error) {
    *predictor = NULL;
    SK_TRY(sk_check_span(network, span, error));
    saker_predictor *made = malloc(sizeof *made);
    if (!made)
        return sk_fail_memory(error);
    *made = (saker_predictor){span, network->shape.width, network->shape.layers,
                              .layer_group = network->layer_group};
    *predictor = made;
    return SAKER_OK;
}

void saker_predictor_free(saker_predictor *predictor) {
    if (predictor)
        sk_arena_free(&predictor->arena);
    free(predictor);
}

void *sk_predictor_shape(saker_predictor *predictor, sk_matrix *matrix, size_t rows, size_t columns,
                         sk_type type) {
    void *data = sk_arena_alloc(&predictor->arena, rows * columns, sk_type_size(type));
    if (data)
        *matrix = (sk_matrix){rows, columns, type, .data = data};
    return data;
}

static size_t weight_bytes(const saker_predictor *predictor) {
    return sk_matrix_bytes(&predictor->direct) + sk_matrix_bytes(&predictor->first) +
           sk_matrix_bytes(&predictor->second);
}

/* Decoding is bound by the bytes of the weights. A row reads little of a table or an embedding. */
static double step_share(const saker_predictor *predictor, const sk_network *network) {
    size_t all = 0, skipped = 0;
    for (const sk_weight *weight = network->weights; weight; weight = weight->next) {
        if (weight->role == SK_ROLE_EMBEDDING || weight->role == SK_ROLE_TABLE ||
            weight->layer >= network->shape.layers)
            continue;
        all += sk_matrix_bytes(&weight->matrix);
        if (weight->layer > predictor->span.exit_layer && weight->layer < predictor->span.skip_to)
            skipped += sk_matrix_bytes(&weight->matrix);
    }
    return (double)(all - skipped + weight_bytes(predictor)) / (double)all;
}

static uint64_t add_to_hash(uint64_t hash, const void *data, size_t size) {
    return data ? sk_checksum(hash, data, size) : sk_mix(hash);
}

void sk_predictor_seal(saker_predictor *predictor, const sk_network *network) {
    uint64_t hash = sk_hash(0, &predictor->span, sizeof predictor->span);
    const sk_matrix *matrices[] = {&predictor->direct, &predictor->first, &predictor->second};
    for (size_t i = 0; i < SK_COUNT(matrices); i++)
        hash =
            add_to_hash(hash ^ matrices[i]->type, matrices[i]->data, sk_matrix_bytes(matrices[i]));
    hash = add_to_hash(hash, predictor->first_bias, predictor->first.rows * sizeof(float));
    predictor->identity =
        add_to_hash(hash, predictor->bias, (size_t)predictor->width * sizeof(float)) | 1;
    predictor->step_share = step_share(predictor, network);
}

void saker_predictor_describe(const saker_predictor *predictor, saker_predictor_info *info) {
    saker_predictor_info ours = {.exit_layer = predictor->span.exit_layer,
                                 .skip_to = predictor->span.skip_to,
                                 .weight_bytes = weight_bytes(predictor),
                                 .step_share = predictor->step_share};
    sk_info_write(info, &ours, sizeof ours);
}

saker_status sk_predictor_check(const saker_predictor *predictor, const sk_network *network,
                                saker_error *error) {
    if (predictor->width != network->shape.width || predictor->layers != network->shape.layers ||
        predictor->layer_group != network->layer_group)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "the predictor was loaded for another model, with %d layers of width %d",
                       predictor->layers, predictor->width);
    return sk_check_span(network, predictor->span, error);
}

static saker_status apply(const saker_predictor *predictor, sk_backend *backend, sk_linear linear,
                          sk_register input, sk_register output, sk_combination combination,
                          saker_error *error) {
    if (!linear.matrix->rows)
        return SAKER_OK;
    sk_projection projection = {.input = input,
                                .part_count = 1,
                                .parts = {linear},
                                .outputs = {output},
                                .combination = combination,
                                .guest = predictor->identity ^ (uintptr_t)predictor};
    return backend->ops->project(backend, &projection, error);
}

saker_status sk_predictor_run(const saker_predictor *predictor, sk_backend *backend,
                              saker_error *error) {
    sk_linear first = {.matrix = &predictor->first, .bias = predictor->first_bias};
    sk_linear direct = {.matrix = &predictor->direct, .bias = predictor->bias};
    bool has_direct = predictor->direct.rows > 0;
    sk_linear second = {.matrix = &predictor->second, .bias = has_direct ? NULL : predictor->bias};
    SK_TRY(apply(predictor, backend, first, SK_RESIDUAL, SK_INNER, SK_RELU, error));
    SK_TRY(apply(predictor, backend, direct, SK_RESIDUAL, SK_RESIDUAL, SK_SEPARATE, error));
    return apply(predictor, backend, second, SK_INNER, SK_RESIDUAL,
                 has_direct ? SK_ADDED : SK_SEPARATE, error);
}
