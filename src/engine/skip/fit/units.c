/* A layer of ReLU units, trained with AdamW on what the linear part has missed. It starts out
 * adding nothing, so it can only be kept for an improvement. */
#include <math.h>

#include "base/hash.h"
#include "engine/skip/fit/fit.h"

enum { UP, UP_BIAS, DOWN, DOWN_BIAS, PARTS };
enum { EPOCHS = 4, BATCH = 192, TASK_FLOATS = 1 << 14, CHANNELS_A_UNIT = 2 };

/* The rate falls linearly to 0. It is for a width of 1, and shrinks with the root of that. */
static const float first_rate = 0.1f;
static const float momentum = 0.9f, memory = 0.99f, decay = 2;

/* A unit starts out active for a quarter of the samples, so that it has little of a linear part. */
static const float first_bias = -0.7f;

typedef struct part {
    sk_dense value, gradient, mean, square, best;
} part;

typedef struct trainer {
    const sk_skip_fit *fit;
    const sk_regression *data;
    part parts[PARTS];
    size_t *order; /* of the samples that are trained on */
    size_t count, steps;

    /* One batch. A bias is the weight of one more input: the sample's own weight. */
    sk_dense inputs, weights, inner, misses, inner_misses, transposed;
} trainer;

static saker_status allocate(trainer *self, size_t units, sk_arena *kept, sk_arena *scratch) {
    const sk_skip_fit *fit = self->fit;
    const size_t stride = fit->stride;
    const size_t shapes[PARTS][2] = {{stride, units}, {1, units}, {units, stride}, {1, stride}};
    for (size_t i = 0; i < PARTS; i++) {
        part *p = &self->parts[i];
        sk_dense *all[] = {&p->best, &p->value, &p->gradient, &p->mean, &p->square};
        for (size_t k = 0; k < SK_COUNT(all); k++)
            SK_TRY(sk_dense_create(fit, k ? scratch : kept, shapes[i][0], shapes[i][1], all[k]));
    }
    SK_TRY(sk_dense_create(fit, scratch, BATCH, stride, &self->inputs));
    SK_TRY(sk_dense_create(fit, scratch, BATCH, 1, &self->weights));
    SK_TRY(sk_dense_create(fit, scratch, BATCH, units, &self->inner));
    SK_TRY(sk_dense_create(fit, scratch, BATCH, stride, &self->misses));
    SK_TRY(sk_dense_create(fit, scratch, BATCH, units, &self->inner_misses));
    SK_TRY(sk_dense_create(fit, scratch, stride, units, &self->transposed));
    self->order = sk_arena_alloc(scratch, self->data->inputs.rows, sizeof *self->order);
    return self->order ? SAKER_OK : sk_fail_memory(fit->error);
}

static void initialize(trainer *self) {
    sk_dense up = self->parts[UP].value;
    float reach = sqrtf(3 / (float)self->fit->width);
    for (size_t i = 0; i < self->fit->width * up.columns; i++)
        up.values[i] = reach * ((float)(sk_mix(i) >> 40) * 0x1p-23f - 1);
    for (size_t i = 0; i < up.columns; i++)
        self->parts[UP_BIAS].value.values[i] = first_bias;
    for (size_t i = 0; i < self->data->inputs.rows; i++)
        self->order[i] = i;
}

static void load_batch(trainer *self, const size_t *samples, size_t count) {
    self->inputs.rows = self->weights.rows = self->inner.rows = count;
    self->misses.rows = self->inner_misses.rows = count;
    for (size_t i = 0; i < count; i++) {
        sk_dense_copy(sk_dense_rows(self->inputs, i, 1),
                      sk_dense_rows(self->data->inputs, samples[i], 1));
        sk_dense_copy(sk_dense_rows(self->misses, i, 1),
                      sk_dense_rows(self->data->misses, samples[i], 1));
        self->weights.values[i] = self->data->weights[samples[i]];
    }
}

/* Takes the units' output off the batch's misses. */
static void forward(const trainer *self) {
    const part *parts = self->parts;
    sk_dense_clear(self->inner);
    sk_dense_add_product(self->fit, self->inner, 1, self->inputs, parts[UP].value);
    sk_dense_add_product(self->fit, self->inner, 1, self->weights, parts[UP_BIAS].value);
    for (size_t i = 0; i < self->inner.rows * self->inner.columns; i++)
        self->inner.values[i] = (self->inner.values[i] + fabsf(self->inner.values[i])) / 2;
    sk_dense_add_product(self->fit, self->misses, -1, self->inner, parts[DOWN].value);
    sk_dense_add_product(self->fit, self->misses, -1, self->weights, parts[DOWN_BIAS].value);
}

