/* Fitting a skip predictor: cut the text, choose the span, gather the states at its two ends, solve
 * for a linear map, train units on the rest, and judge the result on text that none of that saw. */
#include "engine/skip/fit/fit.h"

enum { DEFAULT_TOKENS = 32768, DEFAULT_HELD_OUT_WINDOWS = 8 };

saker_status sk_skip_progress(const sk_skip_fit *fit, const char *stage, size_t done,
                              size_t total) {
    const saker_skip_fit_options *options = &fit->options;
    if (stage && options->on_progress)
        options->on_progress(options->user, stage, (double)done / (double)total);
    if (options->cancel && options->cancel(options->user))
        return sk_fail(fit->error, SAKER_ERROR_CANCELLED, "cancelled");
    return SAKER_OK;
}

static saker_status read_options(sk_skip_fit *fit, const saker_skip_fit_options *given) {
    saker_skip_fit_options *options = &fit->options;
    SK_TRY(sk_options_read(options, sizeof *options, given, fit->error));
    if (options->max_tokens == 0)
        options->max_tokens = DEFAULT_TOKENS;
    if (options->held_out_windows == 0)
        options->held_out_windows = DEFAULT_HELD_OUT_WINDOWS;
    if (options->max_tokens < SAKER_MIN_SKIP_TEXT_TOKENS || options->held_out_windows < 0 ||
        options->held_out_windows > SAKER_MAX_HELD_OUT_WINDOWS)
        return sk_fail(fit->error, SAKER_ERROR_ARGUMENT,
                       "max_tokens must be %d or more, and held_out_windows from 0 to %d",
                       SAKER_MIN_SKIP_TEXT_TOKENS, SAKER_MAX_HELD_OUT_WINDOWS);
    return SAKER_OK;
}

/* `ends` are its states before and after the span, which are used up. */
static saker_status train(const sk_skip_fit *fit, sk_skip_goal *goal, const sk_dense ends[2],
                          sk_regression *regression) {
    size_t validating = fit->validating * fit->training.length;
    SK_TRY(sk_fit_linear(fit, ends[0], ends[1], validating, true, regression));
    SK_TRY(sk_fit_units(fit, regression));
    goal->report.training_tokens = ends->rows - validating;
    goal->report.inner_units = regression->up.columns;
    return sk_regression_predictor(fit, regression, goal->span, &goal->predictor);
}

static saker_status train_all(const sk_skip_fit *fit, sk_skip_goal *goals, size_t count,
                              sk_arena *states) {
    sk_dense ends[2 * SAKER_MAX_SKIP_SPANS];
    sk_tap taps[2 * SAKER_MAX_SKIP_SPANS];
    for (size_t i = 0; i < 2 * count; i++) {
        SK_TRY(sk_dense_create(fit, states, fit->training.count * fit->training.length, fit->stride,
                               &ends[i]));
        sk_span span = goals[i / 2].span;
        taps[i] = (sk_tap){i % 2 ? span.skip_to - 1 : span.exit_layer, ends[i].values};
    }
    SK_TRY(sk_gather_states(fit, "reading", fit->training, taps, 2 * count));
    for (size_t i = 0; i < count; i++) {
        sk_regression regression = {0};
        saker_status status = train(fit, &goals[i], &ends[2 * i], &regression);
        sk_arena_free(&regression.arena);
        SK_TRY(status);
    }
    return SAKER_OK;
}

/* The prompt's state is the same whichever predictor it measures, and so is the reference. */
static saker_status judge_predictor(const sk_skip_fit *fit, sk_windows window,
                                    const saker_predictor *predictor, sk_reference *reference,
                                    saker_skip_quality *quality) {
    SK_TRY(sk_run_prompt(fit, window, predictor, reference, quality));
    if (!reference->logits)
        SK_TRY(sk_run_reference(fit, window.length - window.length / 2, reference));
    return sk_compare_skipping(fit, reference, predictor, quality);
}

