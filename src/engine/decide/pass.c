#include "engine/decide/pass.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/number.h"
#include "engine/decide/bias.h"
#include "engine/decide/search.h"
#include "engine/model.h"

/* Texts go through in waves, since each holds state meanwhile. A wave ends at either bound. */
enum { WAVE_TEXTS = 16, WAVE_TOKENS = 4 * SK_DECISION_ROWS };

/* Rows of one step that may ask for the whole vocabulary. */
enum { WHOLE_ROWS = 32 };

typedef struct job {
    saker_prompt prompt; /* with the tree's trunk */
    saker_sequence *sequence;
    sk_search search;
    bool is_searching;
    size_t prompt_rows, suffix_rows; /* in the coming step */
} job;

/* A row whose logits a search is waiting for. */
typedef struct question {
    job *asker;
    const sk_branch *branch;
    size_t row;
} question;

typedef struct pass {
    saker_decider *decider;
    const saker_decide_options *options;
    const float *offsets;
    saker_step_options step_options;
    size_t vocabulary;
    saker_error *error;

    job jobs[WAVE_TEXTS];
    size_t job_count;

    /* The coming step. A path that is longer than a step should be still runs whole. */
    saker_row *rows; /* [SK_DECISION_ROWS + depth] */
    size_t row_count, room;
    question questions[SK_DECISION_ROWS];
    size_t question_count, whole_count;
    size_t *path_rows; /* [depth], the rows of the latest question's path */
    float *logits;
    size_t logit_capacity;
} pass;

static bool asks_whole(const pass *self, const sk_branch *branch) {
    return self->options->valid_mass && branch->is_first;
}

static saker_status give_rows_logits(pass *self) {
    size_t count = self->whole_count * self->vocabulary;
    for (size_t i = 0; i < self->question_count; i++)
        count += self->questions[i].branch->count;
    if (!SK_RESERVE(self->logits, self->logit_capacity, count + 1))
        return sk_fail_memory(self->error);
    float *next = self->logits;
    for (size_t i = 0; i < self->question_count; i++) {
        const sk_branch *branch = self->questions[i].branch;
        saker_row *row = &self->rows[self->questions[i].row];
        row->candidates = branch->candidates;
        row->candidate_count = branch->count;
        row->candidate_logits = next;
        next += branch->count;
        if (asks_whole(self, branch)) {
            row->logits = next;
            next += self->vocabulary;
        }
    }
    return SAKER_OK;
}

static double valid_mass(const saker_row *row, size_t vocabulary) {
    double peak = -INFINITY, valid = 0, total = 0;
    for (size_t i = 0; i < vocabulary; i++)
        peak = fmax(peak, row->logits[i]);
    for (size_t i = 0; i < vocabulary; i++)
        total += exp(row->logits[i] - peak);
    for (size_t i = 0; i < row->candidate_count; i++)
        valid += exp(row->logits[row->candidates[i]] - peak);
    return valid / total;
}

static void answer_questions(const pass *self) {
    for (size_t i = 0; i < self->question_count; i++) {
        const question *asked = &self->questions[i];
        const saker_row *row = &self->rows[asked->row];
        sk_search *search = &asked->asker->search;
        for (size_t j = 0; self->offsets && j < row->candidate_count; j++)
            row->candidate_logits[j] += self->offsets[asked->branch->first_candidate + j];
        sk_search_take(search, asked->branch, row->candidate_logits);
        if (row->logits)
            search->decision->answers[asked->branch->field].valid_mass =
                valid_mass(row, self->vocabulary);
    }
}

static void charge(job *payer, double prefill_seconds, double suffix_seconds) {
    saker_decision_info *info = &payer->search.decision->info;
    info->seconds += prefill_seconds + suffix_seconds;
    info->prefill_seconds += prefill_seconds;
    info->suffix_seconds += suffix_seconds;
}

static void charge_rows(job *payer, double seconds_a_row) {
    saker_decision_info *info = &payer->search.decision->info;
    charge(payer, seconds_a_row * (double)payer->prompt_rows,
           seconds_a_row * (double)payer->suffix_rows);
    info->suffix_tokens += payer->suffix_rows;
    info->steps += payer->suffix_rows > 0;
    payer->prompt_rows = payer->suffix_rows = 0;
}

