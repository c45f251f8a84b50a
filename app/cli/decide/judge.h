/* The flags of `decide`, and all that they load in order to answer. */
#ifndef CLI_DECIDE_JUDGE_H
#define CLI_DECIDE_JUDGE_H

#include "cli/model.h"
#include "cli/table/checkpoint.h"

typedef struct cli_decide_settings {
    const char *schema, *profile, *context, *input, *column, *out, *format;
    double temperature, error_rate;
    bool naive, remove_bias, keep_bias, valid_mass, resume;
} cli_decide_settings;

/* Starts with the call and its settings. Free it also after a failure. */
typedef struct cli_judge {
    const cli_call *call;
    const cli_decide_settings *settings;
    const saker_schema *schema; /* the given one, else the profile's */
    saker_schema *given_schema;
    saker_profile *profile;
    cli_model model;
    saker_decider *decider;
    saker_decide_options options;
} cli_judge;

/* Reads the schema and the profile. */
saker_status cli_judge_open(cli_judge *judge, saker_error *error);

/* The slow part. */
saker_status cli_judge_load(cli_judge *judge, saker_error *error);
void cli_judge_free(cli_judge *judge);

/* Costs one short decision. */
saker_status cli_judge_identify(const cli_judge *judge, cli_identity *identity, saker_error *error);

#endif
