/* The fields that say how tokens are chosen, which all wire formats share. */
#ifndef SERVER_SAMPLING_H
#define SERVER_SAMPLING_H

#include "server/http.h"

enum { SAMPLING_MAX_CHOICES = 16, SAMPLING_MAX_TOP_LOGPROBS = 20 };

typedef struct server_sampling {
    saker_generate_options options;
    size_t choices; /* replies to each prompt */
    bool logprobs;
    int32_t top_logprobs;
    bool ban_tools;
} server_sampling;

/* Reads temperature (1), top_p, top_k, min_p, seed, the penalties, logit_bias and the
 * bans from the body. Gives one choice without logprobs, stop strings or max_tokens, whose names
 * differ between the formats. */
server_sampling sampling_read(http_exchange *exchange);

/* Reads a limit on a reply's tokens, if it is there: -1 for none, or from `least` up. */
void sampling_read_limit(server_field limit, int32_t least, server_sampling *sampling);

/* Reads a string, or a list of them, as the stop strings. */
void sampling_read_stop(http_exchange *exchange, server_field stop, server_sampling *sampling);

/* Makes the format of replies to `prompt`, which lives as long as the exchange, and adds to
 * `sampling` what enforces it. A fault is said to be in `field`, which may be NULL. */
const saker_reply_format *sampling_enforce(http_exchange *exchange, server_sampling *sampling,
                                           const saker_prompt *prompt, saker_reply_options options,
                                           const char *field);

#endif
