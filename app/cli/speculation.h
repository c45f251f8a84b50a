/* The flags that choose drafters, for `run`, `chat` and `serve`. */
#ifndef CLI_SPECULATION_H
#define CLI_SPECULATION_H

#include "cli/command.h"

/* Comes first in the settings of a command that has these flags. */
typedef struct cli_speculation {
    bool ngram, mtp;
    int32_t ngram_length, draft_tokens;
    const char *draft_model;
} cli_speculation;

extern const cli_flag cli_speculation_flags[];

saker_status cli_speculation_check(const cli_call *call, const cli_speculation *speculation,
                                   saker_error *error);

/* As saker_generate_options takes it. */
static inline int32_t cli_ngram_length(const cli_speculation *speculation) {
    return speculation->ngram ? speculation->ngram_length : 0;
}

#endif
