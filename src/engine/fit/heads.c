/* Choosing each field's head by its leave-one-out loss. */
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/number.h"
#include "engine/fit/fit.h"
#include "engine/fit/scaling.h"

/* Features have length 1. */
static const double penalties[] = {0.01, 0.03, 0.1, 0.3, 1, 3};

/* One field's examples, and the best head so far. */
typedef struct contest {
    size_t *rows;    /* [count] of the features: `judged` examples, then choices' names */
    int32_t *labels; /* [count] */
    size_t count, judged;
    double loss;
    double *scores;     /* [judged][choices], held out */
    double *intercepts; /* [choices] */
    bool is_decided;
} contest;

typedef struct search {
    sk_fit *fit;
    sk_compute compute;
    sk_square gram;
    contest *contests; /* [fields] */
    size_t trials;     /* of a penalty for a field, so far */
    sk_arena arena;
    sk_arena dual_arena, head_arena; /* of the factorization and the head in hand */
} search;

static saker_status standardize(sk_fit *fit) {
    saker_profile *profile = fit->profile;
    sk_features features = fit->features;
    profile->means = sk_arena_alloc(&profile->arena, features.size, sizeof(float));
    profile->gains = sk_arena_alloc(&profile->arena, features.size, sizeof(float));
    if (!profile->means || !profile->gains)
        return sk_fail_memory(fit->error);
    for (size_t i = 0; i < features.size; i++) {
        double mean = 0, variance = 0;
        for (size_t row = 0; row < fit->count; row++)
            mean += features.values[row * features.size + i];
        mean /= (double)fit->count;
        for (size_t row = 0; row < fit->count; row++) {
            double deviation = features.values[row * features.size + i] - mean;
            variance += deviation * deviation / (double)fit->count;
        }
        if (!isfinite(variance))
            return sk_fail(fit->error, SAKER_ERROR_FORMAT, "the model's states are not finite");
        profile->means[i] = (float)mean;
        profile->gains[i] = variance > FLT_MIN ? (float)(1 / sqrt(variance)) : 0;
    }
    for (size_t row = 0; row < features.count; row++)
        sk_profile_normalize(profile, features.values + row * features.size);
    return SAKER_OK;
}

static saker_status enter_field(search *self, size_t f) {
    sk_fit *fit = self->fit;
    const sk_field *field = &fit->schema->fields[f];
    size_t choices = field->shown.choice_count;
    contest *entry = &self->contests[f];
    *entry =
        (contest){.rows = sk_arena_alloc(&self->arena, fit->count + choices, sizeof(size_t)),
                  .labels = sk_arena_alloc(&self->arena, fit->count + choices, sizeof(int32_t)),
                  .scores = sk_arena_alloc(&self->arena, fit->count, choices * sizeof(double)),
                  .intercepts = sk_arena_alloc(&self->arena, choices, sizeof(double)),
                  .loss = INFINITY};
    float *weights = fit->profile->fields[f].weights =
        sk_arena_alloc(&fit->profile->arena, choices - 1, fit->features.size * sizeof *weights);
    if (!entry->rows || !entry->labels || !entry->scores || !entry->intercepts || !weights)
        return sk_fail_memory(fit->error);
    for (size_t i = 0; i < fit->count; i++)
        if (sk_is_judged(fit, &fit->heads, i, f)) {
            entry->rows[entry->count] = i;
            entry->labels[entry->count++] = fit->examples[i].labels[f];
        }
    entry->judged = entry->count;
    for (size_t c = 0; c < choices; c++)
        if (fit->name_rows[field->first_choice + c]) {
            entry->rows[entry->count] = fit->name_rows[field->first_choice + c];
            entry->labels[entry->count++] = (int32_t)c;
        }
    return SAKER_OK;
}

/* Turns coefficients into weights, relative to the last choice's. */
static saker_status keep_weights(search *self, size_t field, const sk_dual_head *head) {
    const contest *entry = &self->contests[field];
    sk_features features = self->fit->features;
    size_t last = head->choices - 1;
    float *coefficients = sk_arena_alloc(&self->head_arena, last, features.count * sizeof(float));
    if (!coefficients)
        return sk_fail_memory(self->fit->error);
    for (size_t i = 0; i < entry->count; i++) {
        const double *row = head->coefficients + i * head->choices;
        for (size_t c = 0; c < last; c++)
            coefficients[c * features.count + entry->rows[i]] = (float)(row[c] - row[last]);
    }
    float *weights = self->fit->profile->fields[field].weights;
    memset(weights, 0, last * features.size * sizeof *weights);
    sk_add_product(self->compute.kernels, (sk_gemm){.m = last,
                                                    .n = features.size,
                                                    .k = features.count,
                                                    .a = coefficients,
                                                    .a_stride = features.count,
                                                    .b = features.values,
                                                    .b_stride = features.size,
                                                    .c = weights,
                                                    .c_stride = features.size});
    return SAKER_OK;
}

