#include <stdlib.h>

#include "cli/fit/examples.h"
#include "cli/fit/summary.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/model.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/replace.h"
#include "cli/schema.h"

typedef struct fit_settings {
    const char *schema, *examples, *column, *out, *method;
    int32_t baseline;
} fit_settings;

#define FIELD(member) CLI_FIELD(fit_settings, member)

static const cli_flag flags[] = {
    {"--schema", "FILE", "the fields to answer, as JSON; or a preset", FIELD(schema)},
    {"--examples", "FILE",
     "CSV or JSON Lines: a text, and the right value under each field's name; - is standard input",
     FIELD(examples)},
    {"--column", "NAME", "its column or key with the text", FIELD(column), .preset = "context"},
    {"--out", "FILE", "the profile to write", FIELD(out)},
    {"--method", "NAME", "heads, scaling, or the best of them in cross-validation", FIELD(method),
     .choices = "best|heads|scaling", .preset = "best"},
    {"--baseline", "N",
     "how many examples to also answer without a profile, which is slow; 0 skips that (as many as "
     "take about as long as the fit)",
     FIELD(baseline), .maximum = SAKER_MAX_EXAMPLES},
    {0},
};

static saker_status check(const fit_settings *settings, saker_error *error) {
    const char *missing = !settings->schema     ? "--schema"
                          : !settings->examples ? "--examples"
                          : !settings->out      ? "--out"
                                                : NULL;
    if (missing)
        return cli_wrong_call(error, "%s is needed; see 'saker fit decisions --help'", missing);
    if (cli_is_standard_input(settings->schema) && cli_is_standard_input(settings->examples))
        return cli_wrong_call(error, "--schema and --examples cannot both be standard input");
    if (cli_is_standard_input(settings->out))
        return cli_wrong_call(error, "--out must name a file");
    if (cli_is_same_file(settings->schema, settings->out) ||
        cli_is_same_file(settings->examples, settings->out))
        return cli_wrong_call(error, "%s is also a file to read", settings->out);
    return cli_check_destination(settings->out, error);
}

static void on_progress(void *user, const char *stage, double fraction) {
    (void)user;
    cli_progress(stage, fraction, "");
}

static void on_bad_example(void *user, size_t example, const char *message) {
    cli_examples *examples = user;
    cli_skip_example(examples, examples->lines[example], message);
}

static saker_status fit(const cli_call *call, const saker_schema *schema, cli_examples *examples,
                        saker_profile **profile, saker_error *error) {
    const fit_settings *settings = call->settings;
    bool skips_baseline = cli_given(call, "--baseline") && !settings->baseline;
    saker_fit_options options = {.size = sizeof options,
                                 .method = strcmp(settings->method, "heads") == 0 ? SAKER_FIT_HEADS
                                           : strcmp(settings->method, "scaling") == 0
                                               ? SAKER_FIT_SCALING
                                               : SAKER_FIT_BEST,
                                 .baseline_examples = skips_baseline ? -1 : settings->baseline,
                                 .on_progress = on_progress,
                                 .on_bad_example = on_bad_example,
                                 .cancel = cli_interrupted,
                                 .user = examples};
    if (options.method == SAKER_FIT_SCALING && cli_given(call, "--baseline"))
        cli_note("note: --baseline has no effect on scaling, which answers every example");
    cli_model model;
    CLI_TRY(cli_load_model(call, &model, error));
    saker_status status = saker_profile_fit(model.handle, schema, examples->texts, examples->labels,
                                            examples->count, &options, profile, error);
    saker_model_free(model.handle);
    return status;
}

static saker_status report(const cli_call *call, const saker_profile *profile,
                           const cli_examples *examples, saker_error *error) {
    const fit_settings *settings = call->settings;
    cli_object result = {json_tokener_parse(saker_profile_report(profile)), false};
    if (!result.json)
        return cli_fail_memory(error);
    cli_note("wrote %s; rows skipped: %zu; labels not understood: %zu", settings->out,
             examples->skipped_rows, examples->unknown_labels);
    if (!call->json) {
        saker_status status = cli_print_fit(result.json, error);
        cli_object_free(&result);
        return status;
    }
    cli_add_text(&result, "path", settings->out);
    cli_add_count(&result, "skipped_rows", examples->skipped_rows);
    cli_add_count(&result, "unknown_labels", examples->unknown_labels);
    return cli_print_object(&result, true, error);
}

static saker_status run(const cli_call *call, saker_error *error) {
    const fit_settings *settings = call->settings;
    CLI_TRY(check(settings, error));
    saker_schema *schema;
    CLI_TRY(cli_read_schema(settings->schema, &schema, error));
    cli_examples examples = {.name = cli_input_name(settings->examples)};
    saker_profile *profile = NULL;
    saker_status status =
        cli_read_examples(settings->examples, settings->column, schema, &examples, error);
    if (status == SAKER_OK)
        status = fit(call, schema, &examples, &profile, error);
    if (status == SAKER_OK)
        status = saker_profile_save(profile, settings->out, error);
    if (status == SAKER_OK)
        status = report(call, profile, &examples, error);
    saker_profile_free(profile);
    cli_examples_free(&examples);
    saker_schema_free(schema);
    return status;
}

const cli_command cli_fit_decisions_command = {
    .name = "fit decisions",
    .summary = "learn a schema's answers from labelled rows",
    .details = "Fits a profile for 'saker decide --profile': more accurate answers, calibrated\n"
               "probabilities, and \"unsure\" at an error rate of your choice. Give it a few\n"
               "hundred rows like those to be decided; an empty cell is a missing label.\n",
    .examples = "  saker fit decisions --schema triage.json --examples labelled.csv \\\n"
                "      --column body --out triage.profile\n"
                "  saker decide --schema triage.json --profile triage.profile --context 'Help!'\n",
    .uses = CLI_USES_ALL,
    .tables = {flags},
    .settings_size = sizeof(fit_settings),
    .run = run,
};