static saker_status judge_goal(const sk_skip_fit *fit, size_t index, sk_skip_goal *goal,
                               sk_reference *reference) {
    sk_windows window = sk_some_windows(fit->held_out, index, 1);
    saker_skip_fit_report *report = &goal->report;
    SK_TRY(
        judge_predictor(fit, window, goal->predictor, reference, &report->fitted_windows[index]));
    saker_predictor *bare;
    SK_TRY(sk_predictor_create(&fit->model->network, goal->span, &bare, fit->error));
    sk_predictor_seal(bare, &fit->model->network);
    saker_status status =
        judge_predictor(fit, window, bare, reference, &report->bare_windows[index]);
    saker_predictor_free(bare);
    return status;
}

static saker_status judge_all(const sk_skip_fit *fit, sk_skip_goal *goals, size_t count) {
    for (size_t index = 0; index < fit->held_out.count; index++) {
        sk_reference reference = {0};
        saker_status status = sk_skip_progress(fit, "judging", index, fit->held_out.count);
        for (size_t i = 0; status == SAKER_OK && i < count; i++)
            status = judge_goal(fit, index, &goals[i], &reference);
        sk_reference_free(&reference);
        SK_TRY(status);
    }
    return sk_skip_progress(fit, "judging", 1, 1);
}

static saker_skip_quality average(const saker_skip_quality *windows, size_t count) {
    saker_skip_quality mean = {0};
    for (size_t i = 0; i < count; i++) {
        mean.nci += windows[i].nci / (double)count;
        mean.fidelity += windows[i].fidelity / (double)count;
        mean.kl += windows[i].kl / (double)count;
        mean.top1_agreement += windows[i].top1_agreement / (double)count;
    }
    return mean;
}

static saker_status attach_report(const sk_skip_fit *fit, const sk_skip_goal *goal) {
    saker_skip_fit_report *report = sk_arena_alloc(&goal->predictor->arena, 1, sizeof *report);
    if (!report)
        return sk_fail_memory(fit->error);
    *report = goal->report;
    report->window_count = fit->held_out.count;
    report->window_tokens = fit->held_out.length;
    report->fitted = average(report->fitted_windows, report->window_count);
    report->bare = average(report->bare_windows, report->window_count);
    goal->predictor->report = report;
    return SAKER_OK;
}

const saker_skip_fit_report *saker_predictor_report(const saker_predictor *predictor) {
    return predictor->report;
}

static saker_status run(sk_skip_fit *fit, sk_bytes text, sk_skip_goal *goals, size_t count) {
    SK_TRY(sk_select_kernels(sk_isas, fit->model->backend->isa, &fit->compute.kernels, fit->error));
    SK_TRY(sk_cut_windows(fit, text));
    SK_TRY(sk_choose_spans(fit, goals, count));
    sk_arena states = {0};
    saker_status status = train_all(fit, goals, count, &states);
    sk_arena_free(&states);
    SK_TRY(status);
    SK_TRY(judge_all(fit, goals, count));
    for (size_t i = 0; i < count; i++)
        SK_TRY(attach_report(fit, &goals[i]));
    return SAKER_OK;
}

saker_status saker_predictor_fit(saker_model *model, const char *text, size_t length,
                                 const saker_skip_span *spans, size_t count,
                                 const saker_skip_fit_options *options,
                                 saker_predictor **predictors, saker_error *error) {
    for (size_t i = 0; i < count; i++)
        predictors[i] = NULL;
    if (!model || !text || !spans || count == 0 || count > SAKER_MAX_SKIP_SPANS)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a fit needs a model, a text and from 1 to %d spans", SAKER_MAX_SKIP_SPANS);
    size_t width = (size_t)model->network.shape.width;
    sk_skip_fit fit = {.model = model,
                       .compute.pool = model->pool,
                       .width = width,
                       .stride = SK_ROUND_UP(width, SK_MAX_GROUP),
                       .error = error};
    SK_TRY(read_options(&fit, options));
    sk_skip_goal *goals = sk_arena_alloc(&fit.arena, count, sizeof *goals);
    if (!goals)
        return sk_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        goals[i].wanted = spans[i];
    saker_status status = run(&fit, (sk_bytes){text, length}, goals, count);
    for (size_t i = 0; i < count; i++)
        if (status == SAKER_OK)
            predictors[i] = goals[i].predictor;
        else
            saker_predictor_free(goals[i].predictor);
    sk_arena_free(&fit.arena);
    return status;
}
