/* Rounding a float matrix with error feedback.
 *
 * Weights are scaled and rotated to match their input, which leaves each group close to Gaussian,
 * so it needs no bias. Columns are then rounded from last to first, each one aiming off its own
 * value by what makes up for the errors so far (the idea of GPTQ). A group is rounded that way at
 * several scales, and each row keeps its best. Rows are independent, and are the vectors' lanes. */
#include <stdatomic.h>

#include "base/number.h"
#include "kernel/scalar.h"
#include "quant/pack.h"

enum { GROUP = SK_MAX_GROUP, ROWS = SK_STRIP_ROWS, TRIAL_LANES = 2 * ROWS };

/* Each row's largest weight is tried at these distances, in steps, beyond the lowest code. */
static const float overshoots[] = {-1.0f, -0.8f, -0.6f, -0.4f, -0.25f, -0.1f,
                                   0.05f, 0.2f,  0.4f,  0.6f,  0.85f,  1.1f};

/* Compilers do not vectorize the loops that choose between values, so those are written out. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t quad_mask __attribute__((vector_size(16)));

#define QUAD(first) (*(quad *)&(first))

static inline quad choose(quad_mask condition, quad yes, quad no) {
    return (quad)((condition & (quad_mask)yes) | (~condition & (quad_mask)no));
}

/* One group of the strip's rows, rounded at two scales. */
typedef struct trial {
    float scales[TRIAL_LANES], inverses[TRIAL_LANES], losses[TRIAL_LANES];
    float errors[GROUP][TRIAL_LANES], levels[GROUP][TRIAL_LANES];
} trial;

typedef struct strip {
    trial trial;
    float best_scales[ROWS], best_losses[ROWS], best_levels[GROUP][ROWS];
    float aims[GROUP][ROWS]; /* the group's weights, with the feedback from later groups */
    float values[SK_MAX_FEEDBACK_COLUMNS][ROWS]; /* weights; once rounded, their errors */
} strip;

typedef struct quantize_job {
    const sk_kernels *kernels;
    const sk_matrix *source, *packed;
    const sk_statistics *statistics;
    strip *strips;      /* one for each thread */
    size_t first;       /* the block's first column */
    sk_square feedback; /* only its size, if there is none */
    atomic_bool damaged;
} quantize_job;

static void load_strip(quantize_job *job, size_t first_row, strip *work) {
    size_t size = job->feedback.size, real = SK_MIN(size, job->source->columns - job->first);
    job->kernels->widen(job->source, first_row, job->first, real, work->values[0]);
    memset(work->values + real, 0, (size - real) * sizeof work->values[0]);
    if (!isfinite(job->kernels->sum_squares(work->values[0], size * ROWS)))
        job->damaged = true;
    for (size_t i = 0; i < size; i++) {
        float factor = 1 / (GROUP * job->statistics->column_scales[job->first + i]);
        for (size_t r = 0; r < ROWS; r++)
            work->values[i][r] *= factor;
    }
    for (size_t i = 0; i < size; i += GROUP)
        sk_hadamard_rows(work->values[i], ROWS, ROWS);
}

/* Adds the feedback from the group's later columns to `aims`, and returns the column's weight in
 * the loss. */
static float aim_column(const quantize_job *job, size_t start, size_t j, const trial *so_far,
                        float *aims, size_t lanes) {
    if (!job->feedback.values)
        return 1;
    const float *diagonal = job->feedback.values + (start + j) * (job->feedback.stride + 1);
    job->kernels->gemm(&(sk_gemm){.m = 1,
                                  .n = lanes,
                                  .k = GROUP - 1 - j,
                                  .a = diagonal + 1,
                                  .b = so_far->errors + j + 1,
                                  .b_stride = TRIAL_LANES,
                                  .c = aims,
                                  .b_type = SK_TYPE_F32,
                                  .accumulate = true});
    return *diagonal;
}

/* Each row's largest weight, with its sign, if the group's feedback were followed exactly. */
static void find_extremes(const quantize_job *job, size_t start, strip *work, float *extremes) {
    memset(extremes, 0, ROWS * sizeof *extremes);
    for (size_t j = GROUP; j--;) {
        float aims[ROWS];
        memcpy(aims, work->aims[j], sizeof aims);
        aim_column(job, start, j, &work->trial, aims, ROWS);
        for (size_t r = 0; r < ROWS; r += 4) {
            quad aim = QUAD(aims[r]), extreme = QUAD(extremes[r]);
            QUAD(work->trial.errors[j][r]) = QUAD(work->values[start + j][r]) - aim;
            QUAD(extremes[r]) = choose(aim * aim > extreme * extreme, aim, extreme);
        }
    }
}

