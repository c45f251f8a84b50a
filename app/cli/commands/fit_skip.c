#include <stdio.h>
#include <stdlib.h>

#include "cli/fit/skip_report.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/replace.h"

typedef struct fit_settings {
    const char *text, *out, *held_out, *layers;
    int32_t exit_layer, skip_to, max_tokens, windows;
} fit_settings;

#define FIELD(member) CLI_FIELD(fit_settings, member)

static const cli_flag flags[] = {
    {"--text", "FILE", "text like that which the model will write; - is standard input",
     FIELD(text)},
    {"--out", "FILE", "the predictor to write", FIELD(out)},
    {"--exit-layer", "N", "the last layer before those that are skipped (by measurement)",
     FIELD(exit_layer), .maximum = INT32_MAX},
    {"--skip-to", "N", "the first layer after them (by measurement)", FIELD(skip_to),
     .maximum = INT32_MAX},
    {"--layers", "N,...",
     "how many to skip; several fill {} in --out (the most that do little harm)", FIELD(layers)},
    {"--max-tokens", "N", "most tokens of the text to train on", FIELD(max_tokens),
     .preset = "32768", .minimum = SAKER_MIN_SKIP_TEXT_TOKENS, .maximum = INT32_MAX},
    {"--held-out", "FILE", "text to judge the predictor by (the end of --text)", FIELD(held_out)},
    {"--windows", "N", "most windows of 256 tokens to judge by", FIELD(windows), .preset = "8",
     .minimum = 1, .maximum = SAKER_MAX_HELD_OUT_WINDOWS},
    {0},
};

typedef struct goals {
    saker_skip_span spans[SAKER_MAX_SKIP_SPANS];
    char paths[SAKER_MAX_SKIP_SPANS][PATH_MAX];
    size_t count;
} goals;

static saker_status check(const fit_settings *settings, saker_error *error) {
    if (!settings->text || !settings->out)
        return cli_wrong_call(error, "%s is needed; see 'saker fit skip --help'",
                              settings->text ? "--out" : "--text");
    if (cli_is_standard_input(settings->text) && cli_is_standard_input(settings->held_out))
        return cli_wrong_call(error, "--text and --held-out cannot both be standard input");
    if (cli_is_standard_input(settings->out))
        return cli_wrong_call(error, "--out must name a file");
    return SAKER_OK;
}

/* With --layers, "{}" in the name stands for that number. */
static saker_status add_goal(const cli_call *call, int32_t layers, goals *asked,
                             saker_error *error) {
    const fit_settings *settings = call->settings;
    const char *out = settings->out, *gap = layers ? strstr(out, "{}") : NULL;
    if (asked->count && !gap)
        return cli_wrong_call(error, "for several --layers, --out needs {} in place of the number");
    char *path = asked->paths[asked->count];
    int length = gap ? snprintf(path, PATH_MAX, "%.*s%d%s", (int)(gap - out), out, layers, gap + 2)
                     : snprintf(path, PATH_MAX, "%s", out);
    if (length >= PATH_MAX)
        return cli_wrong_call(error, "--out is longer than %d bytes", PATH_MAX - 1);
    if (cli_is_same_file(settings->text, path) || cli_is_same_file(settings->held_out, path))
        return cli_wrong_call(error, "%s is also a file to read", path);
    asked->spans[asked->count++] = (saker_skip_span){
        cli_given(call, "--exit-layer") ? settings->exit_layer : SAKER_ANY_LAYER,
        cli_given(call, "--skip-to") ? settings->skip_to : SAKER_ANY_LAYER, layers};
    return cli_check_destination(path, error);
}

