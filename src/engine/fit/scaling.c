/* The loss is convex, and is minimized by Newton's method with conjugate gradients. */
#include "engine/fit/scaling.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "base/number.h"
#include "engine/fit/measures.h"

enum { FOLDS = 5, NO_FOLD = FOLDS, MAX_ITERATIONS = 50, MAX_SEARCHES = 30 };

static const double scale_penalty = 0.1; /* for scores whose spread is 1 */
static const double tolerance = 1e-7;    /* of the loss that a further step would save */

typedef struct problem {
    const sk_scored *data;
    size_t size;           /* of a scaling, and of each vector below */
    size_t left_out;       /* the fold that does not count */
    double *penalties;     /* of each parameter */
    double *probabilities; /* [count][choices], as `evaluate` left them */
    double *gradient, *step, *trial, *residual, *direction, *curvature;
    sk_arena arena;
} problem;

void sk_scaling_apply(const double *scaling, const double *scores, size_t choices,
                      double *probabilities) {
    double largest = -INFINITY, sum = 0;
    for (size_t c = 0; c < choices; c++) {
        probabilities[c] = scaling[choices] * scores[c] + scaling[c];
        largest = fmax(largest, probabilities[c]);
    }
    for (size_t c = 0; c < choices; c++)
        sum += probabilities[c] = exp(probabilities[c] - largest);
    for (size_t c = 0; c < choices; c++)
        probabilities[c] /= sum;
}

