/* The model's own answers to the examples, as they are and with a fitted scaling. */
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "engine/fit/fit.h"

/* An answer can cost hundreds of tokens where the heads' pass costs a dozen at half the depth. So a
 * sample ends when it has cost as much as that pass, though not before these. */
enum { LEAST_TOKENS = 8192, LEAST_EXAMPLES = 24, BATCH = 4 };

static void keep_decision(sk_fit *fit, size_t example, const saker_decision *decision) {
    for (size_t f = 0; f < fit->schema->field_count; f++)
        memcpy(sk_answer(fit, &fit->unfitted, example, f),
               saker_decision_answer(decision, f)->probabilities,
               fit->schema->fields[f].shown.choice_count * sizeof(double));
    fit->unfitted.given[example] = fit->scaled.given[example] = true;
    fit->scaled.count = ++fit->unfitted.count;
}

/* Adds its cost to `*tokens`. Beside heads, a text that only the long prompt cannot take is no bad
 * example. */
static saker_status answer_batch(sk_fit *fit, size_t count, size_t *tokens) {
    const sk_example *examples = fit->examples + fit->examples_tried;
    saker_text texts[BATCH] = {0};
    saker_decision *decisions[BATCH];
    saker_error errors[BATCH];
    for (size_t i = 0; i < count; i++)
        texts[i] = examples[i].text;
    /* A scaling is applied to corrected answers, whatever the model's precision. */
    saker_decide_options options = {.size = sizeof options,
                                    .expand_all = true,
                                    .remove_bias = true,
                                    .cancel = fit->options.cancel,
                                    .user = fit->options.user};
    SK_TRY(saker_decide_batch(fit->decider, texts, count, &options, decisions, errors, fit->error));
    saker_status status = SAKER_OK;
    for (size_t i = 0; i < count; i++) {
        if (decisions[i]) {
            saker_decision_info info = {.size = sizeof info};
            saker_decision_describe(decisions[i], &info);
            keep_decision(fit, fit->examples_tried + i, decisions[i]);
            if (fit->unfitted.count > 1) /* the first pays for the schema */
                *tokens += info.prompt_tokens - info.reused_tokens + info.suffix_tokens;
        } else if (status == SAKER_OK &&
                   (!fit->heads.count || errors[i].status != SAKER_ERROR_LIMIT)) {
            status = sk_fit_reject(fit, &examples[i], &errors[i]);
        }
        saker_decision_free(decisions[i]);
    }
    fit->examples_tried += count;
    return status;
}

static saker_status answer_examples(sk_fit *fit, bool all) {
    size_t asked = all ? fit->count : (size_t)fit->options.baseline_examples;
    size_t most = asked ? SK_MIN(asked, fit->count) : fit->count, tokens = 0;
    double budget = asked ? INFINITY : (double)SK_MAX(fit->tokens_read / 2, (size_t)LEAST_TOKENS);
    for (;;) {
        double taken = (double)fit->examples_tried;
        double done =
            fmax(taken / (double)most, fmin((double)tokens / budget, taken / LEAST_EXAMPLES));
        SK_TRY(sk_fit_progress(fit, "answering without a profile", fmin(done, 1)));
        if (done >= 1)
            return SAKER_OK;
        SK_TRY(answer_batch(fit, SK_MIN(most - fit->examples_tried, (size_t)BATCH), &tokens));
    }
}

static saker_status scale_field(sk_fit *fit, size_t field) {
    size_t choices = fit->schema->fields[field].shown.choice_count, filled = 0;
    double *scores = calloc(fit->count, choices * sizeof *scores);
    if (!scores)
        return sk_fail_memory(fit->error);
    for (size_t i = 0; i < fit->count; i++)
        for (size_t c = 0; c < choices && sk_is_judged(fit, &fit->unfitted, i, field); c++)
            scores[filled++] = sk_log_probability(sk_answer(fit, &fit->unfitted, i, field)[c]);
    saker_status status = sk_answers_scale(fit, &fit->scaled, field, scores);
    free(scores);
    return status;
}

saker_status sk_fit_baseline(sk_fit *fit, bool all) {
    if (!fit->unfitted.probabilities) {
        SK_TRY(sk_answers_create(fit, &fit->unfitted));
        SK_TRY(sk_answers_create(fit, &fit->scaled));
    }
    SK_TRY(answer_examples(fit, all));
    for (size_t field = 0; field < fit->schema->field_count; field++)
        SK_TRY(scale_field(fit, field));
    return SAKER_OK;
}
