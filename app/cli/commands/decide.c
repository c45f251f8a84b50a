#include <stdlib.h>
#include <unistd.h>

#include "cli/decide/bulk.h"
#include "cli/decide/single.h"
#include "cli/input.h"
#include "cli/output.h"

#define FIELD(member) CLI_FIELD(cli_decide_settings, member)

static const cli_flag flags[] = {
    {"--schema", "FILE", "the fields to answer, as JSON; or a preset (the profile's)",
     FIELD(schema)},
    {"--context", "TEXT", "the text (standard input, else the preset's sample)", FIELD(context)},
    {"--profile", "FILE", "what 'saker fit decisions' learned for this schema and model",
     FIELD(profile)},
    {"--error-rate", "R",
     "with a profile: answer \"unsure\", with a set of choices that lacks the right one at most "
     "this often",
     FIELD(error_rate), .above_minimum = true, .maximum = 1},
    {"--temp", "T", "divides the logits of the choices", FIELD(temperature), .preset = "1",
     .minimum = 1e-4, .maximum = 1e6},
    {"--remove-bias", NULL,
     "without a profile: correct for the choices that the model favours whatever the text; the "
     "default except with --exact",
     FIELD(remove_bias)},
    {"--keep-bias", NULL, "without a profile: correct no field", FIELD(keep_bias)},
    {"--valid-mass", NULL, "also report how much of the model's probability fell on valid choices",
     FIELD(valid_mass)},
    {"--naive", NULL, "for comparison, let the model write the JSON itself", FIELD(naive)},
    {"--input", "FILE", "decide every row of a CSV or JSON Lines file; - is standard input",
     FIELD(input)},
    {"--column", "NAME", "its column or key with the text", FIELD(column), .preset = "context"},
    {"--out", "FILE", "where its results go (standard output)", FIELD(out)},
    {"--format", "NAME",
     "csv, tsv, excel (CSV with a byte order mark), jsonl or text (as --out ends, else text on a "
     "terminal, else as the input)",
     FIELD(format), .choices = "csv|tsv|excel|jsonl|text"},
    {"--resume", NULL, "go on where an earlier run to --out stopped", FIELD(resume)},
    {0},
};

static saker_status check_mode(const cli_call *call, saker_error *error) {
    static const char *const of_tables[] = {"--column", "--out", "--format", "--resume", NULL};
    static const char *const of_scores[] = {"--profile",   "--error-rate", "--remove-bias",
                                            "--keep-bias", "--valid-mass", NULL};
    const cli_decide_settings *settings = call->settings;
    for (const char *const *flag = of_tables; *flag; flag++)
        if (!settings->input && cli_given(call, *flag))
            return cli_wrong_call(error, "%s needs --input", *flag);
    for (const char *const *flag = of_scores; *flag; flag++)
        if (settings->naive && cli_given(call, *flag))
            return cli_wrong_call(error, "%s does not apply to --naive", *flag);
    if (settings->naive && cli_given(call, "--temp"))
        cli_note("note: --temp has no effect on --naive, which is greedy");
    if ((call->json || settings->naive) && settings->format &&
        strcmp(settings->format, "jsonl") != 0)
        return cli_wrong_call(error, "%s writes JSON Lines, not --format %s",
                              call->json ? "--json" : "--naive", settings->format);
    return SAKER_OK;
}

static saker_status check(const cli_call *call, saker_error *error) {
    const cli_decide_settings *settings = call->settings;
    if (!settings->schema && !settings->profile)
        return cli_wrong_call(error, "--schema is needed; see 'saker decide --help'");
    if (settings->context && settings->input)
        return cli_wrong_call(error, "give either --context or --input");
    CLI_TRY(check_mode(call, error));
    if (settings->error_rate >= 1)
        return cli_wrong_call(error, "--error-rate must be below 1, such as 0.05");
    if (settings->error_rate > 0 && !settings->profile)
        return cli_wrong_call(error, "--error-rate needs a --profile from 'saker fit decisions'");
    if (settings->remove_bias && settings->keep_bias)
        return cli_wrong_call(error, "give either --remove-bias or --keep-bias");
    if (settings->profile &&
        (settings->temperature != 1 || settings->remove_bias || settings->keep_bias))
        return cli_wrong_call(error, "%s would undo the calibration of --profile",
                              settings->remove_bias ? "--remove-bias"
                              : settings->keep_bias ? "--keep-bias"
                                                    : "--temp");
    if (cli_is_standard_input(settings->schema) && cli_is_standard_input(settings->input))
        return cli_wrong_call(error, "--schema and --input cannot both be standard input");
    if (cli_is_same_file(settings->input, settings->out) ||
        cli_is_same_file(settings->schema, settings->out) ||
        cli_is_same_file(settings->profile, settings->out))
        return cli_wrong_call(error, "%s is also a file to read",
                              settings->out ? settings->out : "standard output");
    if (settings->context)
        return cli_check_utf8(settings->context, strlen(settings->context), "--context", error);
    return cli_check_utf8(settings->column, strlen(settings->column), "--column", error);
}

static saker_status decide_piped_text(cli_judge *judge, cli_text *text, saker_error *error) {
    if (!isatty(STDIN_FILENO))
        CLI_TRY(cli_read_piped_text(false, text, error));
    if (text->length)
        return cli_decide_text(judge, text->data, error);
    const char *sample = saker_schema_context(judge->schema);
    if (!sample)
        return cli_wrong_call(error, "no text: give --context or --input, or pipe one in");
    cli_note("note: no --context is given, so the text is the preset's sample");
    return cli_decide_text(judge, sample, error);
}

static saker_status run(const cli_call *call, saker_error *error) {
    const cli_decide_settings *settings = call->settings;
    CLI_TRY(check(call, error));
    cli_judge judge = {.call = call, .settings = settings};
    cli_text piped = {0};
    saker_status status = cli_judge_open(&judge, error);
    if (status == SAKER_OK)
        status = settings->input     ? cli_decide_table(&judge, error)
                 : settings->context ? cli_decide_text(&judge, settings->context, error)
                                     : decide_piped_text(&judge, &piped, error);
    free(piped.data);
    cli_judge_free(&judge);
    return status;
}

const cli_command cli_decide_command = {
    .name = "decide",
    .summary = "answer typed questions about a text, or about every row of a table",
    .details =
        "Answers all the boolean and enum fields of a schema at once, each with its\n"
        "probability. A schema looks like this:\n\n"
        "  {\"urgent\": {\"type\": \"boolean\", \"description\": \"Needs an answer today\"},\n"
        "   \"team\": {\"description\": \"Who handles it\", \"choices\": [\"billing\", "
        "\"tech\"]}}\n\n"
        "A small model is weak at this until 'saker fit decisions' has shown it a few\n"
        "hundred labelled rows. With --input, --json prints one object a line.\n",
    .examples = "  saker decide --schema triage.json --context 'I was charged twice.'\n"
                "  saker decide --schema triage.json --input mail.csv --column body --out out.csv\n"
                "  saker decide --profile triage.profile --error-rate 0.05 \\\n"
                "      --input mail.jsonl --out out.jsonl --resume\n",
    .uses = CLI_USES_ALL,
    .tables = {flags},
    .settings_size = sizeof(cli_decide_settings),
    .run = run,
};
