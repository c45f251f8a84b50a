#include "quant/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

/* A model's first position can have inputs thousands of times the usual. They must count, or the
 * rest of the text loses the position that its attention rests on, but not count for everything:
 * a sample's power is capped at this many times the geometric mean. */
static const float most_sample_power = 30;

/* Most attention rests on the first position, so an error in its value reaches every later token
 * whole, while errors in other values average out. */
static const float sink_emphasis = 16;

/* A column's weights are magnified by this power of its input's power, within these limits. Without
 * error feedback the best exponent would be a quarter. */
static const float column_exponent = 0.15f, least_magnification = 0.5f, most_magnification = 16;

/* There are only a few samples for each column, so their correlations are half noise. These shares
 * of a column's own power and of the usual power are added, so that no direction looks free to put
 * errors in just because the samples missed it. */
static const float own_damping = 0.6f, usual_damping = 0.8f;

static sk_square stored_block(const sk_statistics *statistics, size_t first) {
    size_t stride = statistics->block_columns + SK_LANES;
    return (sk_square){statistics->column_scales + statistics->columns + first * stride,
                       SK_MIN(statistics->block_columns, statistics->columns - first), stride};
}

sk_square sk_feedback_block(const sk_statistics *statistics, size_t first) {
    if (statistics->has_feedback)
        return stored_block(statistics, first);
    return (sk_square){.size = SK_MIN(statistics->block_columns, statistics->columns - first)};
}

/* Of the positive values; 1 if there are none. */
static float geometric_mean(const float *values, size_t count) {
    double sum = 0, positive = 0;
    for (size_t i = 0; i < count; i++)
        if (values[i] > 0) {
            sum += log((double)values[i]);
            positive++;
        }
    return positive ? (float)exp(sum / positive) : 1;
}

static bool weigh_samples(const sk_kernels *kernels, const sk_samples *samples, float *weights) {
    size_t count = samples->count, whole = samples->columns - samples->columns % SK_LANES;
    for (size_t s = 0; s < count; s++) {
        const float *sample = samples->values + s * samples->stride;
        weights[s] = kernels->sum_squares(sample, whole);
        for (size_t i = whole; i < samples->columns; i++)
            weights[s] += sample[i] * sample[i];
        if (!isfinite(weights[s]))
            return false;
    }
    float usual = geometric_mean(weights, count);
    for (size_t s = 0; s < count; s++)
        weights[s] = (s < samples->sink_count ? sink_emphasis : 1) /
                     (SK_MAX(usual, weights[s] / most_sample_power) * (float)count);
    return true;
}

/* Fills the lower triangle from the upper, and clears the columns that only pad the input. */
static void complete_moments(sk_square moments, size_t columns) {
    for (size_t row = 0; row < columns; row++)
        memset(moments.values + row * moments.stride + columns, 0,
               (moments.size - columns) * sizeof(float));
    for (size_t first = 0; first < columns; first += SK_LANES)
        for (size_t row = first; row < columns; row++)
            for (size_t column = first; column < SK_MIN(row, first + SK_LANES); column++)
                moments.values[row * moments.stride + column] =
                    moments.values[column * moments.stride + row];
}

/* Turns the columns' powers into their scales. The rotation multiplies lengths by 8, which the
 * scales undo so that the weights keep their size. */
static void choose_column_scales(float *scales, size_t columns) {
    float usual = geometric_mean(scales, columns);
    for (size_t i = 0; i < columns; i++) {
        float excess = powf(scales[i] / usual, column_exponent);
        scales[i] = 0.125f / fminf(fmaxf(excess, least_magnification), most_magnification);
    }
}

typedef struct rotation_job {
    sk_square moments;
    const float *scales;
} rotation_job;

