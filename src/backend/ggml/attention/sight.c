/* Which rows of a pool's planes each row of the batch sees, as a graph's inputs. */
#include <string.h>

#include "backend/ggml/attention/pool.h"
#include "backend/rows.h"

/* A copy costs several times as much as a read, so a run may hold so many times the pages seen. */
enum { MOST_SLACK = 4 };

static const ggml_fp16_t minus_infinity = 0xfc00;

/* Positions that a row sees, which lie side by side. */
typedef struct run {
    int32_t position, count;
    int32_t ancestor; /* the transient row that it is, or SK_NO_ROW for some of a page */
} run;

/* Goes over the runs of one row: its transient ancestors, and then its pages. */
typedef struct walk {
    const sk_batch *batch;
    const sk_timeline *timeline;
    sk_seen left;
    int32_t ancestor;
} walk;

static walk start_walk(const sk_gpu *gpu, const sk_gpu_pool *pool, size_t index, size_t part) {
    const sk_batch_row *row = &gpu->batch->rows[index];
    return (walk){gpu->batch, row->timeline,
                  sk_find_seen(row, pool->shape.reach, part == SK_SINK_PART),
                  row->request.transient ? (int32_t)index : SK_NO_ROW};
}

static bool next_run(walk *self, run *next) {
    const sk_batch_row *rows = self->batch->rows;
    if (self->left.first >= self->left.end)
        return false;
    while (self->ancestor != SK_NO_ROW && rows[self->ancestor].position >= self->left.end)
        self->ancestor = rows[self->ancestor].transient_parent;
    int32_t last = self->left.end - 1, page_start = last - last % SK_PAGE_TOKENS;
    int32_t first = self->ancestor != SK_NO_ROW ? last : SK_MAX(page_start, self->left.first);
    *next = (run){first, self->left.end - first, self->ancestor};
    self->left.end = first;
    return true;
}

static int32_t stored_row(const sk_gpu_pool *pool, const sk_timeline *timeline, int32_t position) {
    const sk_page_table *table = timeline->states[pool->plan.state];
    return pool->slot_cells[table->slots[position / SK_PAGE_TOKENS]] * SK_PAGE_TOKENS +
           position % SK_PAGE_TOKENS;
}

static int32_t plane_row(const sk_gpu_pool *pool, const walk *from, run seen) {
    return seen.ancestor == SK_NO_ROW ? stored_row(pool, from->timeline, seen.position)
                                      : pool->plan.plane_rows[seen.ancestor];
}

static size_t column_of(const sk_gpu_pool *pool, size_t part, const walk *from, run seen) {
    size_t row = (size_t)plane_row(pool, from, seen);
    return (size_t)pool->plan.parts[part].cell_columns[row / SK_PAGE_TOKENS] + row % SK_PAGE_TOKENS;
}

/* No cell is taken during a step, so transient rows get the same ones whenever it is planned. */
static void place_rows(sk_gpu *gpu, sk_gpu_pool *pool) {
    int32_t *rows = pool->plan.plane_rows = sk_gpu_stage(gpu, gpu->batch->count, sizeof *rows);
    size_t cell_end = 0, transients = 0;
    for (size_t i = 0; rows && i < gpu->batch->count; i++) {
        const sk_batch_row *row = &gpu->batch->rows[i];
        if (!row->request.transient) {
            rows[i] = stored_row(pool, row->timeline, row->position);
            continue;
        }
        size_t lane = transients++ % SK_PAGE_TOKENS;
        if (!lane)
            cell_end = sk_cells_next_free(&pool->cells, cell_end) + 1;
        rows[i] = (int32_t)((cell_end - 1) * SK_PAGE_TOKENS + lane);
    }
    sk_cells_reserve(&pool->cells, cell_end, sk_gpu_error(gpu));
}

static void gather(sk_gpu *gpu, sk_sight *sight, const bool *is_seen, size_t cells) {
    int32_t *rows = sk_gpu_input(gpu, GGML_TYPE_I32, sight->columns, 1, &sight->gathered);
    int32_t column = 0;
    for (size_t cell = 0; rows && cell < cells; cell++) {
        sight->cell_columns[cell] = column;
        for (size_t lane = 0; is_seen[cell] && lane < SK_PAGE_TOKENS; lane++)
            rows[column++] = (int32_t)(cell * SK_PAGE_TOKENS + lane);
    }
}

