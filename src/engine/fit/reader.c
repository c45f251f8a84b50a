/* A text's rows are transient and want only states, so a step of them ends at the last tap. */
#include "engine/fit/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/number.h"
#include "engine/model.h"

/* A chain of transient rows cannot span steps, so it may be this many times as long as a step
 * should be. What a text has beyond that is appended, which runs all layers. */
enum { CHAIN_STEPS = 8 };

enum { TAPS = 3 };

/* Taps at so many sixths of the first `depth` layers. */
static void place_taps(sk_view *view, int32_t depth, const int32_t sixths[TAPS]) {
    view->tap_count = 0;
    for (size_t i = 0; i < TAPS; i++) {
        int32_t layer = SK_MAX(depth * sixths[i] / 6, 1) - 1;
        if (!view->tap_count || layer > view->taps[view->tap_count - 1])
            view->taps[view->tap_count++] = layer;
    }
}

sk_view sk_default_view(const saker_model_info *model) {
    sk_view view = {"Classify this text by its topic and intent.\n\nText: ", .width = model->width};
    place_taps(&view, model->layers / 2, (const int32_t[]){1, 5, 6});
    return view;
}

sk_view sk_probe_view(const sk_view *view) {
    sk_view probing = {view->prompt, view->width, .means_only = true};
    place_taps(&probing, view->taps[view->tap_count - 1] + 1, (const int32_t[]){2, 4, 6});
    return probing;
}

size_t sk_view_block(const sk_view *view) {
    return SK_ROUND_UP((size_t)view->width, SK_LANES);
}

size_t sk_view_size(const sk_view *view) {
    size_t poolings = view->means_only ? 1 : SK_POOLINGS;
    return poolings * (size_t)view->tap_count * sk_view_block(view);
}

static saker_status count_closing_tokens(sk_reader *reader, saker_error *error) {
    saker_prompt a = {0}, b = {0};
    saker_status status =
        sk_frame_encode(reader->frame, (saker_text){"a", 1}, 0, SIZE_MAX, &a, error);
    if (status == SAKER_OK)
        status = sk_frame_encode(reader->frame, (saker_text){"b", 1}, 0, SIZE_MAX, &b, error);
    size_t shared = 0;
    while (shared < SK_MIN(a.count, b.count) &&
           a.tokens[a.count - 1 - shared] == b.tokens[b.count - 1 - shared])
        shared++;
    reader->closing_tokens = shared;
    saker_prompt_clear(&a);
    saker_prompt_clear(&b);
    return status;
}

saker_status sk_reader_open(sk_reader *reader, saker_model *model, const sk_view *view,
                            size_t max_context, saker_error *error) {
    *reader = (sk_reader){.model = model, .view = view, .max_context = max_context};
    SK_TRY(sk_frame_create(model, &(sk_wording){.before = view->prompt}, &reader->frame, error));
    return count_closing_tokens(reader, error);
}

void sk_reader_close(sk_reader *reader) {
    sk_frame_free(reader->frame);
    reader->frame = NULL;
}

/* Where a row's states are pooled. */
typedef struct share {
    float *states; /* NULL for a row before the text */
    float weight;  /* in the mean */
    bool starts_text, ends_sequence;
} share;

/* The rows that wait for the next step. */
typedef struct pass {
    const sk_reader *reader;
    const saker_step_options *options;
    size_t room;     /* the rows that a step should have */
    saker_row *rows; /* [count] */
    share *shares;   /* [count] */
    float *hidden;   /* [count][tap_count][width] */
    size_t count, row_capacity, share_capacity, hidden_capacity;
} pass;

/* Until the text's last token, the two blocks hold the greatest and the least values so far. */
static void pool_extremes(const float *state, size_t width, const share *target, float *midrange,
                          float *last) {
    for (size_t i = 0; i < width; i++) {
        float most = target->starts_text ? state[i] : SK_MAX(midrange[i], state[i]);
        float least = target->starts_text ? state[i] : SK_MIN(last[i], state[i]);
        midrange[i] = target->ends_sequence ? (most + least) / 2 : most;
        last[i] = target->ends_sequence ? state[i] : least;
    }
}

static void pool_row(const sk_view *view, const float *hidden, const share *target) {
    size_t taps = (size_t)view->tap_count, width = (size_t)view->width;
    size_t stride = taps * sk_view_block(view);
    for (size_t tap = 0; target->states && tap < taps; tap++) {
        const float *state = hidden + (tap + 1) % taps * width; /* a row gives its last first */
        float *mean = target->states + tap * sk_view_block(view);
        for (size_t i = 0; i < width; i++)
            mean[i] += target->weight * state[i];
        if (!view->means_only)
            pool_extremes(state, width, target, mean + SK_MIDRANGE * stride,
                          mean + SK_LAST_TOKEN * stride);
    }
}

static void drop_rows(pass *self) {
    for (size_t i = 0; i < self->count; i++)
        if (self->shares[i].ends_sequence)
            saker_sequence_free(self->rows[i].sequence);
    self->count = 0;
}

static saker_status run_step(pass *self, saker_error *error) {
    const sk_view *view = self->reader->view;
    size_t stride = (size_t)view->tap_count * (size_t)view->width;
    if (!self->count)
        return SAKER_OK;
    if (!SK_RESERVE(self->hidden, self->hidden_capacity, self->count * stride))
        return sk_fail_memory(error);
    for (size_t i = 0; i < self->count; i++)
        self->rows[i].hidden = self->hidden + i * stride;
    SK_TRY(saker_step(self->reader->model, self->rows, self->count, sizeof *self->rows,
                      self->options, error));
    for (size_t i = 0; i < self->count; i++)
        pool_row(view, self->rows[i].hidden, &self->shares[i]);
    drop_rows(self);
    return SAKER_OK;
}

