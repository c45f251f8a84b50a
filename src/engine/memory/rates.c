#include "engine/memory/rates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/streaming/fetcher.h"
#include "base/clock.h"
#include "base/file_writer.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/pages.h"
#include "format/cache.h"

enum { TRIALS = 3, DISK_BYTES = 128 << 20 };

/* Every byte this makes an ordinary number in each float type, and any codes will do. */
enum { FILLER = 0x3c };

static saker_status time_products(sk_backend *backend, const sk_matrix *matrix,
                                  const sk_batch *batch, double *seconds, saker_error *error) {
    sk_projection product = {.input = SK_RESIDUAL,
                             .part_count = 1,
                             .parts = {{.matrix = matrix}},
                             .outputs = {SK_INNER}};
    SK_TRY(backend->ops->embed(backend, batch, matrix, 1, error));
    *seconds = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = sk_seconds();
        SK_TRY(backend->ops->project(backend, &product, error));
        *seconds = fmin(*seconds, sk_seconds() - start);
    }
    return SAKER_OK;
}

saker_status sk_measure_products(sk_backend *backend, sk_matrix form, size_t bytes, size_t tokens,
                                 double *rate, saker_error *error) {
    static const sk_timeline timeline;
    form.rows = SK_CEIL_DIV(bytes, SK_CEIL_DIV(sk_matrix_bytes(&form), form.rows));
    sk_pages memory = {0};
    sk_batch_row *rows = calloc(tokens, sizeof *rows);
    double seconds = INFINITY;
    saker_status status = SAKER_OK;
    if (rows && sk_pages_reserve(&memory, sk_matrix_bytes(&form))) {
        form.data = memset(memory.data, FILLER, memory.size);
        for (size_t i = 0; i < tokens; i++)
            rows[i].timeline = &timeline;
        status = time_products(backend, &form, &(sk_batch){rows, tokens}, &seconds, error);
    } else {
        status = sk_fail_memory(error);
    }
    *rate = (double)form.rows * (double)form.columns / fmax(seconds, 1e-9);
    sk_pages_free(&memory);
    free(rows);
    return status;
}

/* The first round also pays for the memory's pages. */
static saker_status time_reads(const sk_disk_file *file, char *room, double *rate,
                               saker_error *error) {
    sk_fetcher *fetcher;
    SK_TRY(sk_fetcher_create(DISK_BYTES, &fetcher, error));
    size_t size = (size_t)SK_MIN(SK_ROUND_UP(file->size, SK_DISK_BLOCK), DISK_BYTES);
    sk_fetch fetch = {.extents = {{file, 0, size}}, .extent_count = 1, .into = room};
    for (uint64_t round = 1; round <= 2 && !fetch.failed; round++) {
        uint64_t spare_blocks = (file->size - SK_MIN(size, file->size)) / SK_DISK_BLOCK;
        fetch.extents[0].offset = spare_blocks * round / 3 * SK_DISK_BLOCK;
        double start = sk_seconds();
        sk_fetcher_start(fetcher, &fetch);
        sk_fetcher_collect(fetcher, true, error);
        *rate = (double)size / (sk_seconds() - start);
    }
    sk_fetcher_free(fetcher);
    return fetch.failed ? SAKER_ERROR_IO : SAKER_OK;
}

/* Its bytes are random, since a disk may compress. */
static saker_status open_sample(sk_buffer *path, uint64_t *room, sk_disk_file *file,
                                saker_error *error) {
    SK_TRY(sk_cache_folder(path, error));
    SK_TRY(sk_file_make_folders(path->data, error));
    sk_buffer_printf(path, "/sample-%d", (int)getpid());
    SK_TRY(sk_buffer_status(path, error));
    for (size_t i = 0; i < DISK_BYTES / sizeof *room; i++)
        room[i] = sk_mix(i);
    sk_file_writer writer;
    SK_TRY(sk_file_create(path->data, &writer, error));
    saker_status status = sk_file_write(&writer, room, DISK_BYTES, error);
    if (status == SAKER_OK)
        status = sk_file_commit(&writer, error);
    sk_file_close(&writer);
    if (status == SAKER_OK)
        status = sk_disk_open(path->data, file, error);
    unlink(path->data);
    return status;
}

saker_status sk_measure_disk(const char *path, double *rate, saker_error *error) {
    sk_pages memory = {0};
    if (!sk_pages_reserve(&memory, DISK_BYTES + SK_DISK_BLOCK))
        return sk_fail_memory(error);
    void *room = sk_disk_align(memory.data);
    sk_buffer sample_path = {0};
    sk_disk_file file = {.descriptor = -1};
    saker_status status =
        path ? sk_disk_open(path, &file, error) : open_sample(&sample_path, room, &file, error);
    if (status == SAKER_OK)
        status = time_reads(&file, room, rate, error);
    sk_disk_close(&file);
    sk_buffer_free(&sample_path);
    sk_pages_free(&memory);
    return status;
}
