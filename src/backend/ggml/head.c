/* The end of a step. Candidates are picked on the device, so that only their logits leave it. */
#include "backend/ggml/internal.h"
#include "backend/ggml/shapes.h"

/* The rows of one product are limited to so many logits. */
enum { MOST_LOGITS = 1 << 25 };

static bool reaches_head(const sk_batch_row *row, int32_t layer) {
    (void)layer;
    return sk_row_reaches_head(row);
}

static bool wants_logits(const sk_batch_row *row, int32_t layer) {
    (void)layer;
    return row->request.logits || row->request.candidate_count;
}

static void read_candidates(sk_gpu *gpu, ggml_tensor *logits, size_t first) {
    size_t vocabulary = sk_extent_of(logits, 0), rows = sk_extent_of(logits, 1), count = 0;
    for (size_t i = 0; i < rows; i++)
        count += sk_gpu_row(gpu, first + i)->request.candidate_count;
    if (!count)
        return;
    ggml_tensor *list;
    int32_t *places = sk_gpu_input(gpu, GGML_TYPE_I32, count, 1, &list);
    ggml_tensor *picked = ggml_get_rows(
        gpu->context, sk_reshape(gpu->context, logits, 1, vocabulary * rows, 1, 1), list);
    for (size_t i = 0, done = 0; places && i < rows; i++) {
        const saker_row *row = &sk_gpu_row(gpu, first + i)->request;
        if (row->candidate_count)
            sk_gpu_output(gpu, picked, done, row->candidate_count, row->candidate_logits);
        for (size_t k = 0; k < row->candidate_count; k++)
            places[done++] = (int32_t)(i * vocabulary) + row->candidates[k];
    }
}

static void read_final_states(sk_gpu *gpu) {
    for (size_t i = 0; i < gpu->active_count; i++)
        if (sk_gpu_row(gpu, i)->final_state)
            sk_gpu_output(gpu, gpu->registers[SK_RESIDUAL], i * gpu->width, gpu->width,
                          sk_gpu_row(gpu, i)->final_state);
}

static void record_logits(sk_gpu *gpu, const sk_projection *head) {
    size_t vocabulary = head->parts[0].matrix->rows, most_rows = MOST_LOGITS / vocabulary;
    for (size_t first = 0; first < gpu->active_count && sk_gpu_ok(gpu); first += most_rows) {
        size_t rows = SK_MIN(most_rows, gpu->active_count - first);
        ggml_tensor *x = sk_slice(gpu->context, gpu->registers[SK_RESIDUAL], 1, first, rows);
        ggml_tensor *logits = NULL;
        sk_gpu_multiply(gpu, head, x, first, &logits);
        for (size_t i = 0; i < rows; i++)
            if (sk_gpu_row(gpu, first + i)->request.logits)
                sk_gpu_output(gpu, logits, i * vocabulary, vocabulary,
                              sk_gpu_row(gpu, first + i)->request.logits);
        read_candidates(gpu, logits, first);
    }
}

saker_status sk_gpu_read_logits(sk_backend *backend, const sk_projection *head,
                                saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    gpu->choice = NULL;
    sk_gpu_filter(gpu, reaches_head, 0);
    if (sk_gpu_has_rows(gpu)) {
        gpu->registers[SK_RESIDUAL] =
            sk_gpu_normalize(gpu, &head->norm, gpu->registers[SK_RESIDUAL]);
        read_final_states(gpu);
        sk_gpu_filter(gpu, wants_logits, 0);
        record_logits(gpu, head);
    }
    sk_gpu_run(gpu);
    return sk_gpu_status(gpu, error);
}