/* One text's prompt, of which the sequence holds the start. */
typedef struct passage {
    saker_prompt prompt;
    saker_sequence *sequence;
    size_t start, end; /* the text's tokens; at least one */
    float *states;
} passage;

/* Queues the tokens from `first` to `end`. With the last of all, the pass takes the sequence. */
static saker_status add_rows(pass *self, passage *text, size_t first, size_t end,
                             saker_error *error) {
    const sk_view *view = self->reader->view;
    if (self->count + end - first > self->room)
        SK_TRY(run_step(self, error));
    if (!SK_RESERVE(self->rows, self->row_capacity, self->count + end - first) ||
        !SK_RESERVE(self->shares, self->share_capacity, self->count + end - first))
        return sk_fail_memory(error);
    bool transient = end == text->end;
    float weight = 1 / (float)(text->end - text->start);
    for (size_t at = first; at < end; at++, self->count++) {
        self->shares[self->count] = (share){at < text->start ? NULL : text->states, weight,
                                            at == text->start, at + 1 == text->end};
        self->rows[self->count] = (saker_row){.sequence = text->sequence,
                                              .token = text->prompt.tokens[at],
                                              .transient = transient,
                                              .parent = transient && at > first,
                                              .hidden_layer = view->taps[view->tap_count - 1],
                                              .earlier_layers = view->taps,
                                              .earlier_layer_count = (size_t)view->tap_count - 1};
    }
    if (transient)
        text->sequence = NULL;
    return transient ? SAKER_OK : run_step(self, error);
}

static saker_status add_passage(pass *self, passage *text, saker_error *error) {
    const sk_reader *reader = self->reader;
    size_t first = saker_sequence_length(text->sequence), count = text->prompt.count;
    text->start = SK_MIN(sk_frame_cached_tokens(reader->frame), count - 1);
    text->end = SK_MAX(count - SK_MIN(reader->closing_tokens, count), text->start + 1);
    self->room = sk_turn_rows(&reader->model->turns, SK_DECISION_ROWS);
    for (; text->end - first > CHAIN_STEPS * self->room; first += self->room)
        SK_TRY(add_rows(self, text, first, first + self->room, error));
    return add_rows(self, text, first, text->end, error);
}

static saker_status add_text(pass *self, sk_reading *reading, float *states, saker_error *error) {
    const sk_reader *reader = self->reader;
    passage text = {.states = states};
    memset(states, 0, sk_view_size(reader->view) * sizeof *states);
    saker_status status = sk_frame_encode(reader->frame, reading->text, 0, reader->max_context,
                                          &text.prompt, reading->error);
    if (status != SAKER_OK)
        return status == SAKER_ERROR_MEMORY ? sk_fail_memory(error) : SAKER_OK;
    status = sk_frame_fork(reader->frame, &text.prompt, self->options, &text.sequence,
                           &reading->reused_tokens, error);
    if (status == SAKER_OK)
        status = add_passage(self, &text, error);
    reading->prompt_tokens = text.end;
    saker_sequence_free(text.sequence);
    saker_prompt_clear(&text.prompt);
    return status;
}

saker_status sk_reader_read(const sk_reader *reader, sk_reading *readings, size_t count,
                            const saker_step_options *options, float *states, saker_error *error) {
    pass self = {.reader = reader, .options = options};
    saker_status status = SAKER_OK;
    for (size_t i = 0; i < count && status == SAKER_OK; i++)
        status = add_text(&self, &readings[i], states + i * sk_view_size(reader->view), error);
    if (status == SAKER_OK)
        status = run_step(&self, error);
    drop_rows(&self);
    free(self.rows);
    free(self.shares);
    free(self.hidden);
    return status;
}

saker_status sk_reader_probe(const sk_reader *reader, const saker_step_options *options,
                             float *states, saker_error *error) {
    /* Stored profiles depend on these, so they never change. */
    static const char *const texts[SK_PROBES] = {"Why was my order charged twice?",
                                                 "Falcons nest on high cliffs."};
    sk_reader unlimited = *reader;
    sk_view view = sk_probe_view(reader->view);
    unlimited.view = &view;
    unlimited.max_context = SIZE_MAX;
    saker_error failure = {0};
    sk_reading readings[SK_PROBES];
    for (size_t i = 0; i < SK_PROBES; i++)
        readings[i] = (sk_reading){.text = {texts[i], strlen(texts[i])}, .error = &failure};
    SK_TRY(sk_reader_read(&unlimited, readings, SK_PROBES, options, states, error));
    if (failure.status != SAKER_OK)
        return sk_fail(error, failure.status, "%s", failure.message);
    return SAKER_OK;
}

static double squared_distance(const float *a, const float *b, size_t size) {
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += ((double)a[i] - b[i]) * ((double)a[i] - b[i]);
    return sum;
}

double sk_probe_drift(const sk_view *view, const float *before, const float *after) {
    size_t block = sk_view_block(view), size = sk_view_size(view);
    double sum = 0;
    for (size_t at = 0; at < size; at += block) {
        double moved = squared_distance(before + at, after + at, block) +
                       squared_distance(before + size + at, after + size + at, block);
        if (moved != 0)
            sum += moved / SK_PROBES / squared_distance(before + at, before + size + at, block);
    }
    return sqrt(sum * (double)block / (double)size);
}
