/* Drafting with the model itself, less a span of its layers. A round runs on a fork of the reply's
 * sequence, since its rows leave the state of those layers unwritten. */
#include <stdlib.h>

#include "engine/draft/drafter.h"
#include "engine/model.h"
#include "model/predictor.h"

/* A round starts from the rows that the step is yet to run: as a rule, one. */
enum { MAX_UNREAD_ROWS = 16 };

typedef struct skip_drafter {
    sk_drafter drafter;
    const saker_predictor *predictor;
    int64_t *saved_layers;
    saker_sequence *fork; /* during a round */
    float logits[];       /* [vocabulary] */
} skip_drafter;

static void end_round(sk_drafter *drafter) {
    skip_drafter *self = (skip_drafter *)drafter;
    saker_sequence_free(self->fork);
    self->fork = NULL;
}

static void destroy(sk_drafter *drafter) {
    free(drafter);
}

static saker_status guess_after(skip_drafter *self, const saker_token *tokens, size_t count,
                                sk_draft *draft, saker_error *error) {
    saker_row rows[MAX_UNREAD_ROWS];
    int32_t layers_run = 0;
    for (size_t i = 0; i < count; i++)
        rows[i] = (saker_row){.sequence = self->fork,
                              .token = tokens[i],
                              .predictor = self->predictor,
                              .skips = true};
    rows[count - 1].logits = self->logits;
    rows[count - 1].layers_run = &layers_run;
    saker_model *model = self->fork->model;
    SK_TRY(saker_step(model, rows, count, sizeof *rows, NULL, error));
    *self->saved_layers -= layers_run;
    sk_draft_add_likeliest(draft, self->logits, model->network.shape.vocabulary);
    return SAKER_OK;
}

static saker_status guess(sk_drafter *drafter, sk_draft *draft, saker_error *error) {
    skip_drafter *self = (skip_drafter *)drafter;
    if (draft->count)
        return guess_after(self, &draft->tokens[draft->count - 1], 1, draft, error);
    size_t held = (size_t)draft->sequence->length, unread = draft->known.count - held;
    if (unread == 0 || unread > MAX_UNREAD_ROWS)
        return SAKER_OK;
    SK_TRY(saker_sequence_fork(draft->sequence, &self->fork, error));
    return guess_after(self, draft->known.tokens + held, unread, draft, error);
}

static double cost(const sk_drafter *drafter) {
    return ((const skip_drafter *)drafter)->predictor->step_share;
}

static void credit(sk_drafter *drafter) {
    const skip_drafter *self = (const skip_drafter *)drafter;
    *self->saved_layers += self->predictor->layers;
}

sk_drafter *sk_skip_drafter(const saker_predictor *predictor, int32_t vocabulary,
                            int64_t *saved_layers) {
    static const sk_drafter_ops ops = {
        .destroy = destroy, .guess = guess, .cost = cost, .end_round = end_round, .credit = credit};
    skip_drafter *self = malloc(sizeof *self + (size_t)vocabulary * sizeof(float));
    if (self)
        *self = (skip_drafter){{&ops}, predictor, .saved_layers = saved_layers};
    return (sk_drafter *)self;
}
