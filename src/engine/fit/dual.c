#include "engine/fit/dual.h"

#include <math.h>
#include <string.h>

#include "base/number.h"

static saker_status make_square(size_t count, sk_arena *arena, sk_square *square,
                                saker_error *error) {
    size_t size = SK_ROUND_UP(count, SK_MAX_GROUP), stride = size + SK_LANES;
    *square = (sk_square){sk_arena_alloc(arena, size * stride, sizeof(float)), size, stride};
    return square->values ? SAKER_OK : sk_fail_memory(error);
}

saker_status sk_gram(const sk_compute *compute, sk_features features, sk_arena *arena,
                     sk_square *gram, saker_error *error) {
    enum { CHUNK = 256 };
    SK_TRY(make_square(features.count, arena, gram, error));
    float *columns = sk_arena_alloc(arena, CHUNK * gram->stride, sizeof *columns);
    if (!columns)
        return sk_fail_memory(error);
    float ones[CHUNK];
    for (size_t i = 0; i < CHUNK; i++)
        ones[i] = 1;
    for (size_t first = 0; first < features.size; first += CHUNK) {
        size_t taken = SK_MIN(features.size - first, (size_t)CHUNK);
        for (size_t row = 0; row < features.count; row++)
            for (size_t i = 0; i < taken; i++)
                columns[i * gram->stride + row] = features.values[row * features.size + first + i];
        sk_add_outer_products(compute, *gram, columns, taken, gram->stride, features.count, ones);
    }
    return SAKER_OK;
}

/* solution [count][choices] = U UT Y, where Y holds the labels' indicators. */
static saker_status solve(const sk_dual *dual, const int32_t *labels, size_t choices,
                          sk_arena *arena, double *solution, saker_error *error) {
    double *halfway = sk_arena_alloc(arena, dual->count * choices, sizeof *halfway);
    if (!halfway)
        return sk_fail_memory(error);
    for (size_t row = 0; row < dual->count; row++) {
        const float *root = dual->root.values + row * dual->root.stride;
        for (size_t k = row; k < dual->count; k++)
            halfway[k * choices + (size_t)labels[row]] += root[k];
    }
    for (size_t row = 0; row < dual->count; row++) {
        const float *root = dual->root.values + row * dual->root.stride;
        for (size_t k = row; k < dual->count; k++)
            for (size_t c = 0; c < choices; c++)
                solution[row * choices + c] += root[k] * halfway[k * choices + c];
    }
    return SAKER_OK;
}

static saker_status free_intercept(sk_dual *dual, sk_arena *arena, saker_error *error) {
    const int32_t *all_alike = sk_arena_alloc(arena, dual->count, sizeof *all_alike);
    dual->sums = sk_arena_alloc(arena, dual->count, sizeof(double));
    dual->diagonal = sk_arena_alloc(arena, dual->count, sizeof(double));
    if (!all_alike || !dual->sums || !dual->diagonal)
        return sk_fail_memory(error);
    SK_TRY(solve(dual, all_alike, 1, arena, dual->sums, error));
    for (size_t row = 0; row < dual->count; row++)
        dual->total += dual->sums[row];
    for (size_t row = 0; row < dual->count; row++) {
        const float *root = dual->root.values + row * dual->root.stride;
        dual->diagonal[row] = -dual->sums[row] * dual->sums[row] / dual->total;
        for (size_t k = row; k < dual->count; k++)
            dual->diagonal[row] += (double)root[k] * root[k];
    }
    return SAKER_OK;
}

saker_status sk_dual_factor(const sk_compute *compute, sk_square gram, const size_t *rows,
                            size_t count, double penalty, sk_arena *arena, sk_dual *dual,
                            saker_error *error) {
    *dual = (sk_dual){.rows = rows, .count = count, .penalty = penalty};
    SK_TRY(make_square(count, arena, &dual->root, error));
    for (size_t row = 0; row < dual->root.size; row++) {
        float *values = dual->root.values + row * dual->root.stride;
        for (size_t column = row; column < count; column++)
            values[column] = gram.values[rows[row] * gram.stride + rows[column]];
        values[row] += (float)penalty;
    }
    SK_TRY(sk_cholesky(compute, dual->root, error));
    SK_TRY(sk_invert_triangle(compute, dual->root, error));
    return free_intercept(dual, arena, error);
}

