/* The short pass that heads read: a text after a prompt that lists no choices, as far as a middle
 * layer. A text's states are pooled over its tokens. Safe from several threads. */
#ifndef SK_ENGINE_FIT_READER_H
#define SK_ENGINE_FIT_READER_H

#include "engine/decide/calibrator.h"
#include "engine/decide/frame.h"

enum {
    SK_MAX_TAPS = 8,
    SK_PROBES = 2, /* texts whose states tell one model from another */
};

/* How one element of a layer's state is summed up over a text. The midrange lies halfway between
 * the least and the greatest value, so one telling word moves it however long the text is. */
typedef enum sk_pooling { SK_MEAN, SK_MIDRANGE, SK_LAST_TOKEN, SK_POOLINGS } sk_pooling;

/* A profile keeps its own, so the defaults are free to change. */
typedef struct sk_view {
    const char *prompt; /* the user's message before the text */
    int32_t width, tap_count;
    int32_t taps[SK_MAX_TAPS]; /* the layers read, rising */
    bool means_only;
} sk_view;

sk_view sk_default_view(const saker_model_info *model);

/* A text's states are [poolings][tap_count] blocks of this many floats: the width, and padding. */
size_t sk_view_block(const sk_view *view);
size_t sk_view_size(const sk_view *view);

typedef struct sk_reader {
    saker_model *model;
    const sk_view *view; /* borrowed */
    size_t max_context;
    sk_frame *frame;
    size_t closing_tokens; /* that the template puts after the text, which are never run */
} sk_reader;

/* Runs no step. Close the reader even if this fails. */
saker_status sk_reader_open(sk_reader *reader, saker_model *model, const sk_view *view,
                            size_t max_context, saker_error *error);
void sk_reader_close(sk_reader *reader);

/* Fills states [count][size], but for texts that fail alone, and the readings' token counts. */
saker_status sk_reader_read(const sk_reader *reader, sk_reading *readings, size_t count,
                            const saker_step_options *options, float *states, saker_error *error);

/* How the probes of a view are read: by their means alone, which another precision moves least. */
sk_view sk_probe_view(const sk_view *view);

/* Fills states [SK_PROBES][size of that view]. */
saker_status sk_reader_probe(const sk_reader *reader, const saker_step_options *options,
                             float *states, saker_error *error);

/* How far the probes' states have moved, where 1 is as far as the probes lie from each other. */
double sk_probe_drift(const sk_view *view, const float *before, const float *after);

#endif
