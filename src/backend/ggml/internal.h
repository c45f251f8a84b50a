/* What the files of the GPU back end share. Shapes are written as ggml has them, with the axis that
 * varies fastest first, so a register is [width, active rows].
 *
 * While a step is recorded, the first failure sticks. Functions that give tensors go on giving ones
 * of the right shape, so that an operation reads as plain arithmetic and is checked at its end. */
#ifndef SK_BACKEND_GGML_INTERNAL_H
#define SK_BACKEND_GGML_INTERNAL_H

#include "backend/ggml/replay.h"
#include "backend/ggml/weights/shelf.h"
#include "backend/gpu.h"
#include "backend/latent.h"
#include "base/pages.h"

/* Bytes that go into a tensor before a graph runs, or come out of one after. */
typedef struct sk_transfer {
    ggml_tensor *tensor;
    size_t offset, size;
    void *host;
    bool is_output;
} sk_transfer;

typedef struct sk_turn_tables {
    const sk_rope *rope;
    bool for_sinks;
    ggml_tensor *cosines, *sines; /* [2 x pairs, 1, active rows] */
} sk_turn_tables;

/* Inputs that all layers share. They last until the graph or the active rows change. */
typedef struct sk_shared_inputs {
    sk_turn_tables turns[4]; /* [turn_count] */
    size_t turn_count;
    struct sk_adapter_use *adapter_uses;
    bool adapters_listed;
} sk_shared_inputs;

enum { SK_GUEST_SHELVES = 16 };

typedef struct sk_gpu {
    sk_gpu_backend base;
    sk_cpu_options options;
    sk_backend *host; /* for experts that stream */
    sk_device device;
    sk_replayer replayer;
    sk_shelf own, guests[SK_GUEST_SHELVES]; /* the model's weights; adapters' and predictors' */
    uint64_t steps;

    sk_pages recording_memory;
    ggml_context *context; /* the recording */
    sk_arena staged;       /* main memory that lasts as long as that */
    sk_transfer *transfers;
    size_t transfer_count, transfer_capacity;
    saker_error failure;
    uint64_t stamp; /* changes whenever `shared` is emptied */
    sk_shared_inputs shared;

    const sk_batch *batch;
    size_t *active; /* row i of a register belongs to the batch's row active[i] */
    size_t active_count, active_capacity;
    size_t width;
    ggml_tensor *registers[SK_REGISTER_COUNT];
    sk_entry_layer chosen_among; /* the entries that were last remembered */
    ggml_tensor
        *choice; /* the latest indexer's mask, [columns, active rows]; NULL if it kept all */
} sk_gpu;

static inline const sk_batch_row *sk_gpu_row(const sk_gpu *gpu, size_t index) {
    return &gpu->batch->rows[gpu->active[index]];
}

/* record.c */

/* Drops what was recorded, and any failure. */
void sk_gpu_start(sk_gpu *gpu);
void sk_gpu_drop_shared(sk_gpu *gpu);

/* Where to describe a failure: NULL after the first. */
static inline saker_error *sk_gpu_error(sk_gpu *gpu) {
    return gpu->failure.status == SAKER_OK ? &gpu->failure : NULL;
}

/* Whether recording may go on, for which it leaves room for some hundred tensors. */
bool sk_gpu_ok(sk_gpu *gpu);
saker_status sk_gpu_status(sk_gpu *gpu, saker_error *error);

/* Whether an operation has anything to record. */
static inline bool sk_gpu_has_rows(sk_gpu *gpu) {
    return sk_gpu_ok(gpu) && gpu->active_count;
}

/* Zeroed, until the graph has run; or NULL. */
void *sk_gpu_stage(sk_gpu *gpu, size_t count, size_t element_size);

/* Makes an input, and returns its zeroed values to be filled in; or NULL. */
void *sk_gpu_input(sk_gpu *gpu, enum ggml_type type, size_t columns, size_t rows,
                   ggml_tensor **tensor);

/* Asks for `count` floats of a contiguous tensor, from element `first` on. */
void sk_gpu_output(sk_gpu *gpu, ggml_tensor *tensor, size_t first, size_t count, float *out);

/* Runs what was recorded, delivers the outputs, and starts anew with no registers. */
void sk_gpu_run(sk_gpu *gpu);

/* The same, but SK_RESIDUAL and the choice go on. Returns the values that SK_RESIDUAL will start
 * the next graph with, or NULL. */
float *sk_gpu_pause(sk_gpu *gpu);

/* backend.c */

/* Keeps only the active rows that `keep` accepts. */
void sk_gpu_filter(sk_gpu *gpu, bool (*keep)(const sk_batch_row *row, int32_t layer),
                   int32_t layer);

/* project.c */

/* Of x, [size, ...]; x itself if the norm has no gains. */
ggml_tensor *sk_gpu_normalize(sk_gpu *gpu, const sk_norm *norm, ggml_tensor *x);

/* Fills `results` with each part's, for the normalized input of the active rows from `first` on. */
void sk_gpu_multiply(sk_gpu *gpu, const sk_projection *op, ggml_tensor *x, size_t first,
                     ggml_tensor **results);
saker_status sk_gpu_project(sk_backend *backend, const sk_projection *op, saker_error *error);

/* adapt.c. Adds the adapters' addends to the product of `matrix` and such an input. */
ggml_tensor *sk_gpu_adapt(sk_gpu *gpu, const sk_matrix *matrix, ggml_tensor *x, size_t first,
                          ggml_tensor *product);

/* head.c */
saker_status sk_gpu_read_logits(sk_backend *backend, const sk_projection *head, saker_error *error);

/* engram.c */
saker_status sk_gpu_look_up(sk_backend *backend, const sk_ngram_table *table, saker_error *error);
saker_status sk_gpu_recall(sk_backend *backend, const sk_norm *norm, saker_error *error);

/* mixture.c, attention/latent.c and recurrence/pieces.c */
extern const struct sk_mixture_ops sk_gpu_mixture_ops;
extern const struct sk_latent_ops sk_gpu_latent_ops;
extern const struct sk_recurrence_ops sk_gpu_recurrence_ops;

#endif
