/* A profile at work: whether it suits a decider, and what it makes of a text. */
#include "engine/fit/profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "engine/fit/measures.h"
#include "engine/fit/scaling.h"

/* Another quantization of the same weights stays below this; docs/profiles.md has the figures. */
static const double most_drift = 0.2;

typedef struct calibrator {
    sk_calibrator base;
    const saker_profile *profile;
    sk_reader reader;
} calibrator;

static bool have_same_descriptions(const saker_field *a, const saker_field *b) {
    bool same = a->type == b->type && strcmp(a->description, b->description) == 0;
    for (size_t c = 0; c < a->choice_count && same; c++)
        same = strcmp(a->choice_descriptions[c], b->choice_descriptions[c]) == 0;
    return same;
}

static saker_status check_field(const saker_field *fitted, const saker_field *field, bool has_heads,
                                saker_error *error) {
    if (strcmp(fitted->name, field->name) != 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "it has the field \"%s\" where the schema has \"%s\"", fitted->name,
                       field->name);
    if (fitted->choice_count != field->choice_count)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "its \"%s\" has %zu choices, not %zu",
                       field->name, fitted->choice_count, field->choice_count);
    for (size_t c = 0; c < field->choice_count; c++)
        if (strcmp(fitted->choices[c], field->choices[c]) != 0)
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                           "its \"%s\" has the choice \"%s\" where the schema has \"%s\"",
                           field->name, fitted->choices[c], field->choices[c]);
    if (!has_heads && !have_same_descriptions(fitted, field))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "its \"%s\" has other descriptions",
                       field->name);
    return SAKER_OK;
}

static saker_status check_schema(const saker_profile *profile, const saker_schema *schema,
                                 saker_error *error) {
    size_t count = saker_schema_field_count(schema);
    for (size_t i = 0; i < SK_MIN(count, profile->schema->field_count); i++)
        SK_TRY(check_field(&profile->schema->fields[i].shown, saker_schema_field(schema, i),
                           profile->has_heads, error));
    if (count > profile->schema->field_count)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "it lacks the field \"%s\"",
                       saker_schema_field(schema, profile->schema->field_count)->name);
    if (count < profile->schema->field_count)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "it also has the field \"%s\"",
                       profile->schema->fields[count].shown.name);
    return SAKER_OK;
}

static saker_status check_shape(const saker_profile *profile, const saker_model *model,
                                saker_error *error) {
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    if (info.layers != profile->layers || info.width != profile->view.width)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "the profile was fitted for another model: a %s with %d layers of width %d, "
                       "not a %s with %d of %d",
                       profile->family, profile->layers, profile->view.width, info.family,
                       info.layers, info.width);
    return SAKER_OK;
}

/* What matters is the states that a model computes, not the bytes of its weights. */
static saker_status check_states(const calibrator *self, saker_error *error) {
    sk_view view = sk_probe_view(&self->profile->view);
    float *probes = calloc(SK_PROBES * sk_view_size(&view), sizeof *probes);
    if (!probes)
        return sk_fail_memory(error);
    saker_status status = sk_reader_probe(&self->reader, NULL, probes, error);
    double drift = sk_probe_drift(&view, self->profile->probes, probes);
    free(probes);
    SK_TRY(status);
    if (!(drift <= most_drift))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "the profile was fitted for another model: this one has its shape, but "
                       "other weights, another chat template or a very different precision");
    return SAKER_OK;
}

void sk_profile_normalize(const saker_profile *profile, float *states) {
    static const double shares[SK_POOLINGS] = {
        [SK_MEAN] = 0.4, [SK_MIDRANGE] = 0.4, [SK_LAST_TOKEN] = 0.2};
    size_t block = sk_view_block(&profile->view), size = sk_view_size(&profile->view);
    for (size_t first = 0; first < size; first += block) {
        double squares = 0;
        for (size_t i = first; i < first + block; i++) {
            states[i] = (states[i] - profile->means[i]) * profile->gains[i];
            squares += (double)states[i] * states[i];
        }
        double share = shares[first * SK_POOLINGS / size] / profile->view.tap_count;
        double factor = squares > 0 ? sqrt(share / squares) : 0;
        for (size_t i = first; i < first + block; i++)
            states[i] = (float)(states[i] * factor);
    }
}

static void apply_heads(const saker_profile *profile, const float *features,
                        double *probabilities) {
    size_t size = sk_view_size(&profile->view);
    for (size_t f = 0; f < profile->schema->field_count; f++) {
        const sk_fitted_field *field = &profile->fields[f];
        size_t choices = profile->schema->fields[f].shown.choice_count;
        memset(probabilities, 0, choices * sizeof *probabilities);
        for (size_t c = 0; c + 1 < choices; c++)
            for (size_t i = 0; i < size; i++)
                probabilities[c] += (double)field->weights[c * size + i] * features[i];
        sk_scaling_apply(field->scaling, probabilities, choices, probabilities);
        probabilities += choices;
    }
}

