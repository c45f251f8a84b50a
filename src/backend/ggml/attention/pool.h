/* Pages of keys and values, or of entries. A page is a cell, and a position is one row of each of
 * its planes: [head][padded size]. The keys are already turned, so their order does not matter. */
#ifndef SK_BACKEND_GGML_ATTENTION_POOL_H
#define SK_BACKEND_GGML_ATTENTION_POOL_H

#include "backend/ggml/cells.h"

enum { SK_KEY_PLANE, SK_VALUE_PLANE };

/* Once a row's window has rotated, the sinks are scored with its query turned otherwise. */
enum { SK_WINDOW_PART, SK_SINK_PART, SK_SIGHT_PARTS };

/* The pages that any row of the batch sees in one part. They give the columns of its scores: either
 * a run of the planes, with whatever else lies in it, or copies of just those pages. */
typedef struct sk_sight {
    size_t columns;        /* 0 if no row sees any */
    size_t first_row;      /* of a run */
    ggml_tensor *gathered; /* [columns]: the planes' rows to copy, or NULL for a run */
    int32_t *cell_columns; /* [cells]: where each one's columns start */
} sk_sight;

/* Where the batch's rows write and read. All of it lasts until the back end's stamp changes. */
typedef struct sk_pool_plan {
    uint64_t stamp;
    size_t state;
    int32_t *plane_rows;  /* [the batch's rows]; transient ones borrow cells that are free */
    ggml_tensor *written; /* the same as an input, once that is needed */
    sk_sight parts[SK_SIGHT_PARTS];
    ggml_tensor *mask;                  /* once it is needed */
    ggml_tensor *twins[SK_SIGHT_PARTS]; /* of an indexer's pool, once they are needed */
} sk_pool_plan;

typedef struct sk_gpu_pool {
    sk_kv_shape shape;
    size_t padded_size; /* the head size, in whole blocks of the type */
    sk_cells cells;
    int32_t *slot_cells; /* by slot */
    size_t slot_capacity;
    sk_pool_plan plan;
} sk_gpu_pool;

/* pool.c */
saker_status sk_gpu_pool_create(sk_backend *backend, sk_kv_shape shape, sk_kv_pool **created,
                                saker_error *error);
void sk_gpu_pool_destroy(sk_kv_pool *pool);
size_t sk_gpu_page_bytes(const sk_kv_pool *pool);
saker_status sk_gpu_page_create(sk_kv_pool *pool, int32_t slot, int32_t source, saker_error *error);
void sk_gpu_page_destroy(sk_kv_pool *pool, int32_t slot);
uint64_t sk_gpu_page_format(const sk_kv_pool *pool);
void sk_gpu_page_export(const sk_kv_pool *pool, int32_t slot, void *bytes);
void sk_gpu_page_import(sk_kv_pool *pool, int32_t slot, const void *bytes);

/* Stores heads [head size, heads, the batch's rows], which it may change. */
void sk_gpu_store(sk_gpu *gpu, sk_gpu_pool *pool, size_t layer, size_t side, ggml_tensor *heads);

/* Gives a plane's rows for the columns of one part: [heads x padded size, columns]. */
ggml_tensor *sk_gpu_load(sk_gpu *gpu, const sk_gpu_pool *pool, size_t layer, size_t side,
                         size_t part);

/* sight.c */

/* Makes the pool's plan, which the functions above and below need. NULL after a failure. */
sk_gpu_pool *sk_gpu_plan(sk_gpu *gpu, sk_kv_pool *opaque, size_t state);

/* For the parts of these pools, one after another: f16 [columns, active rows, maybe padded] that is
 * 0 where a row sees a column, and minus infinity elsewhere. A pool has always the same company. */
ggml_tensor *sk_gpu_mask(sk_gpu *gpu, sk_gpu_pool *const *pools, size_t count);

/* The rows of the planes of `twin` that hold the same positions as a part's columns in `pool`. */
ggml_tensor *sk_gpu_twin_rows(sk_gpu *gpu, const sk_gpu_pool *pool, sk_gpu_pool *twin, size_t part);

/* softmax.c */

typedef struct sk_softmax_part {
    ggml_tensor *queries;       /* [padded size, heads, active rows] */
    ggml_tensor *keys, *values; /* as sk_gpu_load gives them; maybe the same */
} sk_softmax_part;

enum { SK_MAX_SOFTMAX_POOLS = 2, SK_MAX_SOFTMAX_PARTS = SK_MAX_SOFTMAX_POOLS * SK_SIGHT_PARTS };

typedef struct sk_gpu_softmax {
    sk_softmax_part parts[SK_MAX_SOFTMAX_PARTS]; /* [part_count] */
    size_t part_count;
    size_t value_size; /* a value is so much of the start of its head */
    ggml_tensor *mask; /* as sk_gpu_mask gives it, or in f32 */
    float scale;
} sk_gpu_softmax;

/* Gives [value size, heads, active rows]. */
ggml_tensor *sk_gpu_weigh_values(sk_gpu *gpu, const sk_gpu_softmax *softmax);

/* How many rows may have their scores computed together. */
static inline size_t sk_rows_scored_together(size_t scores_a_row) {
    enum { MOST_SCORES = 1 << 25 };
    return SK_MAX(MOST_SCORES / scores_a_row, 1);
}

/* Earlier releases of ggml want a mask's rows in multiples of this. */
#ifdef GGML_KQ_MASK_PAD
enum { SK_MASK_ROWS = GGML_KQ_MASK_PAD };
#else
enum { SK_MASK_ROWS = 1 };
#endif

/* rope.c */

/* Turns the start of heads [size, heads, active rows] to the rows' positions, or to where they see
 * the sinks from. Pairs that were adjacent come out apart, in queries and keys alike. */
ggml_tensor *sk_gpu_turn(sk_gpu *gpu, const sk_rope *rope, size_t part, ggml_tensor *heads);

/* attention.c */
saker_status sk_gpu_remember(sk_backend *backend, const sk_attention *op, saker_error *error);
saker_status sk_gpu_attend(sk_backend *backend, const sk_attention *op, saker_error *error);

#endif
