/* What `run` and `chat` share: their flags, a conversation, and one streamed reply. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/input.h"
#include "cli/model.h"
#include "cli/object.h"
#include "cli/rules.h"

typedef struct cli_session_settings {
    cli_speculation speculation; /* first, where its flags expect it */
    const char *prompt, *system, *think;
    bool raw, ignore_eos;
    int32_t max_tokens, top_k, tokens_per_flush, max_context, sink_tokens;
    double temperature, top_p, min_p, repeat_penalty, presence_penalty, frequency_penalty;
    uint64_t seed;
    cli_list stop;
    cli_rule_settings rules;
} cli_session_settings;

extern const cli_flag cli_session_flags[];

typedef struct cli_session {
    const cli_call *call;
    const cli_session_settings *settings;
    cli_rules rules;
    cli_model model;
    const saker_tokenizer *tokenizer;
    saker_sequence *sequence;
    int32_t window;      /* 0: unbounded */
    bool noted_overflow; /* of the window, or of the trained length */

    cli_object chat; /* the conversation, as saker_encode_chat takes it */
    cli_text raw;    /* or with --raw, all the text so far */
} cli_session;

/* Finds what is wrong with the flags before anything slow is done. */
saker_status cli_session_check(const cli_call *call, saker_error *error);

/* Loads the model. Close the session also after a failure. */
saker_status cli_session_open(cli_session *session, const cli_call *call, saker_error *error);
void cli_session_close(cli_session *session);

/* Starts the conversation anew. */
void cli_session_clear(cli_session *session);

/* Prints the reply to `text` and its figures, and adds both to the conversation. Ctrl-C cuts the
 * reply short, which is no failure; a turn that fails, or has no text by then, is forgotten. */
saker_status cli_session_answer(cli_session *session, const char *text, saker_error *error);

#endif
