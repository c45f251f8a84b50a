/* The back end's life, and the operations that only move rows. */
#include <stdlib.h>
#include <string.h>

#include "backend/ggml/attention/pool.h"
#include "backend/ggml/shapes.h"
#include "backend/ggml/weights/weights.h"
#include "backend/rows.h"
#include "base/buffer.h"

/* Only the pages of the recording that are used take memory. A graph that has grown long ends with
 * its layer, so the limit is nearly all for one. */
enum { MOST_TENSORS = 1 << 18, LONG_GRAPH_TENSORS = 1 << 15 };

/* Returns the values of SK_RESIDUAL, to be filled in; or NULL. */
static float *take_batch(sk_gpu *gpu, const sk_batch *batch) {
    gpu->batch = batch;
    gpu->active_count = 0;
    if (!SK_RESERVE(gpu->active, gpu->active_capacity, batch->count))
        (void)sk_fail_memory(sk_gpu_error(gpu));
    if (!sk_gpu_ok(gpu) || !batch->count)
        return NULL;
    for (; gpu->active_count < batch->count; gpu->active_count++)
        gpu->active[gpu->active_count] = gpu->active_count;
    return sk_gpu_input(gpu, GGML_TYPE_F32, gpu->width, batch->count, &gpu->registers[SK_RESIDUAL]);
}

/* A step needs a few rows of the table, so that stays in main memory. */
static saker_status embed(sk_backend *backend, const sk_batch *batch, const sk_matrix *table,
                          float scale, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    sk_gpu_start(gpu);
    gpu->steps++;
    gpu->width = table->columns;
    float *row = sk_gpu_stage(gpu, SK_ROUND_UP(gpu->width, SK_MAX_GROUP), sizeof *row);
    float *values = take_batch(gpu, batch);
    for (size_t i = 0; row && values && i < batch->count; i++) {
        sk_matrix_row(table, (size_t)batch->rows[i].request.token, row);
        for (size_t column = 0; column < gpu->width; column++)
            *values++ = row[column] * scale;
    }
    return sk_gpu_status(gpu, error);
}

/* A failure here shows in the `resume` that follows. */
static void suspend(sk_backend *backend, const sk_batch *batch) {
    sk_gpu *gpu = (sk_gpu *)backend;
    for (size_t i = 0; sk_gpu_ok(gpu) && i < batch->count; i++)
        sk_gpu_output(gpu, gpu->registers[SK_RESIDUAL], i * gpu->width, gpu->width,
                      batch->rows[i].carried);
    sk_gpu_run(gpu);
}

static saker_status resume(sk_backend *backend, const sk_batch *batch, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    float *values = take_batch(gpu, batch);
    for (size_t i = 0; values && i < batch->count; i++)
        memcpy(values + i * gpu->width, batch->rows[i].carried, gpu->width * sizeof *values);
    return sk_gpu_status(gpu, error);
}

static saker_status join(sk_backend *backend, const sk_norm norms[2], saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    if (!sk_gpu_has_rows(gpu))
        return sk_gpu_status(gpu, error);
    ggml_tensor *states;
    float *values = sk_gpu_input(gpu, GGML_TYPE_F32, gpu->width, gpu->active_count, &states);
    for (size_t i = 0; values && i < gpu->active_count; i++)
        if (sk_gpu_row(gpu, i)->input_state)
            memcpy(values + i * gpu->width, sk_gpu_row(gpu, i)->input_state,
                   gpu->width * sizeof *values);
    ggml_tensor *embeddings = sk_gpu_normalize(gpu, &norms[0], gpu->registers[SK_RESIDUAL]);
    gpu->registers[SK_INNER] =
        ggml_concat(gpu->context, embeddings, sk_gpu_normalize(gpu, &norms[1], states), 0);
    return sk_gpu_status(gpu, error);
}

void sk_gpu_filter(sk_gpu *gpu, bool (*keep)(const sk_batch_row *row, int32_t layer),
                   int32_t layer) {
    size_t count = 0;
    for (size_t i = 0; i < gpu->active_count; i++)
        count += keep(sk_gpu_row(gpu, i), layer);
    if (count == gpu->active_count || !sk_gpu_ok(gpu))
        return;
    ggml_tensor *places = NULL;
    int32_t *kept = count ? sk_gpu_input(gpu, GGML_TYPE_I32, count, 1, &places) : NULL;
    for (size_t i = 0, done = 0; kept && done < count; i++)
        if (keep(sk_gpu_row(gpu, i), layer)) {
            kept[done] = (int32_t)i;
            gpu->active[done++] = gpu->active[i];
        }
    gpu->active_count = count;
    ggml_tensor **narrowed[] = {&gpu->registers[SK_RESIDUAL], &gpu->registers[SK_QUERIES],
                                &gpu->registers[SK_INDEX_WEIGHTS], &gpu->choice};
    for (size_t i = 0; i < SK_COUNT(narrowed); i++)
        if (*narrowed[i])
            *narrowed[i] = places ? ggml_get_rows(gpu->context, *narrowed[i], places) : NULL;
    sk_gpu_drop_shared(gpu);
}