static void run_trial(const quantize_job *job, size_t start, strip *work) {
    const quad lowest = (quad){0} - (float)sk_zero_code(job->packed->encoding.bits),
               highest = -lowest - 1;
    trial *now = &work->trial;
    memset(now->losses, 0, sizeof now->losses);
    for (size_t j = GROUP; j--;) {
        float aims[TRIAL_LANES];
        for (size_t lane = 0; lane < TRIAL_LANES; lane += ROWS)
            memcpy(aims + lane, work->aims[j], sizeof work->aims[j]);
        float importance = aim_column(job, start, j, now, aims, TRIAL_LANES);
        for (size_t lane = 0; lane < TRIAL_LANES; lane += 4) {
            quad level = QUAD(aims[lane]) * QUAD(now->inverses[lane]) + SK_ROUNDER - SK_ROUNDER;
            level = choose(level > lowest, level, lowest);
            level = choose(level < highest, level, highest);
            quad rounded = level * QUAD(now->scales[lane]), miss = QUAD(aims[lane]) - rounded;
            QUAD(now->levels[j][lane]) = level;
            QUAD(now->errors[j][lane]) = QUAD(work->values[start + j][lane % ROWS]) - rounded;
            QUAD(now->losses[lane]) += importance * miss * miss;
        }
    }
}

static void keep_best(strip *work, bool first_trial) {
    const trial *now = &work->trial;
    for (size_t lane = 0; lane < TRIAL_LANES; lane += 4) {
        size_t r = lane % ROWS;
        quad_mask better = QUAD(now->losses[lane]) < QUAD(work->best_losses[r]);
        better |= first_trial && lane < ROWS ? -1 : 0;
        QUAD(work->best_losses[r]) =
            choose(better, QUAD(now->losses[lane]), QUAD(work->best_losses[r]));
        QUAD(work->best_scales[r]) =
            choose(better, QUAD(now->scales[lane]), QUAD(work->best_scales[r]));
        for (size_t j = 0; j < GROUP; j++)
            QUAD(work->best_levels[j][r]) =
                choose(better, QUAD(now->levels[j][lane]), QUAD(work->best_levels[j][r]));
    }
}

static void search_scales(const quantize_job *job, size_t start, strip *work) {
    const float zero = (float)sk_zero_code(job->packed->encoding.bits);
    float extremes[ROWS];
    find_extremes(job, start, work, extremes);
    trial *now = &work->trial;
    for (size_t tried = 0; tried < SK_COUNT(overshoots); tried += TRIAL_LANES / ROWS) {
        for (size_t lane = 0; lane < TRIAL_LANES; lane++) {
            float scale = -extremes[lane % ROWS] / (zero + overshoots[tried + lane / ROWS]);
            now->scales[lane] = scale = sk_from_f16(sk_to_f16(scale));
            now->inverses[lane] = scale ? 1 / scale : 0;
        }
        run_trial(job, start, work);
        keep_best(work, tried == 0);
    }
}

static void round_group(const quantize_job *job, size_t first_row, size_t start, strip *work) {
    const sk_square *feedback = &job->feedback;
    size_t end = start + GROUP;
    memcpy(work->aims, work->values + start, sizeof work->aims);
    if (feedback->values)
        sk_add_product(job->kernels,
                       (sk_gemm){.m = GROUP,
                                 .n = ROWS,
                                 .k = feedback->size - end,
                                 .a = feedback->values + start * feedback->stride + end,
                                 .a_stride = feedback->stride,
                                 .b = work->values + end,
                                 .b_stride = ROWS,
                                 .c = work->aims[0],
                                 .c_stride = ROWS});
    search_scales(job, start, work);
    for (size_t j = 0; j < GROUP; j++)
        for (size_t r = 0; r < ROWS; r++)
            work->values[start + j][r] -= work->best_levels[j][r] * work->best_scales[r];

    int zero = sk_zero_code(job->packed->encoding.bits);
    for (size_t r = 0; r < SK_MIN((size_t)ROWS, job->source->rows - first_row); r++) {
        sk_row_group group = {.scale = work->best_scales[r]};
        for (size_t j = 0; j < GROUP; j++)
            group.codes[j] = (uint8_t)((int)work->best_levels[j][r] + zero);
        sk_write_group(job->packed, first_row + r, job->first + start, &group);
    }
}

static void round_strip(void *context, size_t task, int thread) {
    quantize_job *job = context;
    load_strip(job, task * ROWS, &job->strips[thread]);
    for (size_t end = job->feedback.size; end; end -= GROUP)
        round_group(job, task * ROWS, end - GROUP, &job->strips[thread]);
}

saker_status sk_quantize(const sk_compute *compute, const sk_matrix *source, int bits,
                         const sk_statistics *statistics, sk_packed *packed, saker_error *error) {
    SK_TRY(
        sk_packed_reset(packed, source->rows, source->columns, sk_quantized_encoding(bits), error));
    memcpy((float *)sk_column_scales(&packed->matrix), statistics->column_scales,
           statistics->columns * sizeof(float));
    sk_pages strips = {0};
    if (!sk_pages_reserve(&strips, (size_t)sk_pool_size(compute->pool) * sizeof(strip)))
        return sk_fail_memory(error);
    quantize_job job = {compute->kernels, source, &packed->matrix, statistics,
                        .strips = strips.data};
    for (; job.first < source->columns; job.first += statistics->block_columns) {
        job.feedback = sk_feedback_block(statistics, job.first);
        sk_pool_run(compute->pool, SK_CEIL_DIV(source->rows, ROWS), round_strip, &job);
    }
    sk_pages_free(&strips);
    if (job.damaged)
        return sk_fail(error, SAKER_ERROR_FORMAT, "some of its weights are not finite");
    return SAKER_OK;
}
