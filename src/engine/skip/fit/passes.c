/* All that a fit asks of the model: states to train on, and logits with and without skipping. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "decode/sampler.h"
#include "engine/skip/fit/fit.h"
#include "engine/skip/rows.h"

static saker_status step(const sk_skip_fit *fit, saker_row *rows, size_t count) {
    saker_step_options options = {sizeof options, fit->options.cancel, fit->options.user};
    return saker_step(fit->model, rows, count, sizeof *rows, &options, fit->error);
}

/* Transient rows stop at the last layer that they ask for. `room` is [length][1 + earlier][width]
 * for the layers of `asking`. */
static saker_status gather_window(const sk_skip_fit *fit, sk_windows window, saker_row asking,
                                  float *room) {
    SK_TRY(saker_sequence_create(fit->model, NULL, &asking.sequence, fit->error));
    saker_row rows[SK_SKIP_WINDOW];
    for (size_t i = 0; i < window.length; i++) {
        rows[i] = asking;
        rows[i].token = window.tokens[i];
        rows[i].parent = i > 0;
        rows[i].hidden = room + i * (1 + asking.earlier_layer_count) * fit->width;
    }
    saker_status status = step(fit, rows, window.length);
    saker_sequence_free(asking.sequence);
    return status;
}

/* Sets where each tap's state is among those of the row, whose `earlier` layers this fills. */
static saker_row ask_for(const sk_tap *taps, size_t count, int32_t *earlier, int32_t *places) {
    saker_row asking = {.transient = true, .earlier_layers = earlier};
    for (size_t i = 0; i < count; i++)
        asking.hidden_layer = SK_MAX(asking.hidden_layer, taps[i].layer);
    for (size_t i = 0; i < count; i++)
        if (taps[i].layer < asking.hidden_layer) {
            earlier[asking.earlier_layer_count++] = taps[i].layer;
            places[i] = (int32_t)asking.earlier_layer_count;
        }
    return asking;
}

static saker_status gather(const sk_skip_fit *fit, const char *stage, sk_windows windows,
                           const sk_tap *taps, size_t count, sk_arena *scratch) {
    int32_t *places = sk_arena_alloc(scratch, 2 * count, sizeof *places);
    float *room = sk_arena_alloc(scratch, windows.length * count, fit->width * sizeof *room);
    if (!places || !room)
        return sk_fail_memory(fit->error);
    saker_row asking = ask_for(taps, count, places + count, places);
    for (size_t done = 0; done < windows.count; done++) {
        SK_TRY(sk_skip_progress(fit, stage, done, windows.count));
        SK_TRY(gather_window(fit, sk_some_windows(windows, done, 1), asking, room));
        for (size_t i = 0; i < windows.length; i++)
            for (size_t k = 0; k < count; k++)
                memcpy(taps[k].states + (done * windows.length + i) * fit->stride,
                       room + (i * (1 + asking.earlier_layer_count) + places[k]) * fit->width,
                       fit->width * sizeof *room);
    }
    return sk_skip_progress(fit, stage, 1, 1);
}

saker_status sk_gather_states(const sk_skip_fit *fit, const char *stage, sk_windows windows,
                              const sk_tap *taps, size_t tap_count) {
    sk_arena scratch = {0};
    saker_status status = gather(fit, stage, windows, taps, tap_count, &scratch);
    sk_arena_free(&scratch);
    return status;
}

void sk_reference_free(sk_reference *reference) {
    saker_sequence_free(reference->prompt);
    free(reference->logits);
    *reference = (sk_reference){0};
}

saker_status sk_run_prompt(const sk_skip_fit *fit, sk_windows window,
                           const saker_predictor *predictor, sk_reference *reference,
                           saker_skip_quality *quality) {
    saker_sequence_free(reference->prompt);
    SK_TRY(saker_sequence_create(fit->model, NULL, &reference->prompt, fit->error));
    size_t count = window.length / 2;
    reference->reply = window.tokens + count;
    saker_row rows[SK_SKIP_WINDOW];
    for (size_t i = 0; i < count; i++)
        rows[i] = (saker_row){reference->prompt, window.tokens[i], .predictor = predictor};
    SK_TRY(step(fit, rows, count));
    if (predictor) {
        sk_similarity found = sk_sequence_similarity(reference->prompt, count);
        *quality = (saker_skip_quality){.nci = found.nci, .fidelity = found.fidelity};
    }
    return SAKER_OK;
}

/* Gives [rows][vocabulary], to be freed also after a failure. The rows skip if they can. */
static saker_status run_reply(const sk_skip_fit *fit, const sk_reference *reference,
                              const saker_predictor *predictor, float **logits) {
    size_t vocabulary = (size_t)fit->model->network.shape.vocabulary;
    *logits = calloc(reference->rows, vocabulary * sizeof **logits);
    if (!*logits)
        return sk_fail_memory(fit->error);
    saker_row rows[SK_SKIP_WINDOW];
    for (size_t i = 0; i < reference->rows; i++)
        rows[i] = (saker_row){.sequence = reference->prompt,
                              .token = reference->reply[i],
                              .transient = true,
                              .parent = i > 0,
                              .logits = *logits + i * vocabulary,
                              .predictor = predictor,
                              .skips = predictor != NULL};
    return step(fit, rows, reference->rows);
}

saker_status sk_run_reference(const sk_skip_fit *fit, size_t rows, sk_reference *reference) {
    reference->rows = rows;
    return run_reply(fit, reference, NULL, &reference->logits);
}

typedef struct comparison {
    const float *whole, *skipping; /* [rows][vocabulary] */
    int32_t vocabulary;
    double divergences[SK_SKIP_WINDOW];
    bool agreed[SK_SKIP_WINDOW];
} comparison;

static void compare_row(void *context, size_t row, int thread) {
    (void)thread;
    comparison *job = context;
    const float *whole = job->whole + row * (size_t)job->vocabulary;
    const float *skipping = job->skipping + row * (size_t)job->vocabulary;
    saker_token best = sk_likeliest(whole, job->vocabulary);
    saker_token guess = sk_likeliest(skipping, job->vocabulary);
    job->agreed[row] = best == guess && best >= 0;
    double whole_mass = 0, skipping_mass = 0, gap = 0;
    for (saker_token token = 0; best >= 0 && guess >= 0 && token < job->vocabulary; token++) {
        float ours = whole[token] - whole[best], theirs = skipping[token] - skipping[guess];
        double weight = expf(ours);
        whole_mass += weight;
        skipping_mass += expf(theirs);
        gap += weight * (ours - theirs);
    }
    job->divergences[row] = gap / whole_mass + log(skipping_mass / whole_mass);
}

saker_status sk_compare_skipping(const sk_skip_fit *fit, const sk_reference *reference,
                                 const saker_predictor *predictor, saker_skip_quality *quality) {
    float *logits;
    saker_status status = run_reply(fit, reference, predictor, &logits);
    comparison job = {reference->logits, logits,
                      .vocabulary = fit->model->network.shape.vocabulary};
    if (status == SAKER_OK)
        sk_skip_run_tasks(fit, reference->rows, compare_row, &job);
    free(logits);
    quality->kl = quality->top1_agreement = 0;
    for (size_t row = 0; row < reference->rows; row++) {
        quality->kl += job.divergences[row] / (double)reference->rows;
        quality->top1_agreement += job.agreed[row];
    }
    quality->top1_agreement /= (double)reference->rows;
    return status;
}
