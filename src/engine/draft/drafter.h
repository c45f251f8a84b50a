/* A drafter guesses how one reply goes on. Nothing depends on its being right: a wrong guess costs
 * only time. */
#ifndef SK_ENGINE_DRAFT_DRAFTER_H
#define SK_ENGINE_DRAFT_DRAFTER_H

#include "saker/generate.h"

typedef struct sk_draft {
    saker_sequence *sequence; /* the reply's; a drafter may use its `draft`, and transient rows */
    saker_token_span known;   /* the prompt and the reply so far */
    size_t lasting;           /* how many of those no ban can take back */
    size_t most;              /* guesses that this round has room for */

    saker_token tokens[SAKER_MAX_DRAFT_TOKENS]; /* [count], guessed to follow the known ones */
    double confidence[SAKER_MAX_DRAFT_TOKENS]; /* in each, from 0 to 1, if those before are right */
    size_t count;
} sk_draft;

static inline void sk_draft_add(sk_draft *draft, saker_token token, double confidence) {
    draft->tokens[draft->count] = token;
    draft->confidence[draft->count++] = confidence;
}

/* Adds the likeliest token, if any is possible, with its probability as the confidence. */
void sk_draft_add_likeliest(sk_draft *draft, const float *logits, int32_t vocabulary);

typedef struct sk_drafter sk_drafter;

typedef struct sk_drafter_ops {
    void (*destroy)(sk_drafter *drafter);

    /* Adds one guess, if it has one. An empty draft begins a round. */
    saker_status (*guess)(sk_drafter *drafter, sk_draft *draft, saker_error *error);

    /* The rest may be NULL. */

    /* What a guess costs, in steps of one row. */
    double (*cost)(const sk_drafter *drafter);
    /* Sees the reply's rows of each step, in the prefill too, and may ask them for `hidden`. The
     * first is at `position`. If they do not run, it is called again. */
    saker_status (*prepare)(sk_drafter *drafter, saker_row *rows, size_t count, size_t position,
                            saker_error *error);
    /* Called when those have run, and the rejected ones are gone from the sequence. */
    saker_status (*follow)(sk_drafter *drafter, saker_sequence *sequence, saker_token_span known,
                           bool finished, saker_error *error);
    /* Called after a round's last guess, also if that failed. */
    void (*end_round)(sk_drafter *drafter);
    /* Called for each of its guesses that spared the reply a step. */
    void (*credit)(sk_drafter *drafter);
} sk_drafter_ops;

/* Each kind starts its own struct with this. */
struct sk_drafter {
    const sk_drafter_ops *ops;
};

/* Each of these gives NULL if memory ran out. */

/* Calls the options' `on_draft`. */
sk_drafter *sk_callback_drafter(const saker_generate_options *options, int32_t vocabulary);

/* Copies what followed the last `length` tokens when they occurred before. */
sk_drafter *sk_lookup_drafter(size_t length);

/* Runs the drafter that `served` was loaded with. */
sk_drafter *sk_model_drafter(const saker_model *served);

/* Runs the reply's model without the predictor's span. It takes the layers that it runs off
 * `*saved_layers`, and adds those of the steps that it spares. Borrows both. */
sk_drafter *sk_skip_drafter(const saker_predictor *predictor, int32_t vocabulary,
                            int64_t *saved_layers);

#endif
