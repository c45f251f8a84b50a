/* State on the device, in cells of one size. Each layer has one or two planes, which are tensors
 * that hold some rows for every cell. A graph reaches those by indices that are its inputs, and so
 * stays the same wherever a sequence's state lies. The planes only grow. */
#ifndef SK_BACKEND_GGML_CELLS_H
#define SK_BACKEND_GGML_CELLS_H

#include "backend/ggml/internal.h"

enum { SK_CELL_RUN = 4, SK_NO_CELL = -1 };

typedef struct sk_cell_side {
    size_t width, rows; /* of a cell */
} sk_cell_side;

typedef struct sk_cells {
    sk_gpu *gpu;
    enum ggml_type type;
    size_t layers, side_count;
    sk_cell_side sides[2];
    size_t reserved; /* so many cells at the start are never taken, and stay zeros */

    /* These start as zeros. */
    ggml_tensor *planes; /* [layers][side_count] */
    bool *taken;         /* [count] */
    size_t count;        /* a multiple of SK_CELL_RUN */
    size_t taken_capacity;
} sk_cells;

void sk_cells_free(sk_cells *cells);

static inline ggml_tensor *sk_cells_plane(const sk_cells *cells, size_t layer, size_t side) {
    return &cells->planes[layer * cells->side_count + side];
}

/* Makes there be at least `count`. This moves the planes, so no recording may name them yet. */
saker_status sk_cells_reserve(sk_cells *cells, size_t count, saker_error *error);

/* The first cell from `from` on that is not taken, which may be yet to be reserved. */
size_t sk_cells_next_free(const sk_cells *cells, size_t from);

/* Takes the first free one, so that those in use lie close together. `source` is a cell to copy, or
 * SK_NO_CELL. */
saker_status sk_cells_take(sk_cells *cells, int32_t source, int32_t *taken, saker_error *error);

static inline void sk_cells_give_back(sk_cells *cells, int32_t cell) {
    cells->taken[cell] = false;
}

/* A cell as bytes, and what tells their layout from any other. */
size_t sk_cell_bytes(const sk_cells *cells);
uint64_t sk_cell_format(const sk_cells *cells);
void sk_cell_export(const sk_cells *cells, int32_t cell, void *bytes);
void sk_cell_import(sk_cells *cells, int32_t cell, const void *bytes);

#endif
