/* Choosing the span. The states of every layer are gathered once, for a little of the text. Each
 * candidate gets a linear predictor from those, and is judged by the logits that it leads to. */
#include <math.h>

#include "engine/skip/fit/fit.h"

enum { SURVEY_WINDOWS = 8, JUDGING_WINDOWS = 2, PLACES = 6, MAX_SURVEY_BYTES = 1 << 30 };

/* Of all layers. Published methods keep a model's quality up to about the last. */
static const double shares[] = {0.1, 0.175, 0.25};

/* A longer span is taken while its trial stays below this, which the full fit improves on. */
static const double tolerable_kl = 0.35;

/* Those of one goal. */
typedef struct candidates {
    sk_span spans[SK_COUNT(shares)][PLACES]; /* by rising length */
    size_t counts[SK_COUNT(shares)], lengths, total;
} candidates;

typedef struct survey {
    const sk_skip_fit *fit;
    sk_arena arena;
    size_t tried, total;
    float **states; /* by layer, where a candidate needs them */
    sk_dense before, after;
    sk_reference references[JUDGING_WINDOWS];
    size_t reference_count;
} survey;

static bool is_allowed(const sk_network *network, saker_skip_span wanted, sk_span span) {
    return (wanted.exit_layer == SAKER_ANY_LAYER || wanted.exit_layer == span.exit_layer) &&
           (wanted.skip_to == SAKER_ANY_LAYER || wanted.skip_to == span.skip_to) &&
           sk_check_span(network, span, NULL) == SAKER_OK;
}

/* Adds spans of one length, from the middles of equal runs of those that are allowed. */
static void add_candidates(candidates *self, const sk_network *network, saker_skip_span wanted,
                           int32_t skipped) {
    size_t allowed = 0, count = 0;
    for (int32_t layer = 0; layer < network->shape.layers; layer++)
        allowed += is_allowed(network, wanted, (sk_span){layer, layer + skipped + 1});
    size_t places = SK_MIN(allowed, (size_t)PLACES), index = 0;
    for (int32_t layer = 0; count < places; layer++) {
        sk_span span = {layer, layer + skipped + 1};
        if (is_allowed(network, wanted, span) &&
            index++ == (2 * count + 1) * allowed / (2 * places))
            self->spans[self->lengths][count++] = span;
    }
    self->counts[self->lengths] = count;
    self->lengths += count > 0;
    self->total += count;
}

static saker_status list_candidates(candidates *self, const sk_network *network,
                                    saker_skip_span wanted, saker_error *error) {
    int32_t layers = network->shape.layers, group = SK_MAX(network->layer_group, 1);
    int32_t given = wanted.skipped_layers, last = 0;
    if (wanted.exit_layer != SAKER_ANY_LAYER && wanted.skip_to != SAKER_ANY_LAYER) {
        sk_span span = {wanted.exit_layer, wanted.skip_to};
        SK_TRY(sk_check_span(network, span, error));
        given = given ? given : sk_span_layers(span);
    }
    if (given > 0 && given < layers)
        add_candidates(self, network, wanted, given);
    for (size_t i = 0; !given && i < SK_COUNT(shares); i++) {
        int32_t skipped = group * SK_MAX((int32_t)lround(shares[i] * layers / group), 1);
        if (skipped > last)
            add_candidates(self, network, wanted, skipped);
        last = skipped;
    }
    /* A layer that was given, or layers that go together, may rule out all of those. */
    for (int32_t skipped = last; !self->total && skipped > 0; skipped--)
        add_candidates(self, network, wanted, skipped);
    for (int32_t skipped = last; !given && !self->total && skipped < layers; skipped++)
        add_candidates(self, network, wanted, skipped);
    if (self->total)
        return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_ARGUMENT,
                   "this model of %d layers has no span to skip like the one asked for; the first "
                   "and the last layer always run%s",
                   layers,
                   group > 1 || network->has_indexer ? ", and layers that share keys go together"
                                                     : "");
}

static void add_tap(sk_tap *taps, size_t *count, int32_t layer) {
    for (size_t i = 0; i < *count; i++)
        if (taps[i].layer == layer)
            return;
    taps[(*count)++].layer = layer;
}

