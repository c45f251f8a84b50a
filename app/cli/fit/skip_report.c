#include "cli/fit/skip_report.h"

#include <stdio.h>

#include "cli/object.h"
#include "cli/output.h"

/* Beyond these, lossy replies are plainly worse. */
static const double harmful_kl = 0.25, harmful_disagreement = 0.25;
static const double least_gain = 1.05;
static const double checking_share = 0.25; /* of a step, that one more row adds on a small CPU */
enum { AMPLE_TOKENS_A_CHANNEL = 8 };

typedef struct fit_result {
    const cli_model *model;
    saker_predictor_info info;
    const saker_skip_fit_report *report;
    cli_object json;
} fit_result;

static void warn(fit_result *self, const char *kind, const char *message) {
    cli_note("warning: %s", message);
    cli_object warning = {0};
    cli_add_text(&warning, "kind", kind);
    cli_add_text(&warning, "message", message);
    cli_append_object(&self->json, "warnings", &warning);
}

static void add_warnings(fit_result *self) {
    const saker_skip_quality *fitted = &self->report->fitted;
    double share = self->info.step_share;
    char message[256];
    cli_add_list(&self->json, "warnings");
    if (!(fitted->kl < harmful_kl) || 1 - fitted->top1_agreement > harmful_disagreement) {
        snprintf(message, sizeof message,
                 "this span harms the model: lossy replies will be worse (KL %.2f, and another "
                 "token %.0f%% of the time)",
                 fitted->kl, 100 * (1 - fitted->top1_agreement));
        warn(self, "harms", message);
    }
    if (1 / share < least_gain) {
        snprintf(message, sizeof message,
                 "this span does not pay: a row that skips still reads %.0f%% of the weights",
                 100 * share);
        warn(self, "does_not_pay", message);
    } else if ((1 + fitted->top1_agreement) / (1 + share + checking_share) < least_gain) {
        snprintf(message, sizeof message,
                 "this span does not pay in verified mode: a draft costs %.0f%% of a step, and is "
                 "right %.0f%% of the time",
                 100 * share, 100 * fitted->top1_agreement);
        warn(self, "verified_does_not_pay", message);
    }
    if (!(fitted->kl < self->report->bare.kl))
        warn(self, "no_better", "the predictor does no better than skipping without one");
    size_t ample = AMPLE_TOKENS_A_CHANNEL * (size_t)self->model->info.width;
    if (self->report->training_tokens < ample) {
        snprintf(message, sizeof message,
                 "%zu tokens are few to train on; this model would gain from %zu or more",
                 self->report->training_tokens, ample);
        warn(self, "little_text", message);
    }
}

static void add_quality(cli_object *object, const saker_skip_quality *quality) {
    cli_add_number(object, "nci", quality->nci);
    cli_add_number(object, "fidelity", quality->fidelity);
    cli_add_number(object, "kl", quality->kl);
    cli_add_number(object, "top1_agreement", quality->top1_agreement);
}

static void add_held_out(cli_object *object, const saker_skip_quality *mean,
                         const saker_skip_quality *windows, size_t count) {
    add_quality(object, mean);
    for (size_t i = 0; i < count; i++) {
        cli_object window = {0};
        add_quality(&window, &windows[i]);
        if (i == 0)
            cli_add_list(object, "windows");
        cli_append_object(object, "windows", &window);
    }
}

static void add_figures(fit_result *self, const char *path) {
    const saker_skip_fit_report *report = self->report;
    cli_object *json = &self->json, bare = {0};
    cli_add_text(json, "path", path);
    cli_add_integer(json, "exit_layer", self->info.exit_layer);
    cli_add_integer(json, "skip_to", self->info.skip_to);
    cli_add_integer(json, "skipped_layers", self->info.skip_to - self->info.exit_layer - 1);
    cli_add_integer(json, "layers", self->model->info.layers);
    cli_add_number(json, "step_share", self->info.step_share);
    cli_add_count(json, "training_tokens", report->training_tokens);
    cli_add_count(json, "held_out_tokens", report->window_count * report->window_tokens);
    cli_add_count(json, "inner_units", report->inner_units);
    add_held_out(json, &report->fitted, report->fitted_windows, report->window_count);
    add_held_out(&bare, &report->bare, report->bare_windows, report->window_count);
    cli_add_object(json, "without_predictor", &bare);
    cli_add_list(json, "trials");
    for (size_t i = 0; i < report->trial_count; i++) {
        cli_object trial = {0};
        cli_add_integer(&trial, "exit_layer", report->trials[i].exit_layer);
        cli_add_integer(&trial, "skip_to", report->trials[i].skip_to);
        cli_add_number(&trial, "kl", report->trials[i].kl);
        cli_append_object(json, "trials", &trial);
    }
}

static void print_quality(const char *name, const saker_skip_quality *quality) {
    printf("%-19s%7.3f%10.3f%8.3f%7.1f%%\n", name, quality->nci, quality->fidelity, quality->kl,
           100 * quality->top1_agreement);
}

static void print_summary(const fit_result *self) {
    const saker_skip_fit_report *report = self->report;
    printf("exit layer %d, skip to %d: %d of %d layers are skipped, and a row reads %.0f%% of the "
           "weights\n",
           self->info.exit_layer, self->info.skip_to,
           self->info.skip_to - self->info.exit_layer - 1, self->model->info.layers,
           100 * self->info.step_share);
    printf("trained on %zu tokens; judged on %zu others:\n", report->training_tokens,
           report->window_count * report->window_tokens);
    printf("%19s%7s%10s%8s%8s\n", "", "NCI", "fidelity", "KL", "top-1");
    print_quality("with the predictor", &report->fitted);
    print_quality("without one", &report->bare);
}

saker_status cli_report_predictor(const cli_model *model, const saker_predictor *predictor,
                                  const char *path, bool as_json, saker_error *error) {
    fit_result self = {
        model, {.size = sizeof self.info}, .report = saker_predictor_report(predictor)};
    saker_predictor_describe(predictor, &self.info);
    add_figures(&self, path);
    add_warnings(&self);
    if (as_json)
        return cli_print_object(&self.json, true, error);
    print_summary(&self);
    cli_object_free(&self.json);
    return cli_flush(error);
}