/* Runs the coming step, if it has any rows. */
static saker_status flush(pass *self) {
    if (!self->row_count)
        return SAKER_OK;
    double start = sk_seconds();
    SK_TRY(give_rows_logits(self));
    SK_TRY(saker_step(self->decider->model, self->rows, self->row_count, sizeof *self->rows,
                      &self->step_options, self->error));
    answer_questions(self);
    double seconds_a_row = (sk_seconds() - start) / (double)self->row_count;
    for (job *each = self->jobs; each < self->jobs + self->job_count; each++)
        charge_rows(each, seconds_a_row);
    self->row_count = self->question_count = self->whole_count = 0;
    self->room = sk_turn_rows(&self->decider->model->turns, SK_DECISION_ROWS);
    return SAKER_OK;
}

/* Steps of even size, since a short last one would read all the weights for little. For the same
 * reason the last is only planned, and the first suffixes may join it. */
static saker_status prefill(pass *self, size_t tokens) {
    size_t steps = SK_CEIL_DIV(tokens, SK_DECISION_ROWS);
    size_t size = steps ? SK_CEIL_DIV(tokens, steps) : 0;
    self->room = sk_turn_rows(&self->decider->model->turns, SK_DECISION_ROWS);
    for (job *each = self->jobs; each < self->jobs + self->job_count; each++) {
        for (size_t i = saker_sequence_length(each->sequence); i < each->prompt.count; i++) {
            if (self->row_count == SK_MIN(size, self->room))
                SK_TRY(flush(self));
            self->rows[self->row_count++] =
                (saker_row){.sequence = each->sequence, .token = each->prompt.tokens[i]};
            each->prompt_rows++;
        }
    }
    return SAKER_OK;
}

/* The rows of the previous question's path that a branch can hang from. Its last row is its own,
 * even if another field parts at the same place. */
static size_t rows_shared(const sk_branch *previous, const sk_branch *branch) {
    size_t shared = previous ? sk_shared_tokens(previous->path, branch->path) : 0;
    return SK_MIN(shared, branch->path.count - 1);
}

static bool has_room(const pass *self, size_t rows, size_t whole_rows) {
    return self->row_count + rows <= self->room && self->whole_count + whole_rows <= WHOLE_ROWS;
}

static bool round_fits(const pass *self, const sk_search *search) {
    size_t rows = 0, whole_rows = 0;
    const sk_branch *previous = NULL;
    for (size_t i = 0; i < search->tree->branch_count; i++) {
        const sk_branch *branch = search->tree->branches[i];
        if (!search->wanted[i])
            continue;
        rows += branch->path.count - rows_shared(previous, branch);
        whole_rows += asks_whole(self, branch);
        previous = branch;
    }
    return has_room(self, rows, whole_rows);
}

static void ask(pass *self, job *asker, const sk_branch *branch, size_t shared) {
    for (size_t depth = shared; depth < branch->path.count; depth++) {
        size_t row = self->row_count++;
        self->path_rows[depth] = row;
        self->rows[row] =
            (saker_row){.sequence = asker->sequence,
                        .token = branch->path.tokens[depth],
                        .transient = true,
                        .parent = depth ? (int32_t)(row - self->path_rows[depth - 1]) : 0};
        asker->suffix_rows++;
    }
    self->questions[self->question_count++] = (question){asker, branch, self->row_count - 1};
    self->whole_count += asks_whole(self, branch);
}

/* A round joins others' rows only whole, so that a text takes the same steps as it would alone.
 * Transient rows leave no state, so after a cut a path starts again from the trunk. */
static saker_status plan_round(pass *self, job *asker) {
    const sk_tree *tree = asker->search.tree;
    if (!round_fits(self, &asker->search))
        SK_TRY(flush(self));
    const sk_branch *previous = NULL;
    for (size_t i = 0; i < tree->branch_count; i++) {
        const sk_branch *branch = tree->branches[i];
        if (!asker->search.wanted[i])
            continue;
        size_t shared = rows_shared(previous, branch);
        if (!has_room(self, branch->path.count - shared, asks_whole(self, branch))) {
            SK_TRY(flush(self));
            shared = 0;
        }
        ask(self, asker, branch, shared);
        previous = branch;
    }
    return SAKER_OK;
}

static saker_status search_all(pass *self) {
    for (bool any = true; any;) {
        for (job *each = self->jobs; each < self->jobs + self->job_count; each++)
            if (each->is_searching)
                SK_TRY(plan_round(self, each));
        SK_TRY(flush(self));
        any = false;
        for (job *each = self->jobs; each < self->jobs + self->job_count; each++) {
            each->is_searching = each->is_searching && sk_search_continue(&each->search);
            any |= each->is_searching;
        }
    }
    return SAKER_OK;
}

