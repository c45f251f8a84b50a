/* The examples of a fit: checking them, and reading their states. */
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/number.h"
#include "engine/fit/fit.h"

enum {
    BATCH = 32,
    /* A choice with fewer examples gets one more, made of its name and description. So it can be
     * chosen even if it has none, and none is lost when an example is held out. */
    ENOUGH_EXAMPLES = 20,
};

saker_status sk_fit_progress(const sk_fit *fit, const char *stage, double fraction) {
    const saker_fit_options *options = &fit->options;
    if (options->on_progress)
        options->on_progress(options->user, stage, fraction);
    if (options->cancel && options->cancel(options->user))
        return sk_fail(fit->error, SAKER_ERROR_CANCELLED, "cancelled");
    return SAKER_OK;
}

saker_status sk_fit_reject(const sk_fit *fit, const sk_example *example,
                           const saker_error *reason) {
    if (!fit->options.on_bad_example || reason->status == SAKER_ERROR_MEMORY)
        return sk_fail(fit->error, reason->status, "example %zu: %s", example->index,
                       reason->message);
    fit->options.on_bad_example(fit->options.user, example->index, reason->message);
    return SAKER_OK;
}

saker_status sk_fit_count_labels(sk_fit *fit, const bool *given) {
    memset(fit->label_counts, 0, fit->schema->choice_count * sizeof *fit->label_counts);
    for (size_t f = 0; f < fit->schema->field_count; f++) {
        const sk_field *field = &fit->schema->fields[f];
        size_t total = 0;
        for (size_t i = 0; i < fit->count; i++) {
            int32_t label = fit->examples[i].labels[f];
            if (label == SAKER_NO_LABEL || (given && !given[i]))
                continue;
            fit->label_counts[field->first_choice + (size_t)label]++;
            total++;
        }
        if (total < SAKER_MIN_EXAMPLES)
            return sk_fail(fit->error, SAKER_ERROR_LIMIT,
                           "field \"%s\" needs at least %d labelled examples, and has %zu",
                           field->shown.name, SAKER_MIN_EXAMPLES, total);
    }
    return SAKER_OK;
}

static saker_status take_example(sk_fit *fit, sk_example example) {
    bool labelled = false;
    for (size_t f = 0; f < fit->schema->field_count; f++) {
        const saker_field *field = &fit->schema->fields[f].shown;
        int32_t label = example.labels[f];
        if (label < SAKER_NO_LABEL || label >= (int32_t)field->choice_count)
            return sk_fail(fit->error, SAKER_ERROR_ARGUMENT,
                           "example %zu: field \"%s\" has no choice %d", example.index, field->name,
                           label);
        labelled |= label != SAKER_NO_LABEL;
    }
    if (!labelled)
        return SAKER_OK;
    size_t place = sk_mix(fit->count) % (fit->count + 1); /* the Fisher-Yates shuffle */
    fit->examples[fit->count++] = fit->examples[place];
    fit->examples[place] = example;
    return SAKER_OK;
}

saker_status sk_fit_take_examples(sk_fit *fit, const saker_text *texts, const int32_t *labels,
                                  size_t count) {
    if (count > SAKER_MAX_EXAMPLES)
        return sk_fail(fit->error, SAKER_ERROR_LIMIT, "a fit is limited to %d examples",
                       SAKER_MAX_EXAMPLES);
    fit->examples = sk_arena_alloc(&fit->arena, count, sizeof *fit->examples);
    fit->label_counts = sk_arena_alloc(&fit->arena, fit->schema->choice_count, sizeof(size_t));
    if (!fit->examples || !fit->label_counts)
        return sk_fail_memory(fit->error);
    for (size_t i = 0; i < count; i++)
        SK_TRY(take_example(fit, (sk_example){texts[i], labels + i * fit->schema->field_count, i}));
    return sk_fit_count_labels(fit, NULL);
}

/* Reads up to BATCH texts into the features' next rows. */
static saker_status read_batch(sk_fit *fit, const sk_reader *reader, const saker_text *texts,
                               size_t count, saker_error *errors) {
    sk_reading readings[BATCH];
    for (size_t i = 0; i < count; i++) {
        errors[i].status = SAKER_OK;
        readings[i] = (sk_reading){.text = texts[i], .error = &errors[i]};
    }
    saker_step_options options = {sizeof options, fit->options.cancel, fit->options.user};
    float *states = fit->features.values + fit->features.count * fit->features.size;
    SK_TRY(sk_reader_read(reader, readings, count, &options, states, fit->error));
    for (size_t i = 0; i < count; i++)
        fit->tokens_read += readings[i].prompt_tokens - readings[i].reused_tokens;
    return SAKER_OK;
}