static saker_status read_texts(sk_calibrator *base, sk_reading *readings, size_t count,
                               const saker_step_options *options, saker_error *error) {
    enum { BATCH = 64 };
    const calibrator *self = (calibrator *)base;
    size_t size = sk_view_size(&self->profile->view);
    float *states = calloc(SK_MIN(count, (size_t)BATCH) * size + 1, sizeof *states);
    saker_status status = states ? SAKER_OK : sk_fail_memory(error);
    for (size_t first = 0; first < count && status == SAKER_OK; first += BATCH) {
        size_t taken = SK_MIN(count - first, (size_t)BATCH);
        status = sk_reader_read(&self->reader, readings + first, taken, options, states, error);
        for (size_t i = 0; i < taken && status == SAKER_OK; i++) {
            if (readings[first + i].error->status != SAKER_OK)
                continue;
            sk_profile_normalize(self->profile, states + i * size);
            apply_heads(self->profile, states + i * size, readings[first + i].probabilities);
        }
    }
    free(states);
    return status;
}

static void rescale(const sk_calibrator *base, double *probabilities) {
    const saker_profile *profile = ((const calibrator *)base)->profile;
    for (size_t f = 0; f < profile->schema->field_count; f++) {
        const sk_fitted_field *field = &profile->fields[f];
        size_t choices = profile->schema->fields[f].shown.choice_count;
        for (size_t c = 0; c < choices; c++)
            probabilities[c] = sk_log_probability(probabilities[c]);
        sk_scaling_apply(field->scaling, probabilities, choices, probabilities);
        probabilities += choices;
    }
}

/* A new text's right choice is as likely to fall in any of the n + 1 gaps that the examples' leave,
 * so a set that gives up the lowest k gaps errs k / (n + 1) of the time. */
static void mark_sets(const sk_calibrator *base, const double *probabilities, double error_rate,
                      bool *in_set) {
    const saker_profile *profile = ((const calibrator *)base)->profile;
    for (size_t f = 0; f < profile->schema->field_count; f++) {
        const sk_fitted_field *field = &profile->fields[f];
        size_t choices = profile->schema->fields[f].shown.choice_count;
        size_t gaps = (size_t)(error_rate * (double)(field->truth_count + 1));
        double least = gaps ? field->truths[SK_MIN(gaps, field->truth_count) - 1] : 0;
        for (size_t c = 0; c < choices; c++)
            *in_set++ = *probabilities++ >= least;
    }
}

static void close_calibrator(sk_calibrator *base) {
    sk_reader_close(&((calibrator *)base)->reader);
    free(base);
}

static saker_status open_calibrator(const saker_profile *profile, saker_model *model,
                                    const saker_schema *schema, size_t max_context,
                                    sk_calibrator **opened, saker_error *error) {
    SK_TRY(sk_error_context(check_schema(profile, schema, error), error,
                            "the profile was fitted for another schema"));
    SK_TRY(check_shape(profile, model, error));
    calibrator *self = malloc(sizeof *self);
    if (!self)
        return sk_fail_memory(error);
    *self = (calibrator){{.mark_sets = mark_sets, .close = close_calibrator}, .profile = profile};
    saker_status status = sk_reader_open(&self->reader, model, &profile->view, max_context, error);
    if (status == SAKER_OK)
        status = check_states(self, error);
    if (status != SAKER_OK) {
        close_calibrator(&self->base);
        return status;
    }
    for (size_t f = 0; f < profile->schema->field_count; f++)
        self->base.examples = SK_MAX(self->base.examples, profile->fields[f].truth_count);
    if (profile->has_heads) {
        self->base.read = read_texts;
        self->base.cached_tokens = sk_frame_cached_tokens(self->reader.frame);
    } else {
        self->base.rescale = rescale;
        sk_reader_close(&self->reader);
    }
    *opened = &self->base;
    return SAKER_OK;
}

saker_status sk_profile_create(saker_profile **profile, saker_error *error) {
    *profile = calloc(1, sizeof **profile);
    if (!*profile)
        return sk_fail_memory(error);
    (*profile)->base.open = open_calibrator;
    return SAKER_OK;
}

void saker_profile_free(saker_profile *profile) {
    if (!profile)
        return;
    saker_schema_free(profile->schema);
    sk_arena_free(&profile->arena);
    free(profile);
}

const saker_schema *saker_profile_schema(const saker_profile *profile) {
    return profile->schema;
}

const char *saker_profile_report(const saker_profile *profile) {
    return profile->report;
}