static saker_status encode(const saker_decider *decider, saker_text text, saker_prompt *prompt,
                           saker_error *error) {
    const sk_tree *tree = &decider->tree;
    size_t added = tree->trunk.count + tree->depth, reserved = added - SK_MIN(added, tree->dropped);
    SK_TRY(sk_frame_encode(decider->frame, text, reserved, decider->max_context, prompt, error));
    size_t capacity = prompt->count;
    prompt->count -= SK_MIN(tree->dropped, prompt->count);
    if (!SK_RESERVE(prompt->tokens, capacity, prompt->count + tree->trunk.count)) {
        saker_prompt_clear(prompt);
        return sk_fail_memory(error);
    }
    for (size_t i = 0; i < tree->trunk.count; i++)
        prompt->tokens[prompt->count++] = tree->trunk.tokens[i];
    return SAKER_OK;
}

/* Adds a job to the wave, and its tokens that have to run to `*tokens`, unless the text is bad. */
static saker_status admit(pass *self, saker_text text, saker_decision *decision,
                          saker_error *text_error, size_t *tokens) {
    const saker_decider *decider = self->decider;
    double start = sk_seconds();
    saker_prompt prompt;
    saker_status status = encode(decider, text, &prompt, text_error);
    if (status != SAKER_OK)
        return status == SAKER_ERROR_MEMORY ? sk_fail_memory(self->error) : SAKER_OK;
    job *added = &self->jobs[self->job_count++];
    *added = (job){.prompt = prompt,
                   .search = {.tree = &decider->tree,
                              .decision = decision,
                              .temperature = self->options->temperature},
                   .is_searching = true};
    SK_TRY(sk_search_start(&added->search, self->options->expand_all, self->error));
    SK_TRY(sk_frame_fork(decider->frame, &prompt, &self->step_options, &added->sequence,
                         &decision->info.reused_tokens, self->error));
    decision->info.prompt_tokens = prompt.count;
    *tokens += prompt.count - saker_sequence_length(added->sequence);
    charge(added, sk_seconds() - start, 0);
    return SAKER_OK;
}

static void end_wave(pass *self) {
    for (job *each = self->jobs; each < self->jobs + self->job_count; each++) {
        saker_prompt_clear(&each->prompt);
        saker_sequence_free(each->sequence);
        sk_search_free(&each->search);
    }
    self->job_count = 0;
}

/* Only once a text has proved sound, so that a bad one fails at once. */
static saker_status find_offsets(pass *self) {
    if (!self->job_count)
        return SAKER_OK;
    double start = sk_seconds();
    SK_TRY(sk_bias_offsets(self->decider, self->options, &self->offsets, self->error));
    charge(&self->jobs[0], sk_seconds() - start, 0);
    return SAKER_OK;
}

static saker_status run_waves(pass *self, const saker_text *texts, size_t count,
                              saker_decision *const *decisions, saker_error *errors) {
    for (size_t next = 0; next < count; end_wave(self)) {
        size_t tokens = 0;
        for (; next < count && self->job_count < WAVE_TEXTS && tokens < WAVE_TOKENS; next++)
            SK_TRY(admit(self, texts[next], decisions[next], &errors[next], &tokens));
        SK_TRY(find_offsets(self));
        SK_TRY(prefill(self, tokens));
        SK_TRY(search_all(self));
    }
    return SAKER_OK;
}

saker_status sk_pass_run(saker_decider *decider, const saker_text *texts, size_t count,
                         const saker_decide_options *options, saker_decision *const *decisions,
                         saker_error *errors, saker_error *error) {
    size_t depth = decider->tree.depth;
    pass self = {.decider = decider,
                 .options = options,
                 .step_options = {sizeof self.step_options, options->cancel, options->user},
                 .vocabulary = (size_t)decider->model->network.shape.vocabulary,
                 .error = error,
                 .rows = calloc(SK_DECISION_ROWS + depth, sizeof *self.rows),
                 .path_rows = calloc(depth + 1, sizeof *self.path_rows)};
    saker_status status = self.rows && self.path_rows
                              ? run_waves(&self, texts, count, decisions, errors)
                              : sk_fail_memory(error);
    end_wave(&self);
    free(self.rows);
    free(self.path_rows);
    free(self.logits);
    return status;
}