saker_status sk_dual_ridge(const sk_dual *dual, sk_arena *arena, sk_dual_head *head,
                           saker_error *error) {
    size_t choices = head->choices;
    head->coefficients = sk_arena_alloc(arena, dual->count * choices, sizeof(double));
    head->held_out = sk_arena_alloc(arena, dual->count * choices, sizeof(double));
    head->intercepts = sk_arena_alloc(arena, choices, sizeof(double));
    if (!head->coefficients || !head->held_out || !head->intercepts)
        return sk_fail_memory(error);
    SK_TRY(solve(dual, head->labels, choices, arena, head->coefficients, error));
    for (size_t row = 0; row < dual->count; row++)
        head->intercepts[head->labels[row]] += dual->sums[row] / dual->total;
    for (size_t row = 0; row < dual->count; row++)
        for (size_t c = 0; c < choices; c++) {
            double *coefficient = &head->coefficients[row * choices + c];
            *coefficient -= dual->sums[row] * head->intercepts[c];
            head->held_out[row * choices + c] =
                (c == (size_t)head->labels[row]) - *coefficient / dual->diagonal[row];
        }
    return SAKER_OK;
}

/* With ridge outputs f, their residuals' scatter R = penalty x YT coefficients, and n examples of
 * choice c, the discriminant is (f R^-1)[c] - R^-1[c][c] / 2 + 1 / 2n. Leaving an example out
 * changes R by one outer product. */
typedef struct discriminant {
    size_t choices;
    double *precision; /* [choices][choices]: R^-1 */
    double *members;   /* [choices]: n */
    double *product;   /* [choices], scratch */
} discriminant;

/* Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix. */
static void invert(double *matrix, size_t size) {
    for (size_t p = 0; p < size; p++) {
        double *pivot_row = matrix + p * size, pivot = pivot_row[p];
        pivot_row[p] = 1;
        for (size_t i = 0; i < size; i++)
            pivot_row[i] /= pivot;
        for (double *row = matrix; row < matrix + size * size; row += size) {
            if (row == pivot_row)
                continue;
            double factor = row[p];
            row[p] = 0;
            for (size_t i = 0; i < size; i++)
                row[i] -= factor * pivot_row[i];
        }
    }
}

/* Residuals sum to zero, so R is singular; a constant in every element moves all scores alike. */
static void find_precision(const discriminant *self, const sk_dual *dual,
                           const sk_dual_head *head) {
    size_t choices = self->choices;
    double trace = 0;
    for (size_t row = 0; row < dual->count; row++) {
        size_t label = (size_t)head->labels[row];
        const double *coefficients = head->coefficients + row * choices;
        for (size_t c = 0; c < choices; c++)
            self->precision[label * choices + c] += dual->penalty * coefficients[c];
        trace += dual->penalty * coefficients[label];
        self->members[label]++;
    }
    for (size_t i = 0; i < choices * choices; i++)
        self->precision[i] += trace / (double)(choices * choices);
    invert(self->precision, choices);
}

/* Replaces a vector by its product with R^-1, and returns the product of the two. */
static double apply_precision(const discriminant *self, double *vector) {
    size_t choices = self->choices;
    double form = 0;
    memset(self->product, 0, choices * sizeof *self->product);
    for (size_t k = 0; k < choices; k++)
        for (size_t c = 0; c < choices; c++)
            self->product[c] += vector[k] * self->precision[k * choices + c];
    for (size_t c = 0; c < choices; c++) {
        form += vector[c] * self->product[c];
        vector[c] = self->product[c];
    }
    return form;
}

static void discriminate_example(const discriminant *self, const sk_dual *dual, size_t row,
                                 sk_dual_head *head) {
    size_t choices = self->choices, label = (size_t)head->labels[row];
    double *coefficients = head->coefficients + row * choices;
    double *scores = head->held_out + row * choices;
    double rest = dual->diagonal[row] / dual->penalty - apply_precision(self, coefficients);
    if (self->members[label] < 2) {
        memset(scores, 0, choices * sizeof *scores);
        return;
    }
    double along = 0;
    for (size_t c = 0; c < choices; c++)
        along += scores[c] * coefficients[c];
    apply_precision(self, scores);
    for (size_t c = 0; c < choices; c++)
        scores[c] += coefficients[c] * (along - coefficients[c] / 2) / rest -
                     self->precision[c * choices + c] / 2 + 0.5 / (self->members[c] - (c == label));
}

saker_status sk_dual_discriminate(const sk_dual *dual, sk_arena *arena, sk_dual_head *head,
                                  saker_error *error) {
    size_t choices = head->choices;
    discriminant self = {choices, sk_arena_alloc(arena, choices * choices, sizeof(double)),
                         sk_arena_alloc(arena, choices, sizeof(double)),
                         sk_arena_alloc(arena, choices, sizeof(double))};
    if (!self.precision || !self.members || !self.product)
        return sk_fail_memory(error);
    find_precision(&self, dual, head);
    for (size_t row = 0; row < dual->count; row++)
        discriminate_example(&self, dual, row, head);
    apply_precision(&self, head->intercepts);
    for (size_t c = 0; c < choices; c++)
        head->intercepts[c] += 0.5 / self.members[c] - self.precision[c * choices + c] / 2;
    return SAKER_OK;
}