static saker_status read_texts(sk_fit *fit, const sk_reader *reader, saker_error *errors) {
    sk_features *features = &fit->features;
    for (size_t first = 0; first < fit->count; first += BATCH) {
        SK_TRY(sk_fit_progress(fit, "reading the examples", (double)first / (double)fit->count));
        size_t count = SK_MIN(fit->count - first, (size_t)BATCH), row = features->count;
        saker_text texts[BATCH] = {0};
        for (size_t i = 0; i < count; i++)
            texts[i] = fit->examples[first + i].text;
        SK_TRY(read_batch(fit, reader, texts, count, errors));
        for (size_t i = 0; i < count; i++) {
            if (errors[i].status != SAKER_OK) {
                SK_TRY(sk_fit_reject(fit, &fit->examples[first + i], &errors[i]));
                continue;
            }
            memmove(features->values + features->count * features->size,
                    features->values + (row + i) * features->size, features->size * sizeof(float));
            fit->examples[features->count++] = fit->examples[first + i];
        }
    }
    fit->count = features->count;
    return sk_fit_progress(fit, "reading the examples", 1);
}

static saker_status name_choice(sk_fit *fit, const saker_field *field, size_t choice,
                                saker_text *text) {
    const char *name = field->choices[choice], *description = field->choice_descriptions[choice];
    sk_buffer words = {0};
    sk_buffer_printf(&words, "%s%s%s", name, *description ? ": " : "", description);
    char *kept = words.failed ? NULL : sk_arena_copy(&fit->arena, words.data, words.size);
    *text = (saker_text){kept, words.size};
    sk_buffer_free(&words);
    if (!kept)
        return sk_fail_memory(fit->error);
    for (size_t i = 0; name[i]; i++)
        if (name[i] == '_')
            kept[i] = ' ';
    return SAKER_OK;
}

static saker_status read_names(sk_fit *fit, const sk_reader *reader, const sk_field *field,
                               saker_error *errors) {
    for (size_t choice = 0; choice < field->shown.choice_count;) {
        saker_text texts[BATCH] = {0};
        size_t count = 0;
        for (; choice < field->shown.choice_count && count < BATCH; choice++) {
            if (fit->label_counts[field->first_choice + choice] >= ENOUGH_EXAMPLES)
                continue;
            fit->name_rows[field->first_choice + choice] = fit->features.count + count;
            SK_TRY(name_choice(fit, &field->shown, choice, &texts[count++]));
        }
        SK_TRY(read_batch(fit, reader, texts, count, errors));
        for (size_t i = 0; i < count; i++)
            if (errors[i].status != SAKER_OK)
                return sk_fail(fit->error, errors[i].status, "a choice of field \"%s\": %s",
                               field->shown.name, errors[i].message);
        fit->features.count += count;
    }
    return SAKER_OK;
}

saker_status sk_fit_read_examples(sk_fit *fit, const sk_reader *reader) {
    const saker_schema *schema = fit->schema;
    size_t size = sk_view_size(reader->view), most_rows = fit->count + schema->choice_count;
    fit->features =
        (sk_features){sk_arena_alloc(&fit->arena, most_rows, size * sizeof(float)), 0, size};
    fit->name_rows = sk_arena_alloc(&fit->arena, schema->choice_count, sizeof *fit->name_rows);
    saker_error *errors = sk_arena_alloc(&fit->arena, BATCH, sizeof *errors);
    if (!fit->features.values || !fit->name_rows || !errors)
        return sk_fail_memory(fit->error);
    SK_TRY(read_texts(fit, reader, errors));
    SK_TRY(sk_fit_count_labels(fit, NULL));
    for (size_t f = 0; f < schema->field_count; f++)
        if (schema->fields[f].shown.type == SAKER_FIELD_ENUM)
            SK_TRY(read_names(fit, reader, &schema->fields[f], errors));
    return SAKER_OK;
}
