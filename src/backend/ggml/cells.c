#include "backend/ggml/cells.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"

/* Saved state holds cells as they are. Raise this with any change to what a plane's rows hold. */
enum { LAYOUT_VERSION = 1 };

static size_t plane_count(const sk_cells *cells) {
    return cells->layers * cells->side_count;
}

static sk_cell_side side_of(const sk_cells *cells, size_t plane) {
    return cells->sides[plane % cells->side_count];
}

void sk_cells_free(sk_cells *cells) {
    sk_forget_graphs(&cells->gpu->replayer);
    for (size_t i = 0; cells->planes && i < plane_count(cells); i++)
        ggml_backend_buffer_free(cells->planes[i].buffer);
    free(cells->planes);
    free(cells->taken);
}

/* Every element is finite, written or not: a position that is masked must add nothing. */
static saker_status resize_plane(sk_cells *cells, size_t index, size_t count, saker_error *error) {
    const sk_device *device = &cells->gpu->device;
    sk_cell_side side = side_of(cells, index);
    ggml_tensor *plane = &cells->planes[index];
    ggml_tensor next = sk_device_describe(device, cells->type, side.width, count * side.rows, 1);
    SK_TRY(sk_device_place(device, &next, error));
    ggml_backend_buffer_clear(next.buffer, 0);
    if (cells->count)
        sk_device_copy_rows(device, &next, 0, plane, 0, cells->count * side.rows);
    ggml_backend_buffer_free(plane->buffer);
    *plane = next;
    return SAKER_OK;
}

/* A plane at a time, so that little is held twice. After a failure some are larger than need be. */
static saker_status resize(sk_cells *cells, size_t count, saker_error *error) {
    if (count > INT32_MAX / SK_PAGE_TOKENS)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a GPU's state is limited to %d positions",
                       INT32_MAX);
    if (!SK_RESERVE(cells->taken, cells->taken_capacity, count))
        return sk_fail_memory(error);
    for (size_t i = 0; i < plane_count(cells); i++)
        SK_TRY(resize_plane(cells, i, count, error));
    memset(cells->taken + cells->count, 0, (count - cells->count) * sizeof *cells->taken);
    cells->count = count;
    return SAKER_OK;
}

saker_status sk_cells_reserve(sk_cells *cells, size_t count, saker_error *error) {
    if (count <= cells->count)
        return SAKER_OK;
    if (!cells->planes)
        cells->planes = calloc(plane_count(cells), sizeof *cells->planes);
    if (!cells->planes)
        return sk_fail_memory(error);
    sk_forget_graphs(&cells->gpu->replayer);
    size_t least = SK_ROUND_UP(count, SK_CELL_RUN);
    size_t ample = SK_ROUND_UP(cells->count + cells->count / 2, SK_CELL_RUN);
    if (ample > least && resize(cells, ample, NULL) == SAKER_OK)
        return SAKER_OK;
    return resize(cells, least, error);
}

size_t sk_cells_next_free(const sk_cells *cells, size_t from) {
    size_t cell = SK_MAX(from, cells->reserved);
    while (cell < cells->count && cells->taken[cell])
        cell++;
    return cell;
}

saker_status sk_cells_take(sk_cells *cells, int32_t source, int32_t *taken, saker_error *error) {
    size_t cell = sk_cells_next_free(cells, 0);
    SK_TRY(sk_cells_reserve(cells, cell + 1, error));
    for (size_t i = 0; source != SK_NO_CELL && i < plane_count(cells); i++) {
        size_t rows = side_of(cells, i).rows;
        sk_device_copy_rows(&cells->gpu->device, &cells->planes[i], cell * rows, &cells->planes[i],
                            (size_t)source * rows, rows);
    }
    cells->taken[cell] = true;
    *taken = (int32_t)cell;
    return SAKER_OK;
}

static size_t bytes_in_plane(const sk_cells *cells, size_t plane) {
    sk_cell_side side = side_of(cells, plane);
    return side.rows * ggml_row_size(cells->type, (int64_t)side.width);
}

size_t sk_cell_bytes(const sk_cells *cells) {
    size_t bytes = 0;
    for (size_t side = 0; side < cells->side_count; side++)
        bytes += cells->layers * bytes_in_plane(cells, side);
    return bytes;
}

uint64_t sk_cell_format(const sk_cells *cells) {
    static const char name[] = "ggml";
    uint64_t facts[] = {LAYOUT_VERSION, cells->type, sk_cell_bytes(cells)};
    return sk_hash(sk_hash(0, name, sizeof name), facts, sizeof facts);
}

void sk_cell_export(const sk_cells *cells, int32_t cell, void *bytes) {
    for (size_t i = 0, done = 0; i < plane_count(cells); i++) {
        size_t size = bytes_in_plane(cells, i);
        ggml_backend_tensor_get(&cells->planes[i], (char *)bytes + done, (size_t)cell * size, size);
        done += size;
    }
}

void sk_cell_import(sk_cells *cells, int32_t cell, const void *bytes) {
    for (size_t i = 0, done = 0; i < plane_count(cells); i++) {
        size_t size = bytes_in_plane(cells, i);
        ggml_backend_tensor_set(&cells->planes[i], (const char *)bytes + done, (size_t)cell * size,
                                size);
        done += size;
    }
}
