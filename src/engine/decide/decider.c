/* Compiling a decider, and the calls that decide. */
#include "engine/decide/decider.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "engine/decide/decision.h"
#include "engine/decide/pass.h"
#include "engine/decide/wording.h"
#include "engine/model.h"

static bool has_heads(const saker_decider *decider) {
    return decider->calibrator && decider->calibrator->read;
}

static saker_status check_fit(const saker_decider *decider, saker_error *error) {
    size_t tokens = sk_frame_cached_tokens(decider->frame) + decider->tree.depth;
    if (tokens >= decider->max_context)
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "the schema is too long: it takes %zu tokens, and the context is limited to "
                       "%zu",
                       tokens, decider->max_context);
    return SAKER_OK;
}

static saker_status measure(saker_decider *decider, saker_error *error) {
    size_t tokens = has_heads(decider) ? decider->calibrator->cached_tokens
                                       : sk_frame_cached_tokens(decider->frame);
    saker_sequence *empty;
    SK_TRY(saker_sequence_create(decider->model, NULL, &empty, error));
    decider->info.schema_tokens = tokens;
    decider->info.state_bytes = sk_sequence_growth(empty, tokens);
    saker_sequence_free(empty);
    return SAKER_OK;
}

static saker_status compile(saker_decider *decider, const saker_profile *profile,
                            saker_error *error) {
    SK_TRY(sk_schema_frame(decider->model, decider->schema, &decider->frame, error));
    if (profile)
        SK_TRY(((const sk_profile_base *)profile)
                   ->open(profile, decider->model, decider->schema, decider->max_context,
                          &decider->calibrator, error));
    if (!has_heads(decider)) {
        SK_TRY(check_fit(decider, error)); /* before the work of a tree that could never be used */
        SK_TRY(sk_tree_build(&decider->tree, decider->model, decider->schema, error));
        SK_TRY(check_fit(decider, error));
    }
    return measure(decider, error);
}

saker_status saker_decider_create(saker_model *model, const saker_schema *schema,
                                  const saker_decider_options *given, saker_decider **created,
                                  saker_error *error) {
    *created = NULL;
    saker_decider_options options;
    SK_TRY(sk_options_read(&options, sizeof options, given, error));
    if (options.max_context < 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "max_context cannot be negative");
    int32_t limit = options.max_context ? options.max_context : model->network.shape.trained_length;
    saker_decider *decider = malloc(sizeof *decider);
    if (!decider)
        return sk_fail_memory(error);
    *decider = (saker_decider){.model = model,
                               .schema = schema,
                               .max_context = (size_t)(limit ? limit : SAKER_MAX_SEQUENCE_LENGTH)};
    saker_status status = compile(decider, options.profile, error);
    if (status == SAKER_OK)
        *created = decider;
    else
        saker_decider_free(decider);
    return status;
}

void saker_decider_free(saker_decider *decider) {
    if (!decider)
        return;
    if (decider->calibrator)
        decider->calibrator->close(decider->calibrator);
    free(decider->bias_offsets);
    sk_tree_free(&decider->tree);
    sk_frame_free(decider->frame);
    free(decider);
}

void saker_decider_describe(const saker_decider *decider, saker_decider_info *info) {
    sk_info_write(info, &decider->info, sizeof decider->info);
}

static const char *find_fault(const saker_decider *decider, const saker_decide_options *options) {
    if (!(options->temperature >= 1e-4 && isfinite(options->temperature)))
        return "the temperature must be finite and at least 0.0001";
    if (!(options->error_rate >= 0 && options->error_rate < 1))
        return "the error rate must be above 0 and below 1";
    if (options->error_rate > 0 && !decider->calibrator)
        return "an error rate needs a profile";
    if (options->temperature != 1 && decider->calibrator)
        return "a profile has fitted its own temperature, so no other can be given";
    if (options->remove_bias && options->keep_bias)
        return "the bias cannot be both kept and removed";
    if ((options->remove_bias || options->keep_bias) && decider->calibrator)
        return "a profile has removed the bias already";
    if (options->valid_mass && has_heads(decider))
        return "a profile with heads scores no tokens, so it has no valid mass";
    return NULL;
}