static double dot(const double *a, const double *b, size_t size) {
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Returns the loss, and leaves the probabilities and the gradient. */
static double evaluate(const problem *self, const double *scaling) {
    const sk_scored *data = self->data;
    size_t choices = data->choices;
    for (size_t i = 0; i < self->size; i++)
        self->gradient[i] = self->penalties[i] * scaling[i];
    double loss = dot(self->gradient, scaling, self->size) / 2;
    for (size_t row = 0; row < data->count; row++) {
        const double *scores = data->scores + row * choices;
        double *probabilities = self->probabilities + row * choices;
        sk_scaling_apply(scaling, scores, choices, probabilities);
        if (row % FOLDS == self->left_out)
            continue;
        int32_t label = data->labels[row];
        loss -= sk_log_probability(probabilities[label]);
        for (size_t c = 0; c < choices; c++)
            self->gradient[c] += probabilities[c];
        self->gradient[label] -= 1;
        self->gradient[choices] += dot(probabilities, scores, choices) - scores[label];
    }
    return loss;
}

/* curvature = the Hessian x direction. */
static void find_curvature(const problem *self) {
    size_t choices = self->data->choices;
    const double *direction = self->direction;
    for (size_t i = 0; i < self->size; i++)
        self->curvature[i] = self->penalties[i] * direction[i];
    for (size_t row = 0; row < self->data->count; row++) {
        if (row % FOLDS == self->left_out)
            continue;
        const double *scores = self->data->scores + row * choices;
        const double *probabilities = self->probabilities + row * choices;
        double mean = dot(probabilities, direction, choices) +
                      direction[choices] * dot(probabilities, scores, choices);
        for (size_t c = 0; c < choices; c++) {
            double change =
                probabilities[c] * (direction[c] + direction[choices] * scores[c] - mean);
            self->curvature[c] += change;
            self->curvature[choices] += change * scores[c];
        }
    }
}

/* Solves Hessian x step = -gradient for the first `unknowns` parameters. */
static void find_step(const problem *self, size_t unknowns) {
    for (size_t i = 0; i < self->size; i++) {
        self->step[i] = 0;
        self->direction[i] = self->residual[i] = i < unknowns ? -self->gradient[i] : 0;
    }
    double norm = dot(self->residual, self->residual, unknowns), enough = norm * 1e-6;
    for (size_t search = 0; search < MAX_SEARCHES && norm > enough; search++) {
        find_curvature(self);
        double length = norm / dot(self->direction, self->curvature, unknowns), before = norm;
        for (size_t i = 0; i < unknowns; i++) {
            self->step[i] += length * self->direction[i];
            self->residual[i] -= length * self->curvature[i];
        }
        norm = dot(self->residual, self->residual, unknowns);
        for (size_t i = 0; i < unknowns; i++)
            self->direction[i] = self->residual[i] + norm / before * self->direction[i];
    }
}

static double descend(const problem *self, size_t unknowns, double *scaling) {
    double loss = evaluate(self, scaling);
    for (size_t iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        find_step(self, unknowns);
        if (!(-dot(self->step, self->gradient, unknowns) > tolerance))
            break;
        double lower = INFINITY;
        for (int halvings = 0; halvings < MAX_SEARCHES && !(lower < loss); halvings++) {
            for (size_t i = 0; i < self->size; i++)
                self->trial[i] = scaling[i] + ldexp(self->step[i], -halvings);
            lower = evaluate(self, self->trial);
        }
        if (!(lower < loss))
            return evaluate(self, scaling);
        loss = lower;
        memcpy(scaling, self->trial, self->size * sizeof *scaling);
    }
    return loss;
}

/* Starts from `scaling`. Leaving an example out moves a head away from its label, so a negative
 * scale could read the label back from scores that hold nothing else. */
static double minimize(problem *self, double bias_penalty, size_t left_out, double *scaling) {
    size_t choices = self->data->choices;
    for (size_t c = 0; c < choices; c++)
        self->penalties[c] = bias_penalty;
    self->left_out = left_out;
    double loss = descend(self, choices + 1, scaling);
    if (scaling[choices] >= 0)
        return loss;
    memset(scaling, 0, self->size * sizeof *scaling);
    return descend(self, choices, scaling);
}

/* The mean variance among an example's scores. */
static double score_variance(const sk_scored *data) {
    double squares = 0;
    for (size_t row = 0; row < data->count; row++) {
        const double *scores = data->scores + row * data->choices;
        double mean = 0;
        for (size_t c = 0; c < data->choices; c++)
            mean += scores[c] / (double)data->choices;
        for (size_t c = 0; c < data->choices; c++)
            squares += (scores[c] - mean) * (scores[c] - mean);
    }
    return squares / (double)(data->count * data->choices);
}

static saker_status pose(problem *self, const sk_scored *data, saker_error *error) {
    *self = (problem){.data = data, .size = data->choices + 1};
    double **vectors[] = {&self->penalties, &self->gradient,  &self->step,     &self->trial,
                          &self->residual,  &self->direction, &self->curvature};
    size_t vector_values = SK_COUNT(vectors) * self->size;
    double *values =
        sk_arena_alloc(&self->arena, vector_values + data->count * data->choices, sizeof *values);
    if (!values)
        return sk_fail_memory(error);
    for (size_t i = 0; i < SK_COUNT(vectors); i++)
        *vectors[i] = values + i * self->size;
    self->probabilities = values + vector_values;
    self->penalties[data->choices] = scale_penalty * fmax(score_variance(data), 1e-6);
    return SAKER_OK;
}

saker_status sk_scaling_fit(const sk_scored *data, double bias_penalty, double *scaling,
                            double *loss, saker_error *error) {
    problem self;
    SK_TRY(pose(&self, data, error));
    memset(scaling, 0, self.size * sizeof *scaling);
    *loss = minimize(&self, bias_penalty, NO_FOLD, scaling);
    sk_arena_free(&self.arena);
    return SAKER_OK;
}

/* Returns the log loss of the held-out probabilities. */
static double hold_out(problem *self, double bias_penalty, double *scaling, double *held_out) {
    const sk_scored *data = self->data;
    double loss = 0;
    for (size_t fold = 0; fold < FOLDS; fold++) {
        minimize(self, bias_penalty, fold, scaling);
        for (size_t row = fold; row < data->count; row += FOLDS) {
            size_t first = row * data->choices;
            memcpy(held_out + first, self->probabilities + first, data->choices * sizeof *held_out);
            loss -= sk_log_probability(held_out[first + (size_t)data->labels[row]]);
        }
    }
    return loss;
}

saker_status sk_scaling_validate(const sk_scored *data, double *scaling, double *held_out,
                                 saker_error *error) {
    static const double bias_penalties[] = {100, 3, 0.1}; /* the first is a temperature alone */
    problem self;
    SK_TRY(pose(&self, data, error));
    memset(scaling, 0, self.size * sizeof *scaling);
    double best = bias_penalties[0], least_loss = INFINITY;
    for (size_t i = 0; i < SK_COUNT(bias_penalties); i++) {
        double loss = hold_out(&self, bias_penalties[i], scaling, held_out);
        if (loss < least_loss) {
            least_loss = loss;
            best = bias_penalties[i];
        }
    }
    hold_out(&self, best, scaling, held_out);
    minimize(&self, best, NO_FOLD, scaling);
    sk_arena_free(&self.arena);
    return SAKER_OK;
}
