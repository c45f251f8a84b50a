/* What the stages of a fit share. */
#ifndef SK_ENGINE_FIT_FIT_H
#define SK_ENGINE_FIT_FIT_H

#include "engine/decide/schema.h"
#include "engine/fit/dual.h"
#include "engine/fit/measures.h"
#include "engine/fit/profile.h"

enum { SK_MAX_HEAD_CHOICES = 8192 }; /* of all fields together */

typedef struct sk_example {
    saker_text text;
    const int32_t *labels; /* [fields] */
    size_t index;          /* among the caller's */
} sk_example;

/* One method's answers, each made without its example's labels. */
typedef struct sk_answers {
    double *probabilities; /* [examples][all choices]; NULL if the method was not tried */
    bool *given;           /* [examples] */
    size_t count;          /* of those given */
    double **scalings;     /* [fields], if it has any */
} sk_answers;

typedef struct sk_head_choice {
    bool discriminant;
    double penalty;
} sk_head_choice;

typedef struct sk_fit {
    saker_model *model;
    const saker_schema *schema;
    saker_fit_options options;
    saker_profile *profile;

    sk_example *examples; /* [count], shuffled, so that any run of them is a fair sample */
    size_t count;
    size_t *label_counts; /* [all choices] */

    /* The examples', and then those of texts that only name a choice. */
    sk_features features;
    size_t *name_rows; /* [all choices] of the features; 0 for none */
    size_t tokens_read;

    saker_decider *decider; /* without a profile */
    size_t examples_tried;  /* by it */
    sk_answers unfitted, scaled, heads;
    sk_head_choice *head_choices; /* [fields] */

    sk_arena arena;
    saker_error *error;
} sk_fit;

static inline const sk_answers *sk_fit_winner(const sk_fit *fit) {
    return fit->profile->has_heads ? &fit->heads : &fit->scaled;
}

/* examples.c */

/* Checks and shuffles the caller's examples, and drops those without labels. */
saker_status sk_fit_take_examples(sk_fit *fit, const saker_text *texts, const int32_t *labels,
                                  size_t count);
/* Fills the features, dropping examples that cannot be read. */
saker_status sk_fit_read_examples(sk_fit *fit, const sk_reader *reader);
/* Fails unless the caller wants to hear of bad examples. */
saker_status sk_fit_reject(const sk_fit *fit, const sk_example *example, const saker_error *reason);
/* Counts the labels of the examples that are `given`, or of all for NULL. Fails on too few. */
saker_status sk_fit_count_labels(sk_fit *fit, const bool *given);
/* Reports progress, and fails if the caller wants to stop. */
saker_status sk_fit_progress(const sk_fit *fit, const char *stage, double fraction);

/* answers.c */

saker_status sk_answers_create(sk_fit *fit, sk_answers *answers);
/* The answer to one example's field: [its choices]. */
double *sk_answer(const sk_fit *fit, const sk_answers *answers, size_t example, size_t field);
/* Whether the example has an answer, and a label for the field. */
bool sk_is_judged(const sk_fit *fit, const sk_answers *answers, size_t example, size_t field);
/* Fits a field's scaling to `scores` [judged examples][choices], and fills in its answers. */
saker_status sk_answers_scale(sk_fit *fit, sk_answers *answers, size_t field, const double *scores);
/* Adds the answers for a field, on the examples that `among` answered. */
void sk_answers_tally(const sk_fit *fit, const sk_answers *answers, const sk_answers *among,
                      size_t field, sk_tally *tally);
sk_tally sk_answers_total(const sk_fit *fit, const sk_answers *answers, const sk_answers *among);

/* heads.c: fills `heads`, and the profile's means, gains and weights. */
saker_status sk_fit_heads(sk_fit *fit);

/* baseline.c: fills `unfitted` and `scaled` for a sample, or goes on to all examples. */
saker_status sk_fit_baseline(sk_fit *fit, bool all);

/* report.c: writes the profile's report. */
saker_status sk_fit_report(const sk_fit *fit);

#endif
