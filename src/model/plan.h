/* Layer plans. A row with a predictor either skips its span, or runs every layer and is measured
 * against it. Where a span starts or ends, the step goes on with another subset of its rows; all
 * other layers are shared. */
#ifndef SK_MODEL_PLAN_H
#define SK_MODEL_PLAN_H

#include "backend/backend.h"

/* Memory for the plans of one step at a time. Starts as {0}, and only grows. */
typedef struct sk_plans {
    const sk_batch *all;
    bool any; /* of the rows has a plan */
    size_t width;
    sk_batch running; /* the rows of the layer in hand; maybe none */

    sk_batch_row *rows; /* a subset's */
    int32_t *places;    /* where each of all the rows went in that */
    float *states;      /* [all rows][width], while they wait */
    size_t row_capacity, place_capacity, state_capacity;
} sk_plans;

void sk_plans_free(sk_plans *plans);

/* All rows of one sequence must have the same plan. */
saker_status sk_plans_start(sk_plans *plans, const sk_batch *batch, size_t width,
                            saker_error *error);

/* Runs the predictors whose span starts at `layer`, and sets `running` and the back end's batch. */
saker_status sk_plans_enter_layer(sk_plans *plans, sk_backend *backend, int32_t layer,
                                  saker_error *error);

#endif