/* Of half the sum of the squared misses. */
static void backward(const trainer *self) {
    const part *parts = self->parts;
    sk_dense_transpose(self->transposed, parts[DOWN].value);
    sk_dense_clear(self->inner_misses);
    sk_dense_add_product(self->fit, self->inner_misses, 1, self->misses, self->transposed);
    for (size_t i = 0; i < self->inner.rows * self->inner.columns; i++)
        self->inner_misses.values[i] *= self->inner.values[i] > 0 ? 1.0f : 0.0f;
    sk_dense_add_cross(self->fit, parts[DOWN].gradient, -1, self->inner, self->misses);
    sk_dense_add_cross(self->fit, parts[DOWN_BIAS].gradient, -1, self->weights, self->misses);
    sk_dense_add_cross(self->fit, parts[UP].gradient, -1, self->inputs, self->inner_misses);
    sk_dense_add_cross(self->fit, parts[UP_BIAS].gradient, -1, self->weights, self->inner_misses);
}

typedef struct update {
    const part *part;
    float rate, kept;
} update;

/* In whole lanes, so that the compiler makes vectors of it. Clears the gradient. */
static void update_lanes(update by, float *restrict value, float *restrict gradient,
                         float *restrict mean, float *restrict square) {
    for (size_t i = 0; i < SK_LANES; i++) {
        float slope = gradient[i] + 1e-12f; /* keeps a dead unit's moments from going denormal */
        mean[i] = momentum * mean[i] + (1 - momentum) * slope;
        square[i] = memory * square[i] + (1 - memory) * slope * slope;
        value[i] = by.kept * value[i] - by.rate * mean[i] / (sqrtf(square[i]) + 1e-6f);
        gradient[i] = 0;
    }
}

static void update_floats(void *context, size_t task, int thread) {
    (void)thread;
    const update *job = context;
    const part *p = job->part;
    size_t end = SK_MIN((task + 1) * TASK_FLOATS, p->value.rows * p->value.columns);
    for (size_t i = task * TASK_FLOATS; i < end; i += SK_LANES)
        update_lanes(*job, p->value.values + i, p->gradient.values + i, p->mean.values + i,
                     p->square.values + i);
}

static void descend(trainer *self, size_t total_steps) {
    float remaining = 1 - (float)self->steps / (float)total_steps;
    float rate = first_rate * remaining / sqrtf((float)self->fit->width),
          age = (float)++self->steps;
    float unbiased = sqrtf(1 - powf(memory, age)) / (1 - powf(momentum, age));
    for (size_t i = 0; i < PARTS; i++) {
        sk_dense value = self->parts[i].value;
        update job = {&self->parts[i], rate * unbiased, value.rows > 1 ? 1 - rate * decay : 1};
        sk_skip_run_tasks(self->fit, SK_CEIL_DIV(value.rows * value.columns, TASK_FLOATS),
                          update_floats, &job);
    }
}

static saker_status train_epoch(trainer *self) {
    size_t *order = self->order + self->data->validating;
    size_t total_steps = EPOCHS * SK_CEIL_DIV(self->count, BATCH);
    for (size_t i = self->count; i > 1; i--) {
        size_t other = sk_mix(sk_mix(self->steps) + i) % i, last = order[i - 1];
        order[i - 1] = order[other];
        order[other] = last;
    }
    for (size_t done = 0; done < self->count; done += BATCH) {
        load_batch(self, order + done, SK_MIN(self->count - done, (size_t)BATCH));
        forward(self);
        backward(self);
        descend(self, total_steps);
        SK_TRY(sk_skip_progress(self->fit, "training", self->steps, total_steps));
    }
    return SAKER_OK;
}

static double validate(trainer *self) {
    double miss = 0;
    for (size_t done = 0; done < self->data->validating; done += BATCH) {
        load_batch(self, self->order + done, SK_MIN(self->data->validating - done, (size_t)BATCH));
        forward(self);
        miss += sk_total_miss(self->fit, self->misses);
    }
    return miss;
}

static saker_status train(trainer *self, sk_regression *regression) {
    initialize(self);
    double least = validate(self);
    for (size_t epoch = 0; epoch < EPOCHS; epoch++) {
        SK_TRY(train_epoch(self));
        double miss = validate(self);
        if (!(miss < least))
            continue;
        least = miss;
        for (size_t i = 0; i < PARTS; i++)
            sk_dense_copy(self->parts[i].best, self->parts[i].value);
        regression->up = self->parts[UP].best;
        regression->up_bias = self->parts[UP_BIAS].best;
        regression->down = self->parts[DOWN].best;
        regression->down_bias = self->parts[DOWN_BIAS].best;
    }
    return SAKER_OK;
}

saker_status sk_fit_units(const sk_skip_fit *fit, sk_regression *regression) {
    trainer self = {fit, regression, .count = regression->inputs.rows - regression->validating};
    size_t units = SK_ROUND_UP(SK_CEIL_DIV(fit->width, CHANNELS_A_UNIT), SK_STRIP_ROWS);
    sk_arena scratch = {0};
    saker_status status = allocate(&self, units, &regression->arena, &scratch);
    if (status == SAKER_OK)
        status = train(&self, regression);
    sk_arena_free(&scratch);
    return status;
}