static saker_status read_goals(const cli_call *call, goals *asked, saker_error *error) {
    const char *list = ((const fit_settings *)call->settings)->layers;
    asked->count = 0;
    if (!list)
        return add_goal(call, 0, asked, error);
    for (const char *next = list;; next++) {
        size_t digits = strspn(next, "0123456789");
        int32_t layers = digits <= 9 ? (int32_t)strtol(next, NULL, 10) : 0;
        next += digits;
        if (!digits || !layers || (*next && *next != ',') || asked->count == SAKER_MAX_SKIP_SPANS)
            return cli_wrong_call(error, "--layers takes up to %d counts, as in 4 or 4,8; not '%s'",
                                  SAKER_MAX_SKIP_SPANS, list);
        CLI_TRY(add_goal(call, layers, asked, error));
        if (!*next)
            return SAKER_OK;
    }
}

static saker_status read_text(const char *path, cli_text *text, saker_error *error) {
    if (!path)
        return SAKER_OK;
    CLI_TRY(cli_read_text(path, text, error));
    CLI_TRY(cli_clean_text(text, cli_input_name(path), error));
    if (text->length == 0)
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s is empty", cli_input_name(path));
    return SAKER_OK;
}

static void on_progress(void *user, const char *stage, double fraction) {
    (void)user;
    cli_progress(stage, fraction, "");
}

static saker_status save_and_report(const cli_call *call, const cli_model *model,
                                    const goals *asked, saker_predictor *const *predictors,
                                    saker_error *error) {
    for (size_t i = 0; i < asked->count; i++) {
        CLI_TRY(saker_predictor_save(predictors[i], asked->paths[i], error));
        cli_note("wrote %s", asked->paths[i]);
        CLI_TRY(cli_report_predictor(model, predictors[i], asked->paths[i], call->json, error));
    }
    return SAKER_OK;
}

static saker_status fit(const cli_call *call, const goals *asked, const cli_text *text,
                        const cli_text *held_out, saker_error *error) {
    const fit_settings *settings = call->settings;
    saker_skip_fit_options options = {.size = sizeof options,
                                      .max_tokens = settings->max_tokens,
                                      .held_out_windows = settings->windows,
                                      .held_out = held_out->data,
                                      .held_out_length = held_out->length,
                                      .on_progress = on_progress,
                                      .cancel = cli_interrupted};
    saker_predictor *predictors[SAKER_MAX_SKIP_SPANS] = {0};
    cli_model model;
    saker_status status = cli_load_model(call, &model, error);
    if (status == SAKER_OK)
        status = saker_predictor_fit(model.handle, text->data, text->length, asked->spans,
                                     asked->count, &options, predictors, error);
    if (status == SAKER_OK)
        status = save_and_report(call, &model, asked, predictors, error);
    for (size_t i = 0; i < asked->count; i++)
        saker_predictor_free(predictors[i]);
    cli_model_free(&model);
    return status;
}

static saker_status run(const cli_call *call, saker_error *error) {
    const fit_settings *settings = call->settings;
    goals asked;
    CLI_TRY(check(settings, error));
    CLI_TRY(read_goals(call, &asked, error));
    cli_text text = {0}, held_out = {0};
    saker_status status = read_text(settings->text, &text, error);
    if (status == SAKER_OK)
        status = read_text(settings->held_out, &held_out, error);
    if (status == SAKER_OK)
        status = fit(call, &asked, &text, &held_out, error);
    free(held_out.data);
    free(text.data);
    return status;
}

const cli_command cli_fit_skip_command = {
    .name = "fit skip",
    .summary = "train a predictor that stands in for some layers",
    .details = "Trains a predictor for --skip on the model's states for a text, of which tens of\n"
               "thousands of tokens are best. It reports what skipping costs in quality, and\n"
               "warns if the span harms the model or does not pay.\n",
    .examples = "  saker fit skip --text replies.txt --out skip.safetensors\n"
                "  saker fit skip --text replies.txt --layers 3,6 --out 'skip-{}.safetensors'\n"
                "  saker run --skip skip.safetensors --skip-mode lossy --prompt 'Hello!'\n",
    .uses = CLI_USES_ALL,
    .tables = {flags},
    .settings_size = sizeof(fit_settings),
    .run = run,
};
