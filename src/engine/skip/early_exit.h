/* One reply's early exit: measuring the prompt, the gate, and where the rows of a lossy reply run.
 * Those run on a fork, so the reply's own sequence, which is cached and shared, never lacks a
 * layer. */
#ifndef SK_ENGINE_SKIP_EARLY_EXIT_H
#define SK_ENGINE_SKIP_EARLY_EXIT_H

#include "saker/generate.h"

/* Starts with the first two set. Without a predictor, it changes nothing. */
typedef struct sk_early_exit {
    saker_skip options;
    size_t prompt_count;
    saker_skip_report report;
    saker_sequence *fork; /* at the prompt's end, once a lossy reply runs; else NULL */
    int32_t layers_run;   /* by the latest step on the fork */
} sk_early_exit;

saker_status sk_early_exit_check(const saker_skip *options, const saker_model *model,
                                 saker_error *error);

void sk_early_exit_drop_fork(sk_early_exit *early);

/* Shortens the fork, if there is one, or else `own` to `length` or further. */
void sk_early_exit_rewind(sk_early_exit *early, saker_sequence *own, size_t length);

/* Forks `own` if the next row is a lossy one. */
saker_status sk_early_exit_begin_step(sk_early_exit *early, const saker_sequence *own,
                                      saker_error *error);

/* Whether the rows of the next step must end with the prompt, since those after it may skip. */
static inline bool sk_early_exit_awaits_fork(const sk_early_exit *early) {
    return early->options.predictor && early->options.mode == SAKER_SKIP_LOSSY && !early->fork &&
           (early->report.early || !early->report.measured);
}

/* Gives the rows of a step their plan. */
void sk_early_exit_plan(sk_early_exit *early, saker_row *rows, size_t count);

/* Counts what the step that ran has saved. */
void sk_early_exit_end_step(sk_early_exit *early);

/* Decides, once `own` holds the prompt. Returns whether the predictor is to draft. */
bool sk_early_exit_judge(sk_early_exit *early, const saker_sequence *own);

#endif
