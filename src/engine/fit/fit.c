/* A fit from end to end: try heads and scaling, and keep the better as a profile. */
#include "engine/fit/fit.h"

#include <stdlib.h>
#include <string.h>

static saker_status read_options(sk_fit *fit, const saker_fit_options *given) {
    saker_fit_options *options = &fit->options;
    SK_TRY(sk_options_read(options, sizeof *options, given, fit->error));
    if ((unsigned)options->method > SAKER_FIT_SCALING)
        return sk_fail(fit->error, SAKER_ERROR_ARGUMENT, "unknown method %d", (int)options->method);
    if (options->max_context < 0 || options->baseline_examples < -1)
        return sk_fail(fit->error, SAKER_ERROR_ARGUMENT,
                       "max_context cannot be below 0, nor baseline_examples below -1");
    if (options->method != SAKER_FIT_SCALING && fit->schema->choice_count > SK_MAX_HEAD_CHOICES)
        return sk_fail(fit->error, SAKER_ERROR_LIMIT,
                       "heads are limited to %d choices in all fields together; scaling is not",
                       SK_MAX_HEAD_CHOICES);
    return SAKER_OK;
}

/* Records what the profile is for. */
static saker_status start_profile(sk_fit *fit, const saker_model_info *info) {
    SK_TRY(sk_profile_create(&fit->profile, fit->error));
    saker_profile *profile = fit->profile;
    profile->family = sk_arena_copy(&profile->arena, info->family, strlen(info->family));
    profile->layers = info->layers;
    profile->view = sk_default_view(info);
    sk_view probing = sk_probe_view(&profile->view);
    profile->probes =
        sk_arena_alloc(&profile->arena, SK_PROBES * sk_view_size(&probing), sizeof(float));
    profile->fields =
        sk_arena_alloc(&profile->arena, fit->schema->field_count, sizeof *profile->fields);
    if (!profile->family || !profile->probes || !profile->fields)
        return sk_fail_memory(fit->error);
    const char *json = fit->schema->json;
    return saker_schema_parse(json, strlen(json), &profile->schema, fit->error);
}

static saker_status read_states(sk_fit *fit, const saker_model_info *info) {
    int32_t limit = fit->options.max_context ? fit->options.max_context : info->trained_length;
    saker_step_options options = {sizeof options, fit->options.cancel, fit->options.user};
    sk_reader reader;
    saker_status status =
        sk_reader_open(&reader, fit->model, &fit->profile->view,
                       (size_t)(limit ? limit : SAKER_MAX_SEQUENCE_LENGTH), fit->error);
    if (status == SAKER_OK)
        status = sk_reader_probe(&reader, &options, fit->profile->probes, fit->error);
    if (status == SAKER_OK && fit->options.method != SAKER_FIT_SCALING)
        status = sk_fit_read_examples(fit, &reader);
    sk_reader_close(&reader);
    return status;
}

static bool scaling_leads(const sk_fit *fit) {
    return fit->options.method == SAKER_FIT_BEST &&
           sk_answers_total(fit, &fit->scaled, &fit->scaled).log_loss <
               sk_answers_total(fit, &fit->heads, &fit->scaled).log_loss;
}

/* Scaling is tried on all examples only if it leads on a sample, and wins only if it can take every
 * example that the heads took. */
static saker_status choose_method(sk_fit *fit) {
    if (fit->options.method == SAKER_FIT_SCALING) {
        SK_TRY(sk_fit_baseline(fit, true));
        return sk_fit_count_labels(fit, fit->scaled.given);
    }
    SK_TRY(sk_fit_heads(fit));
    if (fit->decider)
        SK_TRY(sk_fit_baseline(fit, false));
    if (scaling_leads(fit) && fit->scaled.count == fit->examples_tried &&
        fit->examples_tried < fit->count)
        SK_TRY(sk_fit_baseline(fit, true));
    fit->profile->has_heads = !scaling_leads(fit) || fit->scaled.count < fit->count;
    return SAKER_OK;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static saker_status finish_field(const sk_fit *fit, size_t f) {
    const sk_answers *answers = sk_fit_winner(fit);
    sk_fitted_field *field = &fit->profile->fields[f];
    field->scaling = answers->scalings[f];
    field->truths = sk_arena_alloc(&fit->profile->arena, fit->count, sizeof *field->truths);
    if (!field->truths)
        return sk_fail_memory(fit->error);
    for (size_t i = 0; i < fit->count; i++)
        if (sk_is_judged(fit, answers, i, f))
            field->truths[field->truth_count++] =
                sk_answer(fit, answers, i, f)[fit->examples[i].labels[f]];
    qsort(field->truths, field->truth_count, sizeof *field->truths, compare_doubles);
    return SAKER_OK;
}

static saker_status run_fit(sk_fit *fit) {
    if (fit->options.method == SAKER_FIT_SCALING || fit->options.baseline_examples >= 0) {
        saker_decider_options options = {.size = sizeof options,
                                         .max_context = fit->options.max_context};
        SK_TRY(saker_decider_create(fit->model, fit->schema, &options, &fit->decider, fit->error));
    }
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(fit->model, &info);
    SK_TRY(start_profile(fit, &info));
    SK_TRY(read_states(fit, &info));
    SK_TRY(choose_method(fit));
    for (size_t f = 0; f < fit->schema->field_count; f++)
        SK_TRY(finish_field(fit, f));
    return sk_fit_report(fit);
}

saker_status saker_profile_fit(saker_model *model, const saker_schema *schema,
                               const saker_text *texts, const int32_t *labels, size_t count,
                               const saker_fit_options *options, saker_profile **profile,
                               saker_error *error) {
    sk_fit fit = {.model = model, .schema = schema, .error = error};
    saker_status status = read_options(&fit, options);
    if (status == SAKER_OK)
        status = sk_fit_take_examples(&fit, texts, labels, count);
    if (status == SAKER_OK)
        status = run_fit(&fit);
    saker_decider_free(fit.decider);
    sk_arena_free(&fit.arena);
    if (status != SAKER_OK)
        saker_profile_free(fit.profile);
    *profile = status == SAKER_OK ? fit.profile : NULL;
    return status;
}
