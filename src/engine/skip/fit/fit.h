/* What the files that train a skip predictor share. fit.c tells the order. */
#ifndef SK_ENGINE_SKIP_FIT_FIT_H
#define SK_ENGINE_SKIP_FIT_FIT_H

#include "engine/model.h"
#include "model/predictor.h"
#include "quant/algebra.h"

enum { SK_SKIP_WINDOW = 256 }; /* the most tokens of one */

/* Pieces of the text, each of which runs as a sequence of its own. */
typedef struct sk_windows {
    saker_token *tokens; /* [count][length] */
    size_t count, length;
} sk_windows;

static inline sk_windows sk_some_windows(sk_windows all, size_t first, size_t most) {
    return (sk_windows){all.tokens + first * all.length, SK_MIN(most, all.count - first),
                        all.length};
}

typedef struct sk_skip_fit {
    saker_model *model;
    sk_compute compute;
    saker_skip_fit_options options;
    size_t width, stride; /* of a state; that rounded up to SK_MAX_GROUP */
    saker_error *error;
    sk_arena arena; /* the windows and the goals */

    sk_windows training; /* in random order; its first `validating` only guide choices */
    size_t validating;
    sk_windows held_out;
} sk_skip_fit;

/* One of the predictors that are asked for. */
typedef struct sk_skip_goal {
    saker_skip_span wanted;
    sk_span span;
    saker_predictor *predictor;
    saker_skip_fit_report report;
} sk_skip_goal;

/* fit.c. Reports progress, unless `stage` is NULL, and fails if the caller cancels. */
saker_status sk_skip_progress(const sk_skip_fit *fit, const char *stage, size_t done, size_t total);

/* windows.c */
saker_status sk_cut_windows(sk_skip_fit *fit, sk_bytes text);

/* passes.c: running the model */

/* Where a layer's states go: [tokens of the windows][stride]. */
typedef struct sk_tap {
    int32_t layer;
    float *states;
} sk_tap;

saker_status sk_gather_states(const sk_skip_fit *fit, const char *stage, sk_windows windows,
                              const sk_tap *taps, size_t tap_count);

/* The whole model on one window. Starts as {0}. */
typedef struct sk_reference {
    saker_sequence *prompt;
    const saker_token *reply; /* [rows] */
    size_t rows;
    float *logits; /* [rows][vocabulary] */
} sk_reference;

void sk_reference_free(sk_reference *reference);

/* Runs the first half of a window as the reference's prompt, in place of the one that it has. With
 * a predictor that is measured, into `quality`. */
saker_status sk_run_prompt(const sk_skip_fit *fit, sk_windows window,
                           const saker_predictor *predictor, sk_reference *reference,
                           saker_skip_quality *quality);

/* Runs so many tokens after that through every layer. */
saker_status sk_run_reference(const sk_skip_fit *fit, size_t rows, sk_reference *reference);

/* Runs them again as rows that skip, and sets the KL divergence and the agreement. */
saker_status sk_compare_skipping(const sk_skip_fit *fit, const sk_reference *reference,
                                 const saker_predictor *predictor, saker_skip_quality *quality);

/* dense.c: floats on the model's threads */

typedef struct sk_dense {
    float *values; /* [rows][columns] */
    size_t rows, columns;
} sk_dense;

static inline sk_dense sk_dense_rows(sk_dense matrix, size_t first, size_t rows) {
    return (sk_dense){matrix.values + first * matrix.columns, rows, matrix.columns};
}

/* Zeros. */
saker_status sk_dense_create(const sk_skip_fit *fit, sk_arena *arena, size_t rows, size_t columns,
                             sk_dense *matrix);
void sk_dense_copy(sk_dense to, sk_dense from);
void sk_dense_clear(sk_dense matrix);
void sk_dense_transpose(sk_dense to, sk_dense from);

/* c += factor x a b, or factor x aT b. The columns of c are a multiple of SK_LANES. */
void sk_dense_add_product(const sk_skip_fit *fit, sk_dense c, float factor, sk_dense a, sk_dense b);
void sk_dense_add_cross(const sk_skip_fit *fit, sk_dense c, float factor, sk_dense a, sk_dense b);

/* Runs tasks on the model's threads, in turn with its steps. */
void sk_skip_run_tasks(const sk_skip_fit *fit, size_t count, sk_task_fn *task, void *context);

/* regression.c */

/* What the span adds to a state, as a function of that state:
 *
 *     z = (state - input_means) / input_scales
 *     change = change_means + change_scales x (z linear + relu(z up + up_bias) down + down_bias)
 *
 * Each sample's row of `inputs` and `misses` is multiplied by its `weights`, which makes states of
 * all sizes count alike. Starts as {0}; free the arena. */
typedef struct sk_regression {
    sk_arena arena;
    sk_dense inputs, misses; /* [samples][stride]: z, and what the parts so far leave unexplained */
    float *weights;          /* [samples] */
    size_t validating;       /* the first so many samples are not trained on */
    float *input_means, *input_scales, *change_means, *change_scales; /* [stride] */
    sk_dense linear;                                                  /* [stride][stride] */
    sk_dense up, up_bias, down, down_bias; /* [stride][units] and so on; or all empty */
} sk_regression;

/* Fits the linear part to states before and after a span, which become the inputs and the misses.
 * If `thorough`, the validating samples choose how far it is shrunk towards no change. */
saker_status sk_fit_linear(const sk_skip_fit *fit, sk_dense before, sk_dense after,
                           size_t validating, bool thorough, sk_regression *regression);

/* The sum of the squares. */
double sk_total_miss(const sk_skip_fit *fit, sk_dense misses);

saker_status sk_regression_predictor(const sk_skip_fit *fit, const sk_regression *regression,
                                     sk_span span, saker_predictor **predictor);

/* units.c. Trains the rest by gradient descent, and keeps it if the validating samples gain. */
saker_status sk_fit_units(const sk_skip_fit *fit, sk_regression *regression);

/* span.c. Sets the span of each goal. */
saker_status sk_choose_spans(const sk_skip_fit *fit, sk_skip_goal *goals, size_t count);

#endif
