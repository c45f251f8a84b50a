/* The flags that choose drafters and early exit, for `run`, `chat` and `serve`. */
#ifndef CLI_SPECULATION_H
#define CLI_SPECULATION_H

#include "cli/command.h"

/* Comes first in the settings of a command that has these flags. */
typedef struct cli_speculation {
    bool ngram, mtp;
    int32_t ngram_length, draft_tokens;
    const char *draft_model;
    const char *skip, *skip_mode;
    int32_t exit_layer, skip_to;
    double nci_threshold, fidelity_threshold;
} cli_speculation;

extern const cli_flag cli_speculation_flags[];

saker_status cli_speculation_check(const cli_call *call, const cli_speculation *speculation,
                                   saker_error *error);

/* Loads the predictor of --skip, if that is given. The mode and the thresholds are set anyway. */
saker_status cli_load_skip(const cli_call *call, const cli_speculation *speculation,
                           const saker_model *model, saker_predictor **predictor, saker_skip *skip,
                           saker_error *error);

/* As saker_generate_options takes it. */
static inline int32_t cli_ngram_length(const cli_speculation *speculation) {
    return speculation->ngram ? speculation->ngram_length : 0;
}

#endif
