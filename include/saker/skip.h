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

#endif
