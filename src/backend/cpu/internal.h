/* What the files of the CPU back end share. All memory only grows, so a step like an earlier one
 * allocates nothing. */
#ifndef SK_BACKEND_CPU_INTERNAL_H
#define SK_BACKEND_CPU_INTERNAL_H

#include "backend/cpu/cpu.h"
#include "base/number.h"
#include "base/pages.h"

typedef struct sk_cpu_rows {
    sk_pages memory; /* float [rows][stride] */
    size_t width, stride;
} sk_cpu_rows;

typedef struct sk_cpu_latent {
    sk_pages work;   /* of one operation */
    sk_pages chosen; /* int32_t [the batch's rows][budget]: the latest indexer's positions */
    int32_t budget;
} sk_cpu_latent;

typedef struct sk_cpu {
    sk_backend backend;
    sk_cpu_options options;

    const sk_batch *batch;
    /* Row i of a register belongs to the batch's row active[i]. Keys and values are never
     * narrowed, since transient rows read their ancestors there. */
    size_t *active;
    size_t active_count, active_capacity;
    sk_cpu_rows registers[SK_REGISTER_COUNT];

    sk_cpu_rows addend;            /* a projection's result, on its way through a norm */
    sk_cpu_rows lowered;           /* its inputs times the rows' adapters: see adapt.h */
    sk_pages inputs[SK_MAX_PARTS]; /* a projection's prepared inputs */
    sk_pages scratch;              /* [threads][scratch_stride] */
    size_t scratch_stride;

    const sk_rope *turned_rope; /* what `turns` was computed for in this step, or NULL */
    sk_cpu_rows turns;          /* for each row of the batch: see rope.c */
    size_t *block_starts;       /* attention's blocks of active rows */
    size_t block_capacity;
    struct sk_mixer *mixer; /* NULL until a mixture runs */
    sk_cpu_latent latent;
} sk_cpu;

static inline float *sk_cpu_row(const sk_cpu_rows *rows, size_t index) {
    return (float *)rows->memory.data + index * rows->stride;
}

static inline const sk_batch_row *sk_cpu_active_row(const sk_cpu *cpu, size_t index) {
    return &cpu->batch->rows[cpu->active[index]];
}

static inline void *sk_cpu_scratch(const sk_cpu *cpu, int thread) {
    return (char *)cpu->scratch.data + (size_t)thread * cpu->scratch_stride;
}

/* The extra lanes let a vector overhang the last head, and keep rows out of each other's cache
 * sets. */
static inline size_t sk_cpu_stride(size_t width) {
    return SK_ROUND_UP(width, SK_MAX_GROUP) + SK_LANES;
}

/* cpu.c. Each loses the old contents. */
saker_status sk_cpu_resize(sk_cpu_rows *rows, size_t count, size_t width, saker_error *error);
saker_status sk_cpu_reserve_scratch(sk_cpu *cpu, size_t bytes_a_thread, saker_error *error);

/* Keeps only the active rows that `keep` accepts, in SK_RESIDUAL and `also`, which may be NULL. */
void sk_cpu_filter(sk_cpu *cpu, bool (*keep)(const sk_batch_row *row, int32_t layer), int32_t layer,
                   sk_cpu_rows *also);

/* Returns x [size], normalized if `norm` has gains and zero-padded to SK_MAX_GROUP: in `room`,
 * or x itself if that will do. */
const float *sk_cpu_normalize(const sk_kernels *kernels, const sk_norm *norm, const float *x,
                              size_t size, float *room);

/* Calls `task` for each active row, with `room` that sk_cpu_normalize can use for `width`. */
typedef void sk_cpu_row_task(const sk_cpu *cpu, const void *op, size_t row, float *room);
saker_status sk_cpu_each_row(sk_cpu *cpu, size_t width, sk_cpu_row_task *task, const void *op,
                             saker_error *error);

/* project.c */
saker_status sk_cpu_project(sk_backend *backend, const sk_projection *op, saker_error *error);
saker_status sk_cpu_read_logits(sk_backend *backend, const sk_projection *head, saker_error *error);

/* rope.c */
saker_status sk_cpu_prepare_turns(sk_cpu *cpu, const sk_rope *rope, saker_error *error);
/* Rotates one head to the position of the batch's row, or to where that row sees the sinks from. */
void sk_cpu_turn(const sk_cpu *cpu, size_t row, bool for_sinks, float *head);

/* engram.c */
saker_status sk_cpu_look_up(sk_backend *backend, const sk_ngram_table *table, saker_error *error);
saker_status sk_cpu_recall(sk_backend *backend, const sk_norm *norm, saker_error *error);

/* attention.c */
saker_status sk_cpu_remember(sk_backend *backend, const sk_attention *op, saker_error *error);
saker_status sk_cpu_attend(sk_backend *backend, const sk_attention *op, saker_error *error);

/* mixture/ */
extern const struct sk_mixture_ops sk_cpu_mixture_ops;
void sk_cpu_free_mixer(struct sk_mixer *mixer);

/* latent/ */
extern const struct sk_latent_ops sk_cpu_latent_ops;

/* recurrence/ */
extern const struct sk_recurrence_ops sk_cpu_recurrence_ops;

#endif