static void rotate_band(void *context, size_t task, int thread) {
    (void)thread;
    const rotation_job *job = context;
    size_t first = task * SK_MAX_GROUP, size = job->moments.size, stride = job->moments.stride;
    float *band = job->moments.values + first * stride;
    for (size_t r = 0; r < SK_MAX_GROUP; r++)
        for (size_t column = first; column < size; column += SK_MAX_GROUP) {
            float *group = band + r * stride + column;
            for (size_t i = 0; i < SK_MAX_GROUP; i++)
                group[i] *= job->scales[first + r] * job->scales[column + i];
            sk_hadamard(group, SK_MAX_GROUP);
        }
    sk_hadamard_rows(band + first, stride, size - first);
}

static saker_status derive_feedback(const sk_compute *compute, sk_square block, const float *scales,
                                    saker_error *error) {
    for (size_t i = 0; i < block.size; i++)
        block.values[i * block.stride + i] *= 1 + own_damping;
    sk_pool_run(compute->pool, block.size / SK_MAX_GROUP, rotate_band,
                &(rotation_job){block, scales});
    float powers[SK_MAX_FEEDBACK_COLUMNS];
    for (size_t i = 0; i < block.size; i++)
        powers[i] = block.values[i * block.stride + i];
    float added = usual_damping * geometric_mean(powers, block.size);
    for (size_t i = 0; i < block.size; i++)
        block.values[i * block.stride + i] += added + 1e-4f * powers[i]; /* above rounding errors */
    SK_TRY(sk_cholesky(compute, block, error));
    for (size_t j = 0; j < block.size; j++) {
        float *row = block.values + j * block.stride, pivot = row[j];
        for (size_t i = j + 1; i < block.size; i++)
            row[i] /= pivot;
        row[j] = pivot * pivot;
    }
    return SAKER_OK;
}

static saker_status measure_moments(sk_statistics *statistics, const sk_compute *compute,
                                    const sk_samples *samples, saker_error *error) {
    size_t columns = samples->columns;
    float *weights = malloc(samples->count * sizeof *weights);
    if (!weights)
        return sk_fail_memory(error);
    bool finite = weigh_samples(compute->kernels, samples, weights);
    for (size_t first = 0; finite && first < columns; first += statistics->block_columns) {
        sk_square block = stored_block(statistics, first);
        size_t real = SK_MIN(block.size, columns - first);
        memset(block.values, 0, block.size * block.stride * sizeof(float));
        sk_add_outer_products(compute, block, samples->values + first, samples->count,
                              samples->stride, real, weights);
        complete_moments(block, real);
        for (size_t i = 0; i < block.size; i++)
            statistics->column_scales[first + i] = block.values[i * block.stride + i];
    }
    free(weights);
    return finite ? SAKER_OK
                  : sk_fail(error, SAKER_ERROR_FORMAT,
                            "its input is not finite, so the weights before it are damaged");
}

saker_status sk_statistics_measure(sk_statistics *statistics, const sk_compute *compute,
                                   const sk_samples *samples, saker_error *error) {
    size_t count = samples->count, padded = SK_ROUND_UP(samples->columns, SK_MAX_GROUP);
    size_t blocks = SK_CEIL_DIV(padded, SK_MAX_FEEDBACK_COLUMNS);
    statistics->columns = padded;
    statistics->block_columns = SK_ROUND_UP(SK_CEIL_DIV(padded, blocks), SK_MAX_GROUP);
    statistics->has_feedback = count > 0;
    size_t floats = padded * (1 + (count ? statistics->block_columns + SK_LANES : 0));
    if (!sk_pages_reserve(&statistics->memory, floats * sizeof(float)))
        return sk_fail_memory(error);
    statistics->column_scales = statistics->memory.data;
    for (size_t i = 0; i < padded; i++)
        statistics->column_scales[i] = 1;
    if (count)
        SK_TRY(measure_moments(statistics, compute, samples, error));
    choose_column_scales(statistics->column_scales, padded);
    for (size_t first = 0; count && first < padded; first += statistics->block_columns)
        SK_TRY(derive_feedback(compute, stored_block(statistics, first),
                               statistics->column_scales + first, error));
    return SAKER_OK;
}

void sk_statistics_free(sk_statistics *statistics) {
    sk_pages_free(&statistics->memory);
}
