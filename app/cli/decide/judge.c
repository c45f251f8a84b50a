#include "cli/decide/judge.h"

#include <stdio.h>

#include "cli/interrupt.h"
#include "cli/schema.h"
#include "common/hash.h"

#define PROBE "Hello?"

saker_status cli_judge_open(cli_judge *judge, saker_error *error) {
    const cli_decide_settings *settings = judge->settings;
    if (settings->schema)
        CLI_TRY(cli_read_schema(settings->schema, &judge->given_schema, error));
    if (settings->profile)
        CLI_TRY(saker_profile_load(settings->profile, &judge->profile, error));
    judge->schema = settings->schema ? judge->given_schema : saker_profile_schema(judge->profile);
    return SAKER_OK;
}

saker_status cli_judge_load(cli_judge *judge, saker_error *error) {
    const cli_decide_settings *settings = judge->settings;
    judge->options = (saker_decide_options){.size = sizeof judge->options,
                                            .temperature = settings->temperature,
                                            .valid_mass = settings->valid_mass,
                                            .remove_bias = settings->remove_bias,
                                            .keep_bias = settings->keep_bias,
                                            .error_rate = settings->error_rate,
                                            .cancel = cli_interrupted};
    CLI_TRY(cli_load_model(judge->call, &judge->model, error));
    saker_decider_options options = {.size = sizeof options, .profile = judge->profile};
    return saker_decider_create(judge->model.handle, judge->schema, &options, &judge->decider,
                                error);
}

void cli_judge_free(cli_judge *judge) {
    saker_decider_free(judge->decider);
    saker_model_free(judge->model.handle);
    saker_profile_free(judge->profile);
    saker_schema_free(judge->given_schema);
}

static uint64_t hash_schema(const saker_schema *schema) {
    uint64_t hash = HASH_START;
    const saker_field *field;
    for (size_t i = 0; (field = saker_schema_field(schema, i)); i++) {
        hash = hash_string(hash, field->type == SAKER_FIELD_BOOLEAN ? "boolean" : "enum");
        hash = hash_string(hash_string(hash, field->name), field->description);
        for (size_t choice = 0; choice < field->choice_count; choice++) {
            hash = hash_string(hash, field->choices[choice]);
            hash = hash_string(hash, field->choice_descriptions[choice]);
        }
    }
    return hash;
}

/* A model is known by its answers, whose last bits show any change to the weights, the tokenizer,
 * the template or the arithmetic, and not by a path that may have moved. */
static saker_status hash_model(const cli_judge *judge, uint64_t *hash, saker_error *error) {
    saker_decide_options options = {.size = sizeof options, .cancel = cli_interrupted};
    saker_decision *decision;
    CLI_TRY(saker_decide(judge->decider, PROBE, strlen(PROBE), &options, &decision, error));
    *hash = hash_bytes(HASH_START, &judge->model.info.weight_bytes, sizeof(uint64_t));
    const saker_field *field;
    for (size_t i = 0; (field = saker_schema_field(judge->schema, i)); i++)
        *hash = hash_bytes(*hash, saker_decision_answer(decision, i)->probabilities,
                           field->choice_count * sizeof(double));
    saker_decision_free(decision);
    return SAKER_OK;
}

saker_status cli_judge_identify(const cli_judge *judge, cli_identity *identity,
                                saker_error *error) {
    const cli_decide_settings *settings = judge->settings;
    char flags[96];
    snprintf(flags, sizeof flags, "%.17g %.17g %d%d%d", settings->temperature, settings->error_rate,
             settings->valid_mass, settings->keep_bias ? -1 : settings->remove_bias,
             settings->naive);
    identity->schema = hash_schema(judge->schema);
    identity->flags = hash_string(HASH_START, flags);
    identity->profile =
        judge->profile ? hash_string(HASH_START, saker_profile_report(judge->profile)) : 0;
    return hash_model(judge, &identity->model, error);
}
