/* What a fit chose and measured, as JSON. docs/profiles.md lists the members. */
#include <string.h>

#include "engine/fit/fit.h"
#include "text/reply/value_text.h"

/* Six decimals of a number that is not negative, whatever the locale; null for 0 / 0. */
static void put_ratio(sk_buffer *json, const char *key, double part, size_t whole) {
    const long long unit = 1000000;
    sk_buffer_printf(json, ", \"%s\": ", key);
    if (!whole) {
        sk_buffer_append_text(json, "null");
        return;
    }
    long long units = llround(part / (double)whole * (double)unit);
    sk_buffer_printf(json, "%lld.%06lld", units / unit, units % unit);
}

static void put_name(sk_buffer *json, const char *before, const char *name) {
    sk_buffer_append_text(json, before);
    sk_append_string(json, (sk_bytes){name, strlen(name)});
}

static void put_bins(sk_buffer *json, const sk_tally *tally) {
    sk_buffer_append_text(json, ", \"reliability\": [");
    for (size_t i = 0; i < SK_CONFIDENCE_BINS; i++) {
        const struct sk_confidence_bin *bin = &tally->bins[i];
        sk_buffer_printf(json, "%s{\"answers\": %zu", i ? ", " : "", bin->answers);
        put_ratio(json, "confidence", bin->confidence, bin->answers);
        put_ratio(json, "accuracy", (double)bin->correct, bin->answers);
        sk_buffer_append_text(json, "}");
    }
    sk_buffer_append_text(json, "]");
}

/* With `examples` it is a total of all fields, which has its bins. */
static void put_tally(sk_buffer *json, const char *key, sk_tally tally, size_t examples) {
    sk_buffer_printf(json, ", \"%s\": ", key);
    if (!tally.answers) {
        sk_buffer_append_text(json, "null");
        return;
    }
    sk_buffer_printf(json, "{\"answers\": %zu", tally.answers);
    put_ratio(json, "accuracy", (double)tally.correct, tally.answers);
    put_ratio(json, "f1", 2 * (double)tally.true_both, tally.true_answers + tally.true_labels);
    put_ratio(json, "calibration_error", sk_tally_confidence_gap(&tally), tally.answers);
    put_ratio(json, "log_loss", tally.log_loss, tally.answers);
    if (examples) {
        sk_buffer_printf(json, ", \"examples\": %zu", examples);
        put_bins(json, &tally);
    }
    sk_buffer_append_text(json, "}");
}

static void put_total(sk_buffer *json, const char *key, const sk_fit *fit,
                      const sk_answers *answers, const sk_answers *among) {
    put_tally(json, key, sk_answers_total(fit, answers, among), among->count);
}

static void put_field(sk_buffer *json, const sk_fit *fit, size_t f) {
    const sk_field *field = &fit->schema->fields[f];
    sk_buffer_printf(json, "%s{\"name\": %s", f ? ", " : "", field->key);
    if (fit->profile->has_heads) {
        put_name(json, ", \"head\": ", fit->head_choices[f].discriminant ? "lda" : "ridge");
        put_ratio(json, "penalty", fit->head_choices[f].penalty, 1);
    }
    sk_tally before = {0}, after = {0};
    sk_answers_tally(fit, &fit->unfitted, &fit->unfitted, f, &before);
    sk_answers_tally(fit, sk_fit_winner(fit), sk_fit_winner(fit), f, &after);
    put_tally(json, "before", before, 0);
    put_tally(json, "after", after, 0);
    sk_buffer_append_text(json, ", \"examples\": {");
    for (size_t c = 0; c < field->shown.choice_count; c++) {
        put_name(json, c ? ", " : "", field->shown.choices[c]);
        sk_buffer_printf(json, ": %zu", fit->label_counts[field->first_choice + c]);
    }
    sk_buffer_append_text(json, "}}");
}

static void put_method(sk_buffer *json, const saker_profile *profile) {
    const sk_view *view = &profile->view;
    put_name(json, "{\"method\": ", profile->has_heads ? "heads" : "scaling");
    sk_buffer_printf(json, ", \"model_layers\": %d, \"layers\": [", profile->layers);
    for (int32_t i = 0; profile->has_heads && i < view->tap_count; i++)
        sk_buffer_printf(json, "%s%d", i ? ", " : "", view->taps[i]);
    sk_buffer_append_text(json, "]");
}

saker_status sk_fit_report(const sk_fit *fit) {
    sk_buffer json = {0};
    put_method(&json, fit->profile);
    sk_buffer_printf(&json, ", \"examples\": %zu", sk_fit_winner(fit)->count);
    put_total(&json, "before", fit, &fit->unfitted, &fit->unfitted);
    put_total(&json, "with_scaling", fit, &fit->scaled, &fit->unfitted);
    put_total(&json, "with_heads", fit, &fit->heads, &fit->unfitted);
    put_total(&json, "after", fit, sk_fit_winner(fit), sk_fit_winner(fit));
    sk_buffer_append_text(&json, ", \"fields\": [");
    for (size_t f = 0; f < fit->schema->field_count; f++)
        put_field(&json, fit, f);
    sk_buffer_append_text(&json, "]}");
    if (!json.failed)
        fit->profile->report = sk_arena_copy(&fit->profile->arena, json.data, json.size);
    sk_buffer_free(&json);
    return fit->profile->report ? SAKER_OK : sk_fail_memory(fit->error);
}
