/* The rows of one step, as the engine hands them to the model and the back end. */
#ifndef SK_BACKEND_BATCH_H
#define SK_BACKEND_BATCH_H

#include "base/number.h"
#include "saker/sequence.h"

enum { SK_MAX_STATES = 5, SK_NO_ROW = -1 };

/* What the model knows of a sequence. */
typedef struct sk_timeline {
    int32_t window, sinks;            /* a window of 0 is unbounded */
    void *states[SK_MAX_STATES];      /* one for each of the model's state stores */
    const struct sk_adapter *adapter; /* or NULL */
} sk_timeline;

typedef struct sk_batch_row {
    saker_row request;
    const sk_timeline *timeline;
    int32_t position;
    int32_t transient_parent;   /* a row's index, or SK_NO_ROW if all before it is in the state */
    const saker_token *history; /* the sequence's tokens, with those of the step that stay */
    const float *input_state;   /* [width], or NULL for zeros: see the back end's `join` */
    float *final_state;         /* [width], or NULL: gets what the head multiplies */
    float *measured; /* [2][width], or NULL: gets the predicted and the true input of skip_to */
    float *carried;  /* [width]: see the back end's `suspend` */
} sk_batch_row;

typedef struct sk_batch {
    const sk_batch_row *rows; /* [count] */
    size_t count;
} sk_batch;

/* Once the window has rotated, a row sees the sinks and the positions from this one on. Until
 * then this is 0. */
static inline int32_t sk_window_start(const sk_timeline *timeline, int32_t position) {
    bool rotated = timeline->window && position >= timeline->window;
    return rotated ? position + 1 - (timeline->window - timeline->sinks) : 0;
}

/* The same for a layer that looks back over `reach` positions, the row's own included, or over all
 * if that is 0. */
static inline int32_t sk_reach_start(const sk_timeline *timeline, int32_t reach, int32_t position) {
    return SK_MAX(sk_window_start(timeline, position), reach ? position + 1 - reach : 0);
}

static inline bool sk_row_reaches_head(const sk_batch_row *row) {
    return row->request.logits || row->request.candidate_count || row->final_state;
}

#endif
