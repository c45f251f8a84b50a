/* Sequences, and the step that runs them through a model.
 *
 * A row's outputs depend only on the model, the sequence's adapter and window, and the tokens up
 * to that row: on the CPU they have the same bits whatever the batch, the chunk size, the threads
 * or the instruction set (but for "avx512bf16"). Calls on one model are safe from several threads,
 * as long as each sequence is used by one thread at a time. */
#ifndef SAKER_SEQUENCE_H
#define SAKER_SEQUENCE_H

#include "saker/adapter.h"
#include "saker/common.h"
#include "saker/model.h"
#include "saker/skip.h"

/* One timeline of tokens, with the state that the model keeps for it. */
typedef struct saker_sequence saker_sequence;

#define SAKER_MAX_STEP_ROWS 16384
#define SAKER_MAX_SEQUENCE_LENGTH (1 << 30)
#define SAKER_AFTER_FINAL_NORM (-1)

typedef struct saker_sequence_options {
    size_t size;
    int32_t window;      /* a row sees at most this many positions; 0: all of them */
    int32_t sink_tokens; /* how many of those are the sequence's first; less than the window */
    const saker_adapter *adapter; /* borrowed; NULL: the one that the model was loaded with */
} saker_sequence_options;

SAKER_API saker_status saker_sequence_create(saker_model *model,
                                             const saker_sequence_options *options,
                                             saker_sequence **sequence, saker_error *error);
SAKER_API void saker_sequence_free(saker_sequence *sequence);

/* Makes an independent copy. The two share their state until one of them writes to it. */
SAKER_API saker_status saker_sequence_fork(const saker_sequence *sequence, saker_sequence **fork,
                                           saker_error *error);

SAKER_API saker_model *saker_sequence_model(const saker_sequence *sequence);
SAKER_API size_t saker_sequence_length(const saker_sequence *sequence);

/* All tokens so far, also those behind the window; valid until the sequence changes. */
SAKER_API const saker_token *saker_sequence_tokens(const saker_sequence *sequence);

typedef struct saker_step_options {
    size_t size;
    saker_cancel_fn *cancel; /* polled between layers; must not call into this model */
    void *user;
} saker_step_options;

/* Runs tokens through the model, in as many steps as suit it. `logits` is NULL, or receives the
 * last token's [vocabulary]. On failure the sequence keeps the steps that finished. */
SAKER_API saker_status saker_sequence_append(saker_sequence *sequence, const saker_token *tokens,
                                             size_t count, float *logits,
                                             const saker_step_options *options, saker_error *error);

/* Drops all but the first `length` tokens. This is immediate unless the state needed there was
 * released, which is then computed again; on failure the sequence may be shorter than asked. */
SAKER_API saker_status saker_sequence_rewind(saker_sequence *sequence, size_t length,
                                             const saker_step_options *options, saker_error *error);

/* Releases the state that only a rewind to less than `floor` tokens would need. Advancing the
 * floor is what bounds the memory of a sequence with a window. */
SAKER_API void saker_sequence_set_floor(saker_sequence *sequence, size_t floor);

/* Keeps the sequence in `folder`, which is made if need be, in place of all state that was saved
 * there before, by any model. Only what the folder lacks is written. The first call of this or of
 * saker_sequence_load reads all of the model's weights, to know them again. */
SAKER_API saker_status saker_sequence_save(const saker_sequence *sequence, const char *folder,
                                           saker_error *error);

/* Fills an empty sequence with what was saved from one with the same weights, adapter, cache and
 * window. The status is SAKER_ERROR_UNSUPPORTED if the folder holds only other state,
 * SAKER_ERROR_FORMAT if it is damaged, and SAKER_ERROR_IO if there is none. Whatever the status,
 * the sequence can be used, and holds the part that was sound. */
SAKER_API saker_status saker_sequence_load(saker_sequence *sequence, const char *folder,
                                           saker_error *error);

/* One token of a step, and what is wanted back for it. Outputs left NULL are not computed. */
typedef struct saker_row {
    saker_sequence *sequence;
    saker_token token;

    /* A transient row leaves nothing in its sequence, so branches cost no copy of its state. */
    bool transient;
    /* 0: the row follows the end of its sequence, which includes the earlier rows of this step
     * that are not transient. n: this transient row follows the row n places before it. */
    int32_t parent;

    float *logits; /* [vocabulary] */

    const saker_token *candidates; /* [candidate_count] */
    size_t candidate_count;
    float *candidate_logits; /* [candidate_count] */

    int32_t hidden_layer; /* counted from 0, or SAKER_AFTER_FINAL_NORM */
    float *hidden;        /* [width], the state after that layer */

    saker_status status; /* set by the step; the same for all rows of one sequence */

    /* Layers below `hidden_layer` whose states are wanted too. They follow that layer's in
     * `hidden`, which is then [1 + earlier_layer_count][width]. */
    const int32_t *earlier_layers; /* [earlier_layer_count] */
    size_t earlier_layer_count;

    /* The layer plan, which is the same for a sequence's rows in one step. A row that `skips` runs
     * the predictor in place of its span of layers, and writes no state there: unless it is
     * transient, its sequence can no longer be saved and takes only such rows, so use a fork. Any
     * other row with a predictor is measured, as all before it must have been. */
    const saker_predictor *predictor;
    bool skips;
    int32_t *layers_run; /* receives how many the row went through */
} saker_row;

/* Runs rows of any sequences of `model` through it once. `row_size` is sizeof(saker_row).
 * A sequence that fails is left unchanged and the others go on; the call returns, and describes,
 * the first failure. */
SAKER_API saker_status saker_step(saker_model *model, saker_row *rows, size_t count,
                                  size_t row_size, const saker_step_options *options,
                                  saker_error *error);

#endif
