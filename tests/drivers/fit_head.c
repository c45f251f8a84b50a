/* Fits one head to the numbers on standard input.
 *
 *   fit_head COUNT SIZE CHOICES PENALTY BIAS_PENALTY THREADS
 *
 * It reads f32 features [count][size] and i32 labels [count], of which -1 leaves a row out. For
 * ridge and then for the discriminant it writes, as f64: coefficients and held-out scores, both
 * [labelled][choices], intercepts [choices], and the scaling [choices + 1] of those scores. */
#include <stdio.h>
#include <stdlib.h>

#include "backend/cpu/cpu.h"
#include "engine/fit/dual.h"
#include "engine/fit/scaling.h"

typedef struct job {
    sk_features features;
    size_t choices;
    double penalty, bias_penalty;
    sk_compute compute;
    sk_arena arena;
} job;

static saker_status write_head(job *self, const sk_dual_head *head, size_t count,
                               saker_error *error) {
    double loss, *scaling = sk_arena_alloc(&self->arena, head->choices + 1, sizeof *scaling);
    if (!scaling)
        return sk_fail_memory(error);
    sk_scored data = {head->held_out, head->labels, count, head->choices};
    SK_TRY(sk_scaling_fit(&data, self->bias_penalty, scaling, &loss, error));
    fwrite(head->coefficients, sizeof(double), count * head->choices, stdout);
    fwrite(head->held_out, sizeof(double), count * head->choices, stdout);
    fwrite(head->intercepts, sizeof(double), head->choices, stdout);
    fwrite(scaling, sizeof(double), head->choices + 1, stdout);
    return SAKER_OK;
}

static saker_status run(job *self, saker_error *error) {
    size_t all = self->features.count, size = self->features.size, count = 0;
    self->features.values = sk_arena_alloc(&self->arena, all * size, sizeof(float));
    int32_t *labels = sk_arena_alloc(&self->arena, all, sizeof *labels);
    size_t *rows = sk_arena_alloc(&self->arena, all, sizeof *rows);
    if (!self->features.values || !labels || !rows)
        return sk_fail_memory(error);
    if (fread(self->features.values, size * sizeof(float), all, stdin) != all ||
        fread(labels, sizeof *labels, all, stdin) != all)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the input is too short");
    for (size_t row = 0; row < all; row++)
        if (labels[row] >= 0) {
            rows[count] = row;
            labels[count++] = labels[row];
        }

    sk_square gram;
    sk_dual dual;
    sk_dual_head head = {.labels = labels, .choices = self->choices};
    SK_TRY(sk_gram(&self->compute, self->features, &self->arena, &gram, error));
    SK_TRY(sk_dual_factor(&self->compute, gram, rows, count, self->penalty, &self->arena, &dual,
                          error));
    SK_TRY(sk_dual_ridge(&dual, &self->arena, &head, error));
    SK_TRY(write_head(self, &head, count, error));
    SK_TRY(sk_dual_discriminate(&dual, &self->arena, &head, error));
    return write_head(self, &head, count, error);
}

int main(int count, char **arguments) {
    if (count != 7)
        return 2;
    job self = {
        .features = {NULL, strtoul(arguments[1], NULL, 10), strtoul(arguments[2], NULL, 10)},
        .choices = strtoul(arguments[3], NULL, 10),
        .penalty = strtod(arguments[4], NULL),
        .bias_penalty = strtod(arguments[5], NULL)};
    saker_error error;
    saker_status status = sk_select_kernels(sk_isas, NULL, &self.compute.kernels, &error);
    if (status == SAKER_OK)
        status = sk_pool_create((int)strtol(arguments[6], NULL, 10), &self.compute.pool, &error);
    if (status == SAKER_OK)
        status = run(&self, &error);
    sk_pool_free(self.compute.pool);
    sk_arena_free(&self.arena);
    if (status != SAKER_OK)
        fprintf(stderr, "%s\n", error.message);
    return status != SAKER_OK;
}
