/* The linear part of a predictor, by ridge regression; and a finished regression as a predictor. */
#include <math.h>
#include <string.h>

#include "base/half.h"
#include "engine/skip/fit/fit.h"

enum { SAMPLES_A_POLL = 2048 };

/* In samples for each channel. The first serves where there is no time to choose. */
static const float ridges[] = {1, 0.25f, 4};

/* A channel that never varies is scaled as if it did by this share of the others. */
static const double least_scale = 1e-3;

double sk_total_miss(const sk_skip_fit *fit, sk_dense misses) {
    double sum = 0;
    for (size_t row = 0; row < misses.rows; row++)
        sum +=
            fit->compute.kernels->sum_squares(sk_dense_rows(misses, row, 1).values, misses.columns);
    return sum;
}

/* A sequence's first state can be far larger than the others. The squares average 1. */
static saker_status weigh(const sk_skip_fit *fit, sk_regression *self) {
    size_t count = self->inputs.rows;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        double size = sk_total_miss(fit, sk_dense_rows(self->inputs, i, 1)) +
                      sk_total_miss(fit, sk_dense_rows(self->misses, i, 1));
        if (!isfinite(size))
            return sk_fail(fit->error, SAKER_ERROR_FORMAT, "the model's states are not finite");
        self->weights[i] = (float)(1 / sqrt(size + 1e-20));
        total += 1 / (size + 1e-20);
    }
    for (size_t i = 0; i < count; i++)
        self->weights[i] *= (float)sqrt((double)count / total);
    return SAKER_OK;
}

/* Each channel's weighted mean and standard deviation. `sums` is [2][columns]. */
static void describe(const sk_regression *self, sk_dense states, double *sums, float *means,
                     float *scales) {
    size_t columns = states.columns;
    double *squares = sums + columns, total = 0, count = (double)states.rows;
    memset(sums, 0, 2 * columns * sizeof *sums);
    for (size_t row = 0; row < states.rows; row++) {
        double weight = (double)self->weights[row] * self->weights[row] / count;
        for (size_t i = 0; i < columns; i++) {
            double value = states.values[row * columns + i];
            sums[i] += weight * value;
            squares[i] += weight * value * value;
        }
    }
    for (size_t i = 0; i < columns; i++)
        total += squares[i] = fmax(squares[i] - sums[i] * sums[i], 0);
    double floor = fmax(least_scale * sqrt(total / (double)columns), 1e-20);
    for (size_t i = 0; i < columns; i++) {
        means[i] = (float)sums[i];
        scales[i] = (float)fmax(sqrt(squares[i]), floor);
    }
}

/* A miss counts against its channel's spread after the span, much as the next norm weighs it. */
static saker_status standardize(const sk_skip_fit *fit, sk_regression *self) {
    size_t stride = fit->stride;
    double *sums = sk_arena_alloc(&self->arena, 2 * stride, sizeof *sums);
    float *facts = sk_arena_alloc(&self->arena, 4 * stride + self->inputs.rows, sizeof *facts);
    if (!sums || !facts)
        return sk_fail_memory(fit->error);
    self->input_means = facts;
    self->input_scales = facts + stride;
    self->change_means = facts + 2 * stride;
    self->change_scales = facts + 3 * stride;
    self->weights = facts + 4 * stride;
    SK_TRY(weigh(fit, self));
    describe(self, self->inputs, sums, self->input_means, self->input_scales);
    describe(self, self->misses, sums, self->change_means, self->change_scales);
    for (size_t i = 0; i < stride; i++)
        self->change_means[i] -= self->input_means[i];
    for (size_t row = 0; row < self->inputs.rows; row++) {
        float *before = self->inputs.values + row * stride;
        float *after = self->misses.values + row * stride, weight = self->weights[row];
        for (size_t i = 0; i < stride; i++) {
            after[i] =
                weight * (after[i] - before[i] - self->change_means[i]) / self->change_scales[i];
            before[i] = weight * (before[i] - self->input_means[i]) / self->input_scales[i];
        }
    }
    return SAKER_OK;
}

typedef struct equations {
    sk_dense gram, cross;           /* zT z, and zT misses */
    sk_dense factor, half, attempt; /* [stride][stride] */
    sk_dense left;                  /* the validating samples' misses after an attempt */
} equations;

static saker_status accumulate(const sk_skip_fit *fit, const sk_regression *self, const char *stage,
                               const equations *sums) {
    for (size_t done = self->validating; done < self->inputs.rows; done += SAMPLES_A_POLL) {
        SK_TRY(sk_skip_progress(fit, stage, done, 2 * self->inputs.rows));
        size_t count = SK_MIN(self->inputs.rows - done, (size_t)SAMPLES_A_POLL);
        sk_dense inputs = sk_dense_rows(self->inputs, done, count);
        sk_dense_add_cross(fit, sums->gram, 1, inputs, inputs);
        sk_dense_add_cross(fit, sums->cross, 1, inputs, sk_dense_rows(self->misses, done, count));
    }
    return SAKER_OK;
}

/* With VT V = gram + ridge, the attempt is inverse(V) inverse(V)T cross. */
static saker_status solve(const sk_skip_fit *fit, const equations *sums, float ridge) {
    size_t size = fit->stride;
    sk_square square = {sums->factor.values, size, size};
    sk_dense_copy(sums->factor, sums->gram);
    for (size_t i = 0; i < size; i++)
        square.values[i * size + i] += ridge * (float)fit->width;
    sk_turn_begin(&fit->model->turns, SK_GUEST);
    saker_status status = sk_cholesky(&fit->compute, square, fit->error);
    if (status == SAKER_OK)
        status = sk_invert_triangle(&fit->compute, square, fit->error);
    sk_turn_end(&fit->model->turns);
    SK_TRY(status);
    for (size_t row = 0; row < size; row++)
        memset(square.values + row * size, 0, row * sizeof(float));
    sk_dense_clear(sums->half);
    sk_dense_clear(sums->attempt);
    sk_dense_add_cross(fit, sums->half, 1, sums->factor, sums->cross);
    sk_dense_add_product(fit, sums->attempt, 1, sums->factor, sums->half);
    return SAKER_OK;
}