static void narrow(sk_backend *backend, int32_t layer) {
    sk_gpu_filter((sk_gpu *)backend, sk_row_wants_more, layer);
}

/* This ends a layer, and no register but SK_RESIDUAL is read by the next. */
static void read_hidden(sk_backend *backend, int32_t layer) {
    sk_gpu *gpu = (sk_gpu *)backend;
    ggml_tensor *residual = gpu->registers[SK_RESIDUAL];
    memset(gpu->registers, 0, sizeof gpu->registers);
    gpu->registers[SK_RESIDUAL] = residual;
    for (size_t i = 0; sk_gpu_ok(gpu) && i < gpu->active_count; i++) {
        const saker_row *row = &sk_gpu_row(gpu, i)->request;
        for (size_t place = 0; place < sk_hidden_count(row); place++)
            if (sk_hidden_layer(row, place) == layer)
                sk_gpu_output(gpu, residual, i * gpu->width, gpu->width,
                              row->hidden + place * gpu->width);
    }
    if (ggml_used_mem(gpu->context) > LONG_GRAPH_TENSORS * ggml_tensor_overhead())
        sk_gpu_pause(gpu);
}

static void destroy(sk_backend *backend) {
    sk_gpu *gpu = (sk_gpu *)backend;
    sk_forget_graphs(&gpu->replayer);
    sk_shelf_free(&gpu->own);
    for (size_t i = 0; i < SK_GUEST_SHELVES; i++)
        sk_shelf_free(&gpu->guests[i]);
    sk_device_close(&gpu->device);
    if (gpu->host)
        gpu->host->ops->destroy(gpu->host);
    ggml_free(gpu->context);
    sk_pages_free(&gpu->recording_memory);
    sk_arena_free(&gpu->staged);
    free(gpu->transfers);
    free(gpu->active);
    free(gpu);
}

static const sk_gpu_ops gpu_ops = {
    .common =
        {
            .destroy = destroy,
            .pool_create = sk_gpu_pool_create,
            .pool_destroy = sk_gpu_pool_destroy,
            .page_bytes = sk_gpu_page_bytes,
            .page_create = sk_gpu_page_create,
            .page_destroy = sk_gpu_page_destroy,
            .page_format = sk_gpu_page_format,
            .page_export = sk_gpu_page_export,
            .page_import = sk_gpu_page_import,
            .embed = embed,
            .suspend = suspend,
            .resume = resume,
            .join = join,
            .project = sk_gpu_project,
            .remember = sk_gpu_remember,
            .attend = sk_gpu_attend,
            .look_up = sk_gpu_look_up,
            .recall = sk_gpu_recall,
            .narrow = narrow,
            .read_hidden = read_hidden,
            .read_logits = sk_gpu_read_logits,
            .latent = &sk_gpu_latent_ops,
            .recurrence = &sk_gpu_recurrence_ops,
            .mixture = &sk_gpu_mixture_ops,
        },
    .place_matrix = sk_gpu_place_matrix,
    .place_experts = sk_gpu_place_experts,
};

static saker_status open_gpu(sk_gpu *gpu, saker_error *error) {
    SK_TRY(sk_device_open(&gpu->device, error));
    SK_TRY(sk_cpu_create(&gpu->options, &gpu->host, error));
    size_t bytes = MOST_TENSORS * ggml_tensor_overhead(), free_bytes = 0, total_bytes = 0;
    if (!sk_pages_reserve(&gpu->recording_memory, bytes))
        return sk_fail_memory(error);
    gpu->context = ggml_init((struct ggml_init_params){bytes, gpu->recording_memory.data, true});
    ggml_backend_dev_memory(gpu->device.handle, &free_bytes, &total_bytes);
    gpu->base.free_bytes = free_bytes;
    gpu->base.backend =
        (sk_backend){&gpu_ops.common, "gpu", ggml_backend_dev_description(gpu->device.handle),
                     gpu->host->threads};
    return SAKER_OK;
}

saker_status sk_gpu_create(const sk_cpu_options *options, sk_backend **backend,
                           saker_error *error) {
    sk_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return sk_fail_memory(error);
    gpu->options = *options;
    saker_status status = open_gpu(gpu, error);
    if (status == SAKER_OK)
        *backend = &gpu->base.backend;
    else
        destroy(&gpu->base.backend);
    return status;
}
