/* Early exit: a small predictor stands in for a span of layers. docs/early-exit.md says what that
 * gains and what it costs. */
#ifndef SAKER_SKIP_H
#define SAKER_SKIP_H

#include "saker/common.h"
#include "saker/model.h"

#define SAKER_ANY_LAYER (-1)

/* Maps the state after layer `exit_layer` to the input of layer `skip_to`, both counted from 0. It
 * is immutable, borrows nothing, and serves any model of the shape that it was made for. */
typedef struct saker_predictor saker_predictor;

/* Reads a safetensors file. A layer that is SAKER_ANY_LAYER comes from its metadata. */
SAKER_API saker_status saker_predictor_load(const saker_model *model, const char *path,
                                            int32_t exit_layer, int32_t skip_to,
                                            saker_predictor **predictor, saker_error *error);

/* Replaces `path` atomically. */
SAKER_API saker_status saker_predictor_save(const saker_predictor *predictor, const char *path,
                                            saker_error *error);
SAKER_API void saker_predictor_free(saker_predictor *predictor);

typedef struct saker_predictor_info {
    size_t size;
    int32_t exit_layer, skip_to;
    uint64_t weight_bytes; /* in memory */
    double step_share;     /* of the bytes that a full row reads, those that a skipping row does */
} saker_predictor_info;

/* Fills `info`, whose size the caller has set. */
SAKER_API void saker_predictor_describe(const saker_predictor *predictor,
                                        saker_predictor_info *info);

typedef enum saker_skip_mode {
    SAKER_SKIP_VERIFIED = 0, /* rows that skip only draft, so the reply is unchanged */
    SAKER_SKIP_LOSSY = 1,    /* they are the reply, of which the sequence then keeps nothing */
} saker_skip_mode;

/* Early exit for one reply. The prompt runs every layer, and measures how near the predicted states
 * come to the true ones. Layers are skipped only if both measures are above their thresholds. */
typedef struct saker_skip {
    const saker_predictor *predictor; /* NULL: off. Borrowed for as long as a grammar is. */
    saker_skip_mode mode;
    double nci_threshold, fidelity_threshold; /* taken as given; below -1, all prompts pass */
} saker_skip;

typedef struct saker_skip_report {
    bool measured; /* there was a predictor, and the prompt ran to its end */
    bool early;    /* the prompt passed */
    double nci;    /* the cosine of the mean predicted state and the mean true one */
    /* The mean over positions of 2 p.t / (p.p + t.t), for the predicted state p and the true one t:
     * 1 only where the two are equal. */
    double fidelity;
    /* Passes of the reply through a layer that were spared, less those that drafts took. */
    int64_t saved_layers;
} saker_skip_report;

#define SAKER_MIN_SKIP_TEXT_TOKENS 256
#define SAKER_MAX_SKIP_SPANS 16 /* of one fit */

enum { SAKER_MAX_HELD_OUT_WINDOWS = 64, SAKER_MAX_SKIP_TRIALS = 32 };

/* What is left open is chosen by measurement. */
typedef struct saker_skip_span {
    int32_t exit_layer, skip_to; /* each may be SAKER_ANY_LAYER */
    int32_t skipped_layers;      /* 0: the most that do little harm, up to a quarter of all */
} saker_skip_span;

typedef struct saker_skip_fit_options {
    size_t size;
    int32_t max_tokens;       /* of the text, to train on; 0: 32768 */
    int32_t held_out_windows; /* the most; 0: 8 */
    const char *held_out;     /* [held_out_length], to judge by in place of the text's end */
    size_t held_out_length;

    /* Called on the fitting thread. `fraction` runs from 0 to 1 for each stage. */
    void (*on_progress)(void *user, const char *stage, double fraction);
    saker_cancel_fn *cancel;
    void *user;
} saker_skip_fit_options;

/* A window's first half is a prompt, which gives the first two figures. Its second half skips, as
 * a lossy reply does, and is compared with the whole model token by token. */
typedef struct saker_skip_quality {
    double nci, fidelity;
    double kl; /* nats a token */
    double top1_agreement;
} saker_skip_quality;

/* A span that was considered, with a rough predictor and on little text. */
typedef struct saker_skip_trial {
    int32_t exit_layer, skip_to;
    double kl;
} saker_skip_trial;

typedef struct saker_skip_fit_report {
    size_t training_tokens, window_tokens;
    size_t inner_units; /* besides the linear map; 0 if they did not help */

    /* On held-out text: with the predictor, and with the exit layer's state passed on as it is. */
    saker_skip_quality fitted, bare;
    saker_skip_quality fitted_windows[SAKER_MAX_HELD_OUT_WINDOWS]; /* [window_count] */
    saker_skip_quality bare_windows[SAKER_MAX_HELD_OUT_WINDOWS];
    size_t window_count;

    saker_skip_trial trials[SAKER_MAX_SKIP_TRIALS]; /* [trial_count] */
    size_t trial_count;
} saker_skip_fit_report;

/* Trains `predictors`, [count], one for each of `spans`, on the model's states for UTF-8 `text`,
 * which is read once for all of them. After a failure they are all NULL. */
SAKER_API saker_status saker_predictor_fit(saker_model *model, const char *text, size_t length,
                                           const saker_skip_span *spans, size_t count,
                                           const saker_skip_fit_options *options,
                                           saker_predictor **predictors, saker_error *error);

/* What its fit measured, lent for the predictor's lifetime; NULL if it was loaded from a file. */
SAKER_API const saker_skip_fit_report *saker_predictor_report(const saker_predictor *predictor);

#endif
