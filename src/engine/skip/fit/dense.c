/* Products of float matrices. Tasks split the result, so the threads change none of its bits. */
#include <string.h>

#include "engine/skip/fit/fit.h"

enum { BAND = 96, DEPTH = 128, TILE = 32 };

saker_status sk_dense_create(const sk_skip_fit *fit, sk_arena *arena, size_t rows, size_t columns,
                             sk_dense *matrix) {
    *matrix = (sk_dense){sk_arena_alloc(arena, rows * columns, sizeof(float)), rows, columns};
    return matrix->values ? SAKER_OK : sk_fail_memory(fit->error);
}

void sk_dense_copy(sk_dense to, sk_dense from) {
    memcpy(to.values, from.values, from.rows * from.columns * sizeof(float));
}

void sk_dense_clear(sk_dense matrix) {
    memset(matrix.values, 0, matrix.rows * matrix.columns * sizeof(float));
}

void sk_dense_transpose(sk_dense to, sk_dense from) {
    for (size_t first = 0; first < from.rows; first += TILE)
        for (size_t column = 0; column < from.columns; column++)
            for (size_t row = first; row < SK_MIN(first + TILE, from.rows); row++)
                to.values[column * to.columns + row] = from.values[row * from.columns + column];
}

void sk_skip_run_tasks(const sk_skip_fit *fit, size_t count, sk_task_fn *task, void *context) {
    sk_turn_begin(&fit->model->turns, SK_GUEST);
    sk_pool_run(fit->compute.pool, count, task, context);
    sk_turn_end(&fit->model->turns);
}

typedef struct product {
    const sk_kernels *kernels;
    sk_dense c, b;
    float factor;
    const float *a; /* its element (row, k) is at row x row_step + k x depth_step */
    size_t row_step, depth_step;
} product;

static void multiply_band(void *context, size_t task, int thread) {
    (void)thread;
    const product *job = context;
    size_t first = task * BAND, rows = SK_MIN(job->c.rows - first, (size_t)BAND);
    float piece[BAND][DEPTH + SK_LANES];
    for (size_t done = 0; done < job->b.rows; done += DEPTH) {
        size_t depth = SK_MIN(job->b.rows - done, (size_t)DEPTH);
        const float *a = job->a + first * job->row_step + done * job->depth_step;
        for (size_t row = 0; row < rows; row++)
            for (size_t k = 0; k < depth; k++)
                piece[row][k] = job->factor * a[row * job->row_step + k * job->depth_step];
        sk_add_product(job->kernels, (sk_gemm){.m = rows,
                                               .n = job->c.columns,
                                               .k = depth,
                                               .a = piece[0],
                                               .a_stride = SK_COUNT(piece[0]),
                                               .b = job->b.values + done * job->b.columns,
                                               .b_stride = job->b.columns,
                                               .c = job->c.values + first * job->c.columns,
                                               .c_stride = job->c.columns});
    }
}

void sk_dense_add_product(const sk_skip_fit *fit, sk_dense c, float factor, sk_dense a,
                          sk_dense b) {
    product job = {fit->compute.kernels, c, b, factor, a.values, a.columns, 1};
    sk_skip_run_tasks(fit, SK_CEIL_DIV(c.rows, BAND), multiply_band, &job);
}

void sk_dense_add_cross(const sk_skip_fit *fit, sk_dense c, float factor, sk_dense a, sk_dense b) {
    product job = {fit->compute.kernels, c, b, factor, a.values, 1, a.columns};
    sk_skip_run_tasks(fit, SK_CEIL_DIV(c.rows, BAND), multiply_band, &job);
}
