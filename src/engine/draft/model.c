/* Drafting with a smaller model or an MTP head, on the sequence that goes with the reply's.
 *
 * A smaller model reads the reply's tokens. Row i of an MTP head reads token i + 1, with the
 * model's final state at i; for a guess, that is the head's own state of the row before. */
#include <stdlib.h>

#include "engine/draft/drafter.h"
#include "engine/draft/trail.h"
#include "engine/model.h"

enum {
    BATCH_ROWS = 32,    /* while it does not draft, it reads in steps of this many */
    CATCH_UP_ROWS = 64, /* the most that it reads in a round, beyond what the model does */
    MAX_ROWS = SK_STEP_ROWS + CATCH_UP_ROWS,
};

typedef struct model_drafter {
    sk_drafter drafter;
    saker_model *model;
    size_t planned_rows; /* of the reply's latest step */

    /* For an MTP head. */
    sk_trail trail;
    size_t sound_rows; /* of its sequence; those after them read its own states */
    float *own_state;  /* [width] */

    float logits[]; /* [vocabulary] */
} model_drafter;

static void destroy(sk_drafter *drafter) {
    free(((model_drafter *)drafter)->trail.states);
    free(drafter);
}

static saker_token_span tokens_to_read(const model_drafter *self, saker_token_span known) {
    size_t skipped = self->model->is_mtp;
    return (saker_token_span){known.tokens + skipped, known.count - skipped};
}

/* Two models with one tokenizer may pad it to different sizes. */
static saker_token readable(const model_drafter *self, saker_token token) {
    return token < self->model->network.shape.vocabulary ? token : 0;
}

/* Rewinds `own` to what it has of `tokens`. */
static void agree(model_drafter *self, saker_sequence *own, saker_token_span tokens) {
    size_t length = 0, most = SK_MIN(SK_MIN(tokens.count, self->sound_rows), (size_t)own->length);
    while (length < most && own->tokens[length] == readable(self, tokens.tokens[length]))
        length++;
    if (length < (size_t)own->length)
        sk_sequence_shorten(own, length);
    self->sound_rows = SIZE_MAX;
}

static void ask_for_guess(model_drafter *self, saker_row *row) {
    row->logits = self->logits;
    row->hidden_layer = SAKER_AFTER_FINAL_NORM;
    row->hidden = self->own_state;
}

/* Runs the rows of `tokens` that `own` lacks, up to `end`. The last one guesses if asked to. */
static saker_status read_tokens(model_drafter *self, saker_sequence *own, const saker_token *tokens,
                                size_t end, bool guesses, saker_error *error) {
    saker_row rows[MAX_ROWS];
    const float *states[MAX_ROWS];
    size_t start = (size_t)own->length, count = SK_MIN(end - start, (size_t)MAX_ROWS);
    for (size_t i = 0; i < count; i++) {
        rows[i] = (saker_row){.sequence = own, .token = readable(self, tokens[start + i])};
        states[i] = sk_trail_state(&self->trail, start + i);
    }
    if (guesses)
        ask_for_guess(self, &rows[count - 1]);
    return sk_drafter_step(self->model, rows, states, count, error);
}

static void add_guess(const model_drafter *self, sk_draft *draft) {
    sk_draft_add_likeliest(draft, self->logits,
                           SK_MIN(self->model->network.shape.vocabulary,
                                  draft->sequence->model->network.shape.vocabulary));
}

static saker_status guess_first(model_drafter *self, sk_draft *draft, saker_error *error) {
    saker_sequence *own = draft->sequence->draft;
    saker_token_span tokens = tokens_to_read(self, draft->known);
    size_t last = tokens.count - 1;
    if (self->model->is_mtp && !sk_trail_state(&self->trail, last))
        return SAKER_OK; /* the model has yet to run that row, as after forced tokens */
    agree(self, own, (saker_token_span){tokens.tokens, last});
    size_t unread = last - (size_t)own->length;
    if (unread > CATCH_UP_ROWS)
        return SAKER_OK;
    /* A guess's own step stays short, so that its cost is measured. */
    if (unread > 1)
        SK_TRY(read_tokens(self, own, tokens.tokens, last, false, error));
    SK_TRY(read_tokens(self, own, tokens.tokens, tokens.count, true, error));
    if (self->model->is_mtp)
        self->sound_rows = tokens.count;
    add_guess(self, draft);
    return SAKER_OK;
}

static saker_status guess(sk_drafter *drafter, sk_draft *draft, saker_error *error) {
    model_drafter *self = (model_drafter *)drafter;
    if (draft->count == 0)
        return guess_first(self, draft, error);
    saker_row row = {.sequence = draft->sequence->draft, .token = draft->tokens[draft->count - 1]};
    const float *state = self->own_state;
    ask_for_guess(self, &row);
    SK_TRY(sk_drafter_step(self->model, &row, &state, 1, error));
    add_guess(self, draft);
    return SAKER_OK;
}

static double cost(const sk_drafter *drafter) {
    saker_model *model = ((const model_drafter *)drafter)->model;
    double step = sk_model_step_costs(model->served).seconds;
    return step > 0 ? sk_model_step_costs(model).seconds / step : 0;
}

static saker_status prepare(sk_drafter *drafter, saker_row *rows, size_t count, size_t position,
                            saker_error *error) {
    model_drafter *self = (model_drafter *)drafter;
    self->planned_rows = count;
    return self->model->is_mtp ? sk_trail_collect(&self->trail, rows, count, position, error)
                               : SAKER_OK;
}

/* Keeps up with the prefill step by step, so that no round has a long prompt to read. */
static saker_status follow(sk_drafter *drafter, saker_sequence *sequence, saker_token_span known,
                           bool finished, saker_error *error) {
    model_drafter *self = (model_drafter *)drafter;
    saker_sequence *own = sequence->draft;
    saker_token_span tokens = tokens_to_read(self, known);
    agree(self, own, tokens);
    size_t start = (size_t)own->length, end = SK_MIN(tokens.count, (size_t)sequence->length);
    if (self->model->is_mtp)
        sk_trail_reach(&self->trail, (size_t)sequence->length);
    bool worth_a_step = end >= start + (finished ? 1 : BATCH_ROWS);
    end = SK_MIN(end, start + self->planned_rows + CATCH_UP_ROWS);
    while (worth_a_step && (size_t)own->length < end)
        SK_TRY(read_tokens(self, own, tokens.tokens, end, false, error));
    /* The next guess may run the last row again. */
    int32_t read = SK_MIN(own->length, sequence->length);
    sk_trail_drop_before(&self->trail, (size_t)SK_MAX(read, 1) - 1);
    return SAKER_OK;
}

sk_drafter *sk_model_drafter(const saker_model *served) {
    static const sk_drafter_ops ops = {
        .destroy = destroy, .guess = guess, .cost = cost, .prepare = prepare, .follow = follow};
    saker_model *model = served->drafter;
    size_t vocabulary = (size_t)model->network.shape.vocabulary;
    size_t width = model->is_mtp ? (size_t)model->network.shape.width : 0;
    model_drafter *self = malloc(sizeof *self + (vocabulary + width) * sizeof(float));
    if (self)
        *self = (model_drafter){.drafter = {&ops},
                                .model = model,
                                .trail.width = width,
                                .sound_rows = SIZE_MAX,
                                .own_state = width ? self->logits + vocabulary : NULL};
    return (sk_drafter *)self;
}