static saker_status solve_best(const sk_skip_fit *fit, const sk_regression *self, bool thorough,
                               sk_arena *scratch) {
    equations sums;
    sk_dense *squares[] = {&sums.gram, &sums.cross, &sums.factor, &sums.half, &sums.attempt};
    for (size_t i = 0; i < SK_COUNT(squares); i++)
        SK_TRY(sk_dense_create(fit, scratch, fit->stride, fit->stride, squares[i]));
    SK_TRY(sk_dense_create(fit, scratch, self->validating + 1, fit->stride, &sums.left));
    sums.left.rows = self->validating;
    const char *stage = thorough ? "solving" : NULL;
    SK_TRY(accumulate(fit, self, stage, &sums));
    double least = INFINITY;
    for (size_t i = 0; i < (thorough ? SK_COUNT(ridges) : 1); i++) {
        SK_TRY(solve(fit, &sums, ridges[i]));
        sk_dense_copy(sums.left, sk_dense_rows(self->misses, 0, self->validating));
        sk_dense_add_product(fit, sums.left, -1, self->inputs, sums.attempt);
        double miss = sk_total_miss(fit, sums.left);
        if (miss < least) {
            least = miss;
            sk_dense_copy(self->linear, sums.attempt);
        }
        SK_TRY(sk_skip_progress(fit, stage, SK_COUNT(ridges) + i + 1, 2 * SK_COUNT(ridges)));
    }
    return SAKER_OK;
}

saker_status sk_fit_linear(const sk_skip_fit *fit, sk_dense before, sk_dense after,
                           size_t validating, bool thorough, sk_regression *regression) {
    *regression = (sk_regression){.inputs = before, .misses = after, .validating = validating};
    SK_TRY(standardize(fit, regression));
    SK_TRY(sk_dense_create(fit, &regression->arena, fit->stride, fit->stride, &regression->linear));
    sk_arena scratch = {0};
    saker_status status = solve_best(fit, regression, thorough, &scratch);
    sk_arena_free(&scratch);
    if (status == SAKER_OK && thorough)
        sk_dense_add_product(fit, regression->misses, -1, regression->inputs, regression->linear);
    return status;
}

/* The means go into the biases by way of the rounded weights, which cancels most of the rounding.
 */

static void write_direct(const sk_regression *self, size_t width, uint16_t *direct, float *bias) {
    for (size_t out = 0; out < width; out++) {
        double sum = self->change_means[out] + self->input_means[out];
        for (size_t in = 0; in < width; in++) {
            float slope = self->linear.values[in * self->linear.columns + out] *
                          self->change_scales[out] / self->input_scales[in];
            direct[out * width + in] = sk_to_f16(slope + (in == out ? 1.0f : 0.0f));
            sum -= (double)sk_from_f16(direct[out * width + in]) * self->input_means[in];
        }
        bias[out] = (float)sum;
    }
}

/* The units work at the scale of the states, which keeps both matrices in the range of f16. */
static void write_units(const sk_regression *self, size_t width, uint16_t *first, uint16_t *second,
                        const saker_predictor *predictor) {
    size_t units = self->up.columns;
    float scale = 0;
    for (size_t in = 0; in < width; in++)
        scale += self->input_scales[in] / (float)width;
    for (size_t unit = 0; unit < units; unit++) {
        double sum = self->up_bias.values[unit] * scale;
        for (size_t i = 0; i < width; i++) {
            first[unit * width + i] =
                sk_to_f16(self->up.values[i * units + unit] * scale / self->input_scales[i]);
            sum -= (double)sk_from_f16(first[unit * width + i]) * self->input_means[i];
            second[i * units + unit] = sk_to_f16(self->down.values[unit * self->down.columns + i] *
                                                 self->change_scales[i] / scale);
        }
        predictor->first_bias[unit] = (float)sum;
    }
    for (size_t out = 0; out < width; out++)
        predictor->bias[out] += self->down_bias.values[out] * self->change_scales[out];
}

saker_status sk_regression_predictor(const sk_skip_fit *fit, const sk_regression *regression,
                                     sk_span span, saker_predictor **predictor) {
    const sk_network *network = &fit->model->network;
    SK_TRY(sk_predictor_create(network, span, predictor, fit->error));
    saker_predictor *made = *predictor;
    size_t width = fit->width, units = regression->up.columns;
    uint16_t *direct = sk_predictor_shape(made, &made->direct, width, width, SK_TYPE_F16);
    made->bias = sk_arena_alloc(&made->arena, width, sizeof(float));
    if (!direct || !made->bias)
        return sk_fail_memory(fit->error);
    write_direct(regression, width, direct, made->bias);
    if (units) {
        uint16_t *first = sk_predictor_shape(made, &made->first, units, width, SK_TYPE_F16);
        uint16_t *second = sk_predictor_shape(made, &made->second, width, units, SK_TYPE_F16);
        made->first_bias = sk_arena_alloc(&made->arena, units, sizeof(float));
        if (!first || !second || !made->first_bias)
            return sk_fail_memory(fit->error);
        write_units(regression, width, first, second, made);
    }
    sk_predictor_seal(made, network);
    return SAKER_OK;
}
