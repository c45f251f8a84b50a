/* Recording a graph, with its inputs and outputs, and running it. */
#include <stdlib.h>
#include <string.h>

#include "backend/ggml/internal.h"
#include "backend/ggml/shapes.h"
#include "base/buffer.h"

enum { SPARE_TENSORS = 1024, MOST_SMALL_ROWS = 64 };

void sk_gpu_drop_shared(sk_gpu *gpu) {
    gpu->shared = (sk_shared_inputs){0};
    gpu->stamp++;
}

static void start_graph(sk_gpu *gpu) {
    ggml_reset(gpu->context);
    sk_arena_free(&gpu->staged);
    gpu->transfer_count = 0;
    memset(gpu->registers, 0, sizeof gpu->registers);
    gpu->choice = NULL;
    sk_gpu_drop_shared(gpu);
}

void sk_gpu_start(sk_gpu *gpu) {
    gpu->failure.status = SAKER_OK;
    start_graph(gpu);
}

bool sk_gpu_ok(sk_gpu *gpu) {
    size_t room = ggml_get_mem_size(gpu->context) - ggml_used_mem(gpu->context);
    if (room < SPARE_TENSORS * ggml_tensor_overhead())
        sk_error_set(sk_gpu_error(gpu), SAKER_ERROR_LIMIT,
                     "a layer of this step has too many operations for a GPU's graph; give it "
                     "fewer rows");
    return gpu->failure.status == SAKER_OK;
}

saker_status sk_gpu_status(sk_gpu *gpu, saker_error *error) {
    if (!sk_gpu_ok(gpu) && error)
        *error = gpu->failure;
    return gpu->failure.status;
}

void *sk_gpu_stage(sk_gpu *gpu, size_t count, size_t element_size) {
    void *memory = sk_arena_alloc(&gpu->staged, count, element_size);
    if (!memory)
        (void)sk_fail_memory(sk_gpu_error(gpu));
    return memory;
}

static void add_transfer(sk_gpu *gpu, sk_transfer transfer) {
    if (SK_RESERVE(gpu->transfers, gpu->transfer_capacity, gpu->transfer_count + 1))
        gpu->transfers[gpu->transfer_count++] = transfer;
    else
        (void)sk_fail_memory(sk_gpu_error(gpu));
}

static ggml_tensor *add_input(sk_gpu *gpu, enum ggml_type type, size_t columns, size_t rows,
                              void *values) {
    ggml_tensor *tensor = ggml_new_tensor_2d(gpu->context, type, (int64_t)columns, (int64_t)rows);
    ggml_set_input(tensor);
    add_transfer(gpu, (sk_transfer){tensor, .size = ggml_nbytes(tensor), .host = values});
    return tensor;
}

void *sk_gpu_input(sk_gpu *gpu, enum ggml_type type, size_t columns, size_t rows,
                   ggml_tensor **tensor) {
    void *values = sk_gpu_stage(gpu, rows, columns * ggml_type_size(type));
    *tensor = add_input(gpu, type, columns, rows, values);
    return values;
}

/* Each transfer waits for the device, so one that continues the last is joined to it. */
void sk_gpu_output(sk_gpu *gpu, ggml_tensor *tensor, size_t first, size_t count, float *out) {
    sk_transfer next = {tensor, first * sizeof *out, count * sizeof *out, out, .is_output = true};
    sk_transfer *last = gpu->transfer_count ? &gpu->transfers[gpu->transfer_count - 1] : NULL;
    ggml_set_output(tensor->view_src ? tensor->view_src : tensor);
    if (last && last->is_output && last->tensor == tensor &&
        last->offset + last->size == next.offset && (char *)last->host + last->size == next.host)
        last->size += next.size;
    else
        add_transfer(gpu, next);
}

static void transfer(const sk_gpu *gpu, const sk_kept_graph *kept, bool outputs) {
    for (size_t i = 0; i < gpu->transfer_count; i++) {
        const sk_transfer *next = &gpu->transfers[i];
        ggml_tensor *tensor = sk_kept_tensor(kept, gpu->context, next->tensor);
        if (next->is_output && outputs)
            ggml_backend_tensor_get(tensor, next->host, next->offset, next->size);
        if (!next->is_output && !outputs)
            ggml_backend_tensor_set(tensor, next->host, next->offset, next->size);
    }
}

static saker_status compute(sk_gpu *gpu, saker_error *error) {
    const sk_kept_graph *kept;
    bool replayed;
    SK_TRY(sk_keep_graph(&gpu->replayer, &gpu->device, gpu->context,
                         gpu->batch->count > MOST_SMALL_ROWS, &kept, &replayed, error));
    gpu->base.graphs_replayed += replayed;
    gpu->base.graphs_built += !replayed;
    transfer(gpu, kept, false);
    enum ggml_status status = ggml_graph_n_nodes(kept->graph)
                                  ? ggml_backend_graph_compute(gpu->device.queue, kept->graph)
                                  : GGML_STATUS_SUCCESS;
    if (status != GGML_STATUS_SUCCESS)
        return sk_fail(error,
                       status == GGML_STATUS_ALLOC_FAILED ? SAKER_ERROR_MEMORY : SAKER_ERROR_IO,
                       "the GPU failed in a step (%s)", ggml_status_to_string(status));
    transfer(gpu, kept, true);
    return SAKER_OK;
}

void sk_gpu_run(sk_gpu *gpu) {
    if (sk_gpu_ok(gpu) && ggml_used_mem(gpu->context))
        compute(gpu, &gpu->failure);
    start_graph(gpu);
}

typedef struct carried {
    size_t width;
    float *values; /* [active rows][width], or NULL */
} carried;

static carried carry_out(sk_gpu *gpu, ggml_tensor *rows, sk_arena *arena) {
    if (!rows)
        return (carried){0};
    size_t width = sk_extent_of(rows, 0);
    float *values = sk_arena_alloc(arena, gpu->active_count, width * sizeof *values);
    if (values)
        sk_gpu_output(gpu, rows, 0, gpu->active_count * width, values);
    else
        (void)sk_fail_memory(sk_gpu_error(gpu));
    return (carried){width, values};
}

static ggml_tensor *carry_in(sk_gpu *gpu, carried rows) {
    return rows.values ? add_input(gpu, GGML_TYPE_F32, rows.width, gpu->active_count, rows.values)
                       : NULL;
}

float *sk_gpu_pause(sk_gpu *gpu) {
    sk_arena next = {0};
    carried residual = carry_out(gpu, gpu->registers[SK_RESIDUAL], &next);
    carried choice = carry_out(gpu, gpu->choice, &next);
    sk_gpu_run(gpu);
    gpu->staged = next;
    gpu->registers[SK_RESIDUAL] = carry_in(gpu, residual);
    gpu->choice = carry_in(gpu, choice);
    return sk_gpu_ok(gpu) ? residual.values : NULL;
}