/* Columns come in whole runs of cells: kernels want that, and it lets a graph serve many steps. */
static void choose_columns(sk_gpu *gpu, sk_sight *sight, const bool *is_seen, size_t cells) {
    size_t first = SIZE_MAX, end = 0, count = 0;
    for (size_t cell = 0; cell < cells; cell++)
        if (is_seen[cell]) {
            first = SK_MIN(first, cell - cell % SK_CELL_RUN);
            end = SK_ROUND_UP(cell + 1, SK_CELL_RUN);
            count++;
        }
    if (!count)
        return;
    count = SK_ROUND_UP(count, SK_CELL_RUN);
    if (end - first > MOST_SLACK * count) {
        sight->columns = count * SK_PAGE_TOKENS;
        gather(gpu, sight, is_seen, cells);
        return;
    }
    sight->columns = (end - first) * SK_PAGE_TOKENS;
    sight->first_row = first * SK_PAGE_TOKENS;
    for (size_t cell = first; cell < end; cell++)
        sight->cell_columns[cell] = (int32_t)((cell - first) * SK_PAGE_TOKENS);
}

static void plan_part(sk_gpu *gpu, sk_gpu_pool *pool, size_t part) {
    sk_sight *sight = &pool->plan.parts[part];
    size_t cells = pool->cells.count;
    bool *is_seen = sk_gpu_stage(gpu, cells, sizeof *is_seen);
    sight->cell_columns = sk_gpu_stage(gpu, cells, sizeof *sight->cell_columns);
    if (!is_seen || !sight->cell_columns)
        return;
    for (size_t i = 0; i < gpu->batch->count; i++) {
        walk runs = start_walk(gpu, pool, i, part);
        for (run seen; next_run(&runs, &seen);)
            is_seen[plane_row(pool, &runs, seen) / SK_PAGE_TOKENS] = true;
    }
    choose_columns(gpu, sight, is_seen, cells);
}

sk_gpu_pool *sk_gpu_plan(sk_gpu *gpu, sk_kv_pool *opaque, size_t state) {
    sk_gpu_pool *pool = (sk_gpu_pool *)opaque;
    if (sk_gpu_ok(gpu) && pool->plan.stamp != gpu->stamp) {
        pool->plan = (sk_pool_plan){gpu->stamp, .state = state};
        place_rows(gpu, pool);
        for (size_t part = 0; part < SK_SIGHT_PARTS && sk_gpu_ok(gpu); part++)
            plan_part(gpu, pool, part);
    }
    return sk_gpu_ok(gpu) ? pool : NULL;
}

/* Returns where the next pool's columns start. */
static ggml_fp16_t *uncover(const sk_gpu *gpu, const sk_gpu_pool *pool, size_t row,
                            ggml_fp16_t *mask) {
    for (size_t part = 0; part < SK_SIGHT_PARTS; mask += pool->plan.parts[part++].columns) {
        walk runs = start_walk(gpu, pool, row, part);
        for (run seen; next_run(&runs, &seen);)
            memset(mask + column_of(pool, part, &runs, seen), 0, (size_t)seen.count * sizeof *mask);
    }
    return mask;
}

ggml_tensor *sk_gpu_mask(sk_gpu *gpu, sk_gpu_pool *const *pools, size_t count) {
    ggml_tensor **mask = &pools[0]->plan.mask;
    if (*mask)
        return *mask;
    size_t columns = 0, rows = SK_ROUND_UP(gpu->active_count, SK_MASK_ROWS);
    for (size_t i = 0; i < count; i++)
        for (size_t part = 0; part < SK_SIGHT_PARTS; part++)
            columns += pools[i]->plan.parts[part].columns;
    ggml_fp16_t *values = sk_gpu_input(gpu, GGML_TYPE_F16, columns, rows, mask);
    if (!values)
        return *mask;
    for (size_t column = 0; column < columns; column++)
        values[column] = minus_infinity;
    for (size_t row = 1; row < rows; row++)
        memcpy(values + row * columns, values, columns * sizeof *values);
    for (size_t row = 0; row < gpu->active_count; row++)
        for (size_t i = 0; i < count; i++)
            values = uncover(gpu, pools[i], gpu->active[row], values);
    return *mask;
}

ggml_tensor *sk_gpu_twin_rows(sk_gpu *gpu, const sk_gpu_pool *pool, sk_gpu_pool *twin,
                              size_t part) {
    ggml_tensor **list = &twin->plan.twins[part];
    if (*list)
        return *list;
    int32_t *rows = sk_gpu_input(gpu, GGML_TYPE_I32, pool->plan.parts[part].columns, 1, list);
    for (size_t i = 0; rows && i < gpu->active_count; i++) {
        walk runs = start_walk(gpu, pool, gpu->active[i], part);
        for (run seen; next_run(&runs, &seen);) {
            int32_t *out = rows + column_of(pool, part, &runs, seen);
            for (int32_t k = 0, first = plane_row(twin, &runs, seen); k < seen.count; k++)
                out[k] = first + k;
        }
    }
    return *list;
}
