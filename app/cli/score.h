/* Scoring tokens under a model, and comparing it with a reference model on the way. */
#ifndef CLI_SCORE_H
#define CLI_SCORE_H

#include "cli/model.h"
#include "cli/replace.h"

typedef struct cli_scorer {
    const cli_model *model;
    const cli_model *reference; /* or NULL; has the same vocabulary */
    saker_sequence_options sequence_options;
    size_t chunk;                /* rows a step; only their logits are held at once */
    cli_replacement *logits_out; /* or NULL; receives the model's logits at every position */
    size_t total_tokens;         /* of all calls, for the progress bar */

    /* Sums over all calls. Losses and divergences are in nats. */
    size_t done_tokens, scored, agreed;
    double loss, reference_loss, divergence;
} cli_scorer;

/* Runs `tokens` as a new sequence, and scores those from index `first`, which is at least 1. */
saker_status cli_score(cli_scorer *scorer, const saker_token *tokens, size_t count, size_t first,
                       saker_error *error);

#endif