static saker_status gather(survey *self, const candidates *lists, size_t list_count) {
    const sk_skip_fit *fit = self->fit;
    size_t layers = (size_t)fit->model->network.shape.layers, count = 0;
    sk_tap *taps = sk_arena_alloc(&self->arena, layers, sizeof *taps);
    self->states = sk_arena_alloc(&self->arena, layers, sizeof *self->states);
    if (!taps || !self->states)
        return sk_fail_memory(fit->error);
    for (const candidates *list = lists; list < lists + list_count; list++)
        for (size_t length = 0; list->total > 1 && length < list->lengths; length++)
            for (size_t i = 0; i < list->counts[length]; i++) {
                add_tap(taps, &count, list->spans[length][i].exit_layer);
                add_tap(taps, &count, list->spans[length][i].skip_to - 1);
            }

    size_t window_bytes = fit->training.length * count * fit->stride * sizeof(float);
    size_t most = SK_MIN((size_t)SURVEY_WINDOWS, MAX_SURVEY_BYTES / (window_bytes + 1) + 1);
    sk_windows windows = sk_some_windows(fit->training, fit->validating, most);
    size_t rows = windows.count * windows.length;
    for (size_t i = 0; i < count; i++) {
        sk_dense states;
        SK_TRY(sk_dense_create(fit, &self->arena, rows, fit->stride, &states));
        taps[i].states = self->states[taps[i].layer] = states.values;
    }
    SK_TRY(sk_dense_create(fit, &self->arena, rows, fit->stride, &self->before));
    SK_TRY(sk_dense_create(fit, &self->arena, rows, fit->stride, &self->after));
    return sk_gather_states(fit, "surveying", windows, taps, count);
}

static saker_status run_references(survey *self) {
    const sk_skip_fit *fit = self->fit;
    self->reference_count = SK_MIN(fit->validating, (size_t)JUDGING_WINDOWS);
    for (size_t i = 0; i < self->reference_count; i++) {
        sk_windows window = sk_some_windows(fit->training, i, 1);
        SK_TRY(sk_run_prompt(fit, window, NULL, &self->references[i], NULL));
        SK_TRY(sk_run_reference(fit, SK_CEIL_DIV(window.length, 4), &self->references[i]));
    }
    return SAKER_OK;
}

static saker_status try_span(const survey *self, sk_span span, double *kl) {
    sk_dense states = self->before;
    states.values = self->states[span.exit_layer];
    sk_dense_copy(self->before, states);
    states.values = self->states[span.skip_to - 1];
    sk_dense_copy(self->after, states);
    sk_regression regression;
    saker_predictor *predictor = NULL;
    saker_status status =
        sk_fit_linear(self->fit, self->before, self->after, 0, false, &regression);
    if (status == SAKER_OK)
        status = sk_regression_predictor(self->fit, &regression, span, &predictor);
    *kl = 0;
    for (size_t i = 0; status == SAKER_OK && i < self->reference_count; i++) {
        saker_skip_quality quality;
        status = sk_compare_skipping(self->fit, &self->references[i], predictor, &quality);
        *kl += quality.kl / (double)self->reference_count;
    }
    saker_predictor_free(predictor);
    sk_arena_free(&regression.arena);
    return status;
}

static saker_status try_length(survey *self, const sk_span *spans, size_t count,
                               saker_skip_fit_report *report, saker_skip_trial *best) {
    for (size_t i = 0; i < count; i++) {
        SK_TRY(sk_skip_progress(self->fit, "choosing", self->tried++, self->total));
        saker_skip_trial trial = {spans[i].exit_layer, spans[i].skip_to, 0};
        SK_TRY(try_span(self, spans[i], &trial.kl));
        report->trials[report->trial_count++] = trial;
        if (i == 0 || trial.kl < best->kl)
            *best = trial;
    }
    return SAKER_OK;
}

static saker_status choose(survey *self, const candidates *list, sk_skip_goal *goal) {
    _Static_assert(SK_COUNT(shares) * PLACES <= SAKER_MAX_SKIP_TRIALS, "each is reported");
    bool tolerable = true;
    for (size_t length = 0; tolerable && length < list->lengths; length++) {
        saker_skip_trial best = {0};
        SK_TRY(try_length(self, list->spans[length], list->counts[length], &goal->report, &best));
        tolerable = best.kl < tolerable_kl;
        if (tolerable || length == 0)
            goal->span = (sk_span){best.exit_layer, best.skip_to};
    }
    return SAKER_OK;
}

static saker_status choose_all(survey *self, sk_skip_goal *goals, size_t count) {
    candidates lists[SAKER_MAX_SKIP_SPANS] = {0};
    for (size_t i = 0; i < count; i++) {
        SK_TRY(list_candidates(&lists[i], &self->fit->model->network, goals[i].wanted,
                               self->fit->error));
        goals[i].span = lists[i].spans[0][0];
        self->total += lists[i].total > 1 ? lists[i].total : 0;
    }
    if (!self->total)
        return SAKER_OK;
    SK_TRY(gather(self, lists, count));
    SK_TRY(run_references(self));
    for (size_t i = 0; i < count; i++)
        if (lists[i].total > 1)
            SK_TRY(choose(self, &lists[i], &goals[i]));
    return sk_skip_progress(self->fit, "choosing", 1, 1);
}

saker_status sk_choose_spans(const sk_skip_fit *fit, sk_skip_goal *goals, size_t count) {
    survey self = {.fit = fit};
    saker_status status = choose_all(&self, goals, count);
    for (size_t i = 0; i < self.reference_count; i++)
        sk_reference_free(&self.references[i]);
    sk_arena_free(&self.arena);
    return status;
}