static saker_status read_options(const saker_decider *decider, const saker_decide_options *given,
                                 saker_decide_options *options, saker_error *error) {
    SK_TRY(sk_options_read(options, sizeof *options, given, error));
    if (options->temperature == 0)
        options->temperature = 1;
    options->expand_all |= decider->calibrator || decider->model->exact;
    const char *fault = find_fault(decider, options);
    if (fault)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "%s", fault);
    options->keep_bias |= decider->model->exact && !options->remove_bias && !decider->calibrator;
    size_t examples = options->error_rate > 0 ? decider->calibrator->examples : 0;
    if (examples && options->error_rate * (double)(examples + 1) < 1)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "the profile's %zu examples support no error rate below 1 in %zu", examples,
                       examples + 1);
    return SAKER_OK;
}

static void charge_readings(const sk_reading *readings, size_t count, double seconds,
                            saker_decision *const *decisions) {
    size_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += readings[i].prompt_tokens - readings[i].reused_tokens;
    for (size_t i = 0; rows && i < count; i++) {
        saker_decision_info *info = &decisions[i]->info;
        info->prompt_tokens = readings[i].prompt_tokens;
        info->reused_tokens = readings[i].reused_tokens;
        info->seconds = info->prefill_seconds =
            seconds * (double)(info->prompt_tokens - info->reused_tokens) / (double)rows;
    }
}

static saker_status run_heads(saker_decider *decider, const saker_text *texts, size_t count,
                              const saker_decide_options *options, saker_decision *const *decisions,
                              saker_error *errors, saker_error *error) {
    double start = sk_seconds();
    sk_reading *readings = calloc(count + 1, sizeof *readings);
    if (!readings)
        return sk_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        readings[i] = (sk_reading){
            .text = texts[i], .probabilities = decisions[i]->probabilities, .error = &errors[i]};
    saker_step_options step_options = {sizeof step_options, options->cancel, options->user};
    saker_status status =
        decider->calibrator->read(decider->calibrator, readings, count, &step_options, error);
    charge_readings(readings, count, sk_seconds() - start, decisions);
    free(readings);
    return status;
}

static saker_status conclude(const sk_calibrator *calibrator, double error_rate,
                             saker_decision *decision, saker_error *error) {
    decision->info.calibrated = calibrator != NULL;
    if (calibrator && calibrator->rescale)
        calibrator->rescale(calibrator, decision->probabilities);
    if (calibrator && decision->in_set)
        calibrator->mark_sets(calibrator, decision->probabilities, error_rate, decision->in_set);
    return sk_decision_conclude(decision, error);
}

static saker_status decide_all(saker_decider *decider, const saker_text *texts, size_t count,
                               const saker_decide_options *given, saker_decision **decisions,
                               saker_error *errors, saker_error *error) {
    saker_decide_options options;
    SK_TRY(read_options(decider, given, &options, error));
    for (size_t i = 0; i < count; i++)
        SK_TRY(sk_decision_create(decider->schema, &options, &decisions[i], error));
    SK_TRY((has_heads(decider) ? run_heads : sk_pass_run)(decider, texts, count, &options,
                                                          decisions, errors, error));
    for (size_t i = 0; i < count; i++)
        if (errors[i].status == SAKER_OK)
            conclude(decider->calibrator, options.error_rate, decisions[i], &errors[i]);
    return SAKER_OK;
}

saker_status saker_decide_batch(saker_decider *decider, const saker_text *texts, size_t count,
                                const saker_decide_options *options, saker_decision **decisions,
                                saker_error *errors, saker_error *error) {
    for (size_t i = 0; i < count; i++) {
        decisions[i] = NULL;
        errors[i] = (saker_error){0};
    }
    saker_status status = decide_all(decider, texts, count, options, decisions, errors, error);
    for (size_t i = 0; i < count; i++) {
        if (status != SAKER_OK || errors[i].status != SAKER_OK) {
            saker_decision_free(decisions[i]);
            decisions[i] = NULL;
        }
    }
    return status;
}

saker_status saker_decide(saker_decider *decider, const char *text, size_t length,
                          const saker_decide_options *options, saker_decision **decision,
                          saker_error *error) {
    saker_error text_error;
    SK_TRY(saker_decide_batch(decider, &(saker_text){text, length}, 1, options, decision,
                              &text_error, error));
    if (error && text_error.status != SAKER_OK)
        *error = text_error;
    return text_error.status;
}