static saker_status judge(search *self, size_t field, const sk_dual_head *head,
                          sk_head_choice choice) {
    const double bias_penalty = head->choices > 2 ? 3 : 0.1;
    contest *entry = &self->contests[field];
    sk_scored data = {head->held_out, entry->labels, entry->judged, head->choices};
    double loss, *scaling = sk_arena_alloc(&self->head_arena, head->choices + 1, sizeof *scaling);
    if (!scaling)
        return sk_fail_memory(self->fit->error);
    SK_TRY(sk_scaling_fit(&data, bias_penalty, scaling, &loss, self->fit->error));
    if (!(loss < entry->loss))
        return SAKER_OK;
    entry->loss = loss;
    memcpy(entry->scores, head->held_out, entry->judged * head->choices * sizeof(double));
    memcpy(entry->intercepts, head->intercepts, head->choices * sizeof(double));
    self->fit->head_choices[field] = choice;
    return keep_weights(self, field, head);
}

static saker_status try_heads(search *self, size_t field, const sk_dual *dual) {
    sk_fit *fit = self->fit;
    sk_dual_head head = {.labels = self->contests[field].labels,
                         .choices = fit->schema->fields[field].shown.choice_count};
    sk_arena_free(&self->head_arena);
    SK_TRY(sk_dual_ridge(dual, &self->head_arena, &head, fit->error));
    SK_TRY(judge(self, field, &head, (sk_head_choice){false, dual->penalty}));
    if (head.choices > 2) { /* for two, the discriminant has the direction of the ridge */
        SK_TRY(sk_dual_discriminate(dual, &self->head_arena, &head, fit->error));
        SK_TRY(judge(self, field, &head, (sk_head_choice){true, dual->penalty}));
    }
    size_t all_trials = fit->schema->field_count * SK_COUNT(penalties);
    return sk_fit_progress(fit, "fitting heads", (double)++self->trials / (double)all_trials);
}

static bool have_same_rows(const contest *a, const contest *b) {
    return a->count == b->count && memcmp(a->rows, b->rows, a->count * sizeof *a->rows) == 0;
}

/* Fields that are labelled on the same rows share each factorization. */
static saker_status decide_group(search *self, size_t first) {
    const contest *leader = &self->contests[first];
    for (size_t p = 0; p < SK_COUNT(penalties); p++) {
        sk_dual dual;
        sk_arena_free(&self->dual_arena);
        SK_TRY(sk_dual_factor(&self->compute, self->gram, leader->rows, leader->count, penalties[p],
                              &self->dual_arena, &dual, self->fit->error));
        for (size_t f = first; f < self->fit->schema->field_count; f++)
            if (have_same_rows(leader, &self->contests[f])) {
                SK_TRY(try_heads(self, f, &dual));
                self->contests[f].is_decided = true;
            }
    }
    return SAKER_OK;
}

/* The winner's intercepts become part of its scaling's biases. */
static saker_status calibrate(const search *self, size_t field) {
    sk_fit *fit = self->fit;
    const contest *entry = &self->contests[field];
    SK_TRY(sk_answers_scale(fit, &fit->heads, field, entry->scores));
    size_t choices = fit->schema->fields[field].shown.choice_count;
    double *scaling = fit->heads.scalings[field];
    for (size_t c = 0; c < choices; c++)
        scaling[c] += scaling[choices] * entry->intercepts[c];
    return SAKER_OK;
}

static saker_status run_search(search *self) {
    sk_fit *fit = self->fit;
    size_t fields = fit->schema->field_count;
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(fit->model, &info);
    SK_TRY(sk_select_kernels(sk_isas, info.isa, &self->compute.kernels, fit->error));
    /* The model's own pool would keep others' steps waiting. */
    SK_TRY(sk_pool_create(info.threads, &self->compute.pool, fit->error));
    SK_TRY(sk_gram(&self->compute, fit->features, &self->arena, &self->gram, fit->error));

    self->contests = sk_arena_alloc(&self->arena, fields, sizeof *self->contests);
    fit->head_choices = sk_arena_alloc(&fit->arena, fields, sizeof *fit->head_choices);
    if (!self->contests || !fit->head_choices)
        return sk_fail_memory(fit->error);
    for (size_t f = 0; f < fields; f++)
        SK_TRY(enter_field(self, f));
    for (size_t f = 0; f < fields; f++) {
        if (!self->contests[f].is_decided)
            SK_TRY(decide_group(self, f));
        SK_TRY(calibrate(self, f));
    }
    return SAKER_OK;
}

saker_status sk_fit_heads(sk_fit *fit) {
    SK_TRY(sk_fit_progress(fit, "fitting heads", 0));
    SK_TRY(standardize(fit));
    SK_TRY(sk_answers_create(fit, &fit->heads));
    memset(fit->heads.given, true, fit->count);
    fit->heads.count = fit->count;
    search self = {.fit = fit};
    saker_status status = run_search(&self);
    sk_pool_free(self.compute.pool);
    sk_arena_free(&self.arena);
    sk_arena_free(&self.dual_arena);
    sk_arena_free(&self.head_arena);
    return status;
}
