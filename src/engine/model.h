/* What stands behind the public model and sequence. */
#ifndef SK_ENGINE_MODEL_H
#define SK_ENGINE_MODEL_H

#include "backend/cpu/cpu.h"
#include "decode/pacing.h"
#include "engine/turns.h"
#include "model/network.h"
#include "saker/memory.h"

/* Enough rows to pay for unpacking the weights, and few enough to keep the registers small. */
enum { SK_STEP_ROWS = 256 };

typedef struct sk_residency sk_residency;

struct saker_model {
    sk_checkpoint *checkpoint;
    sk_pool *pool;
    sk_backend *backend;
    sk_network network;
    bool exact, on_gpu;
    saker_tokenizer *tokenizer; /* NULL if `tokenizer_error` says why */
    saker_error tokenizer_error;
    saker_adapter *adapter; /* that it was loaded with, or NULL */

    /* A drafter is a model too, owned by the one that it serves, on whose threads it runs. */
    saker_model *drafter, *served; /* each may be NULL */
    bool is_mtp;                   /* an MTP head, which borrows its network and back end too */

    saker_memory_info memory; /* but for the traffic */
    bool has_budget;          /* that it must keep to */
    sk_residency *residency;  /* NULL unless its experts stream */

    bool is_outline;                        /* it has no weights, and these instead: */
    uint64_t source_bytes, converted_bytes; /* see saker_forecast */

    /* Held by a step, and by whatever else touches the stores. */
    sk_turns turns;
    sk_batch_row *rows; /* the step's */
    size_t row_capacity;
    int32_t *row_places; /* where each of the caller's rows went in `rows` */
    size_t place_capacity;
    sk_plans plans;
    uint64_t census; /* the last that counted the bytes of sequences */
    sk_step_costs costs;

    _Atomic uint64_t fingerprint; /* 0 until it is first needed */
};

struct saker_sequence {
    saker_model *model;
    sk_timeline timeline;
    saker_token *tokens; /* [length] */
    size_t capacity;
    int32_t length;

    /* Of the model's drafter, if it has one. It is forked, rewound and counted with this sequence,
     * but only drafting lengthens it, and it is never saved. */
    saker_sequence *draft;

    /* During a step. */
    int32_t planned_length;
    const saker_row *first_row; /* only while the rows are checked */
    saker_status status;
};

/* Makes a model that can step, and has no tokenizer. It borrows the checkpoint and the pool until
 * they are put into its fields. */
saker_status sk_model_bind(const sk_checkpoint *checkpoint, const sk_cpu_options *cpu, bool on_gpu,
                           saker_model **bound, saker_error *error);

/* The most rows of a prompt for one step. */
static inline size_t sk_model_prompt_rows(const saker_model *model) {
    return (size_t)SK_MAX(model->memory.prompt_rows, SK_STEP_ROWS);
}

static inline saker_status sk_refuse_outline(const saker_model *model, saker_error *error) {
    if (model->is_outline)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "this is only a model's outline; load it");
    return SAKER_OK;
}

/* Makes a model of nothing yet, or gives NULL. */
saker_model *sk_model_allocate(void);

/* Cuts every state of the sequence. The caller must hold the model's turn. */
void sk_sequence_cut(saker_sequence *sequence, int32_t length);

/* The functions below take the model's turn themselves. */

/* Rewinds to `length`, or further if the state cannot go on from there. Computes nothing. */
void sk_sequence_shorten(saker_sequence *sequence, size_t length);

/* Where shortening to `length` would leave the sequence. */
size_t sk_sequence_resume_point(const saker_sequence *sequence, size_t length);

/* Says that a later text may part from this one at `length` or just before, which state that cannot
 * be cut anywhere should prepare for. The length may be yet to come; shortening forgets that. */
void sk_sequence_mark(saker_sequence *sequence, size_t length);

/* The bytes that growing to `length` tokens would take. */
size_t sk_sequence_growth(const saker_sequence *sequence, size_t length);

/* What its drafter may take beyond that, since it makes its `guesses` in a step each. */
size_t sk_sequence_guessing_bytes(const saker_sequence *sequence, size_t guesses);

/* The bytes that sequences of one model hold, with what they share counted once. */
size_t sk_sequences_bytes(saker_sequence *const *sequences, size_t count);

/* The most that a sequence holds besides the bytes of its tokens. */
size_t sk_model_bytes_per_sequence(const saker_model *model);

/* The bytes that all of the model's sequences hold. This one waits for no step. */
size_t sk_model_state_bytes(const saker_model *model);

sk_step_costs sk_model_step_costs(saker_model *model);

/* A step of a drafter. `states`, [count], are the rows' input states. */
saker_status sk_drafter_step(saker_model *drafter, saker_row *rows, const float *const *states,
                             size_t count, saker_error *error);

/* A hash of all that decides what state the model computes, but for a sequence's window. The first
 * call reads every weight. */
saker_status sk_model_fingerprint(saker_model *model, uint64_t *fingerprint, saker_error *error);

#endif
