/* What the flags of `run` and `chat` demand of a reply: bans, a schema, and no repetition. */
#ifndef CLI_RULES_H
#define CLI_RULES_H

#include "cli/flags.h"
#include "cli/input.h"
#include "cli/object.h"

enum { CLI_RECENT_REPLIES = 8 }; /* that --no-repeat looks at */

typedef struct cli_rule_settings {
    cli_list ban;
    const char *ban_file, *schema_file;
    bool ban_tools;
    int32_t no_repeat;
} cli_rule_settings;

/* Starts as {0}. */
typedef struct cli_rules {
    const cli_rule_settings *settings;
    cli_text ban_text, schema;
    cli_list phrases; /* borrowed from the command line and from `ban_text` */

    /* What the options of the latest reply borrow. */
    saker_reply_format *format;
    saker_prompt replies[CLI_RECENT_REPLIES];
    saker_token_span recent[CLI_RECENT_REPLIES];
} cli_rules;

/* Reads the files that the settings name. Free the rules also after a failure. */
saker_status cli_rules_read(cli_rules *rules, const cli_rule_settings *settings,
                            saker_error *error);
void cli_rules_free(cli_rules *rules);

/* Adds the rules to the options of a reply to `prompt`, which borrow from both until the next call.
 * `chat` is the conversation that the prompt renders, or NULL if that is raw text. */
saker_status cli_rules_apply(cli_rules *rules, const saker_tokenizer *tokenizer,
                             const saker_prompt *prompt, const cli_object *chat,
                             saker_generate_options *options, saker_error *error);

#endif
