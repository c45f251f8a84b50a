/* Latent attention in its absorbed form, which is attention with one head of keys whose start is
 * also the value. An indexer's choice is a mask, so it changes what a row sees but saves no work.
 */
#include "backend/latent.h"

#include "backend/ggml/attention/pool.h"
#include "backend/ggml/ranks.h"
#include "backend/ggml/weights/weights.h"

/* Stands for a score that is masked, so that differences stay finite. */
static const float vast = 1e30f;

static sk_gpu_pool *plan(sk_gpu *gpu, const sk_entry_layer *entries) {
    return sk_gpu_plan(gpu, entries->pool, entries->state);
}

static ggml_tensor *as_heads(sk_gpu *gpu, sk_register name, size_t heads) {
    ggml_tensor *rows = gpu->registers[name];
    return sk_reshape(gpu->context, rows, sk_extent_of(rows, 0) / heads, heads, gpu->active_count,
                      1);
}

static void remember_index_key(sk_gpu *gpu, const sk_indexer *op) {
    ggml_context *context = gpu->context;
    sk_gpu_pool *pool = plan(gpu, &op->keys);
    if (!pool)
        return;
    size_t size = pool->shape.head_size;
    ggml_tensor *key = ggml_norm(context, as_heads(gpu, SK_INDEX_KEYS, 1), op->key_norm.epsilon);
    key = ggml_mul(context, key, sk_gpu_vector(gpu, op->key_norm.gains, size));
    key = ggml_add(context, key, sk_gpu_vector(gpu, op->key_bias, size));
    sk_gpu_store(gpu, pool, op->keys.layer, SK_KEY_PLANE,
                 sk_gpu_turn(gpu, op->rope, SK_WINDOW_PART, key));
}

static saker_status remember(sk_backend *backend, const sk_latent_attention *op,
                             const sk_indexer *indexer, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    ggml_context *context = gpu->context;
    sk_gpu_pool *pool = plan(gpu, &op->entries);
    if (!pool)
        return sk_gpu_status(gpu, error);
    ggml_tensor *given = as_heads(gpu, SK_KEYS, 1);
    ggml_tensor *latent = sk_slice(context, given, 0, 0, op->latent_size);
    ggml_tensor *rotary = sk_slice(context, given, 0, op->latent_size, 2 * op->rope->pairs);
    latent = sk_gpu_normalize(gpu, &op->latent_norm, latent);
    rotary = sk_gpu_turn(gpu, op->rope, SK_WINDOW_PART, rotary);
    sk_gpu_store(gpu, pool, op->entries.layer, SK_KEY_PLANE,
                 ggml_concat(context, latent, rotary, 0));
    gpu->chosen_among = op->entries;
    if (indexer) {
        gpu->choice = NULL;
        remember_index_key(gpu, indexer);
    }
    return sk_gpu_status(gpu, error);
}

/* From queries [size, heads, rows], weights [heads, rows] and keys [size, columns], to
 * [columns, rows]. */
static ggml_tensor *score_rows(ggml_context *context, ggml_tensor *queries, ggml_tensor *weights,
                               ggml_tensor *keys) {
    size_t heads = sk_extent_of(queries, 1), rows = sk_extent_of(queries, 2);
    size_t columns = sk_extent_of(keys, 1);
    queries = sk_reshape(context, queries, sk_extent_of(queries, 0), heads * rows, 1, 1);
    ggml_tensor *scores = ggml_relu(context, sk_product(context, queries, keys));
    scores = ggml_mul(context, scores, sk_reshape(context, weights, heads * rows, 1, 1, 1));
    scores = ggml_sum_rows(context, sk_reshape(context, scores, heads, rows * columns, 1, 1));
    return sk_transposed(context, sk_reshape(context, scores, rows, columns, 1, 1));
}

/* In the columns that attention has for this part. NULL after a failure. */
static ggml_tensor *score_part(sk_gpu *gpu, const sk_indexer *op, const sk_gpu_pool *entries,
                               size_t part) {
    ggml_context *context = gpu->context;
    sk_gpu_pool *pool = (sk_gpu_pool *)op->keys.pool;
    ggml_tensor *keys =
        ggml_get_rows(context, sk_cells_plane(&pool->cells, op->keys.layer, SK_KEY_PLANE),
                      sk_gpu_twin_rows(gpu, entries, pool, part));
    ggml_tensor *queries =
        sk_gpu_turn(gpu, op->rope, part, as_heads(gpu, SK_INDEX_QUERIES, op->heads));
    queries = sk_pad(context, queries, pool->padded_size);
    size_t most_rows = sk_rows_scored_together(op->heads * sk_extent_of(keys, 1));
    ggml_tensor *scores = NULL;
    for (size_t first = 0; first < gpu->active_count; first += most_rows) {
        if (!sk_gpu_ok(gpu))
            return NULL;
        size_t rows = SK_MIN(most_rows, gpu->active_count - first);
        ggml_tensor *weights = sk_slice(context, gpu->registers[SK_INDEX_WEIGHTS], 1, first, rows);
        ggml_tensor *more =
            score_rows(context, sk_slice(context, queries, 2, first, rows), weights, keys);
        scores = sk_append(context, scores, more, 1);
    }
    return scores;
}

static bool any_row_exceeds(const sk_gpu *gpu, int32_t budget) {
    for (size_t i = 0; i < gpu->active_count; i++) {
        const sk_batch_row *row = sk_gpu_row(gpu, i);
        int32_t window = row->timeline->window;
        if (row->position >= budget && (!window || window > budget))
            return true;
    }
    return false;
}

static saker_status choose(sk_backend *backend, const sk_indexer *op, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    ggml_context *context = gpu->context;
    sk_gpu_pool *entries = any_row_exceeds(gpu, op->budget) ? plan(gpu, &gpu->chosen_among) : NULL;
    if (!entries || !plan(gpu, &op->keys))
        return sk_gpu_status(gpu, error);
    ggml_tensor *scores = NULL;
    for (size_t part = 0; part < SK_SIGHT_PARTS; part++) {
        if (!entries->plan.parts[part].columns)
            continue;
        ggml_tensor *more = score_part(gpu, op, entries, part);
        if (!more)
            return sk_gpu_status(gpu, error);
        scores = sk_append(context, scores, more, 0);
    }
    ggml_tensor *mask = sk_view(context, sk_gpu_mask(gpu, &entries, 1), 1, 0, gpu->active_count);
    mask = ggml_cast(context, mask, GGML_TYPE_F32);
    scores = ggml_clamp(context, ggml_add(context, scores, mask), -vast, vast);
    gpu->choice = ggml_add(context, sk_bar_all_but(context, scores, (size_t)op->budget), mask);
    return sk_gpu_status(gpu, error);
}

typedef struct head_matrices {
    const sk_expansion *expansion;
    bool to_latents;
} head_matrices;

static void fill_heads(const void *source, const ggml_tensor *shape, float *out) {
    const head_matrices *self = source;
    const sk_expansion *expansion = self->expansion;
    const sk_matrix *matrix = expansion->matrix;
    bool as_stored = self->to_latents == expansion->transposed;
    size_t inputs = sk_extent_of(shape, 0), outputs = sk_extent_of(shape, 1);
    for (size_t head = 0; head < sk_extent_of(shape, 2); head++) {
        size_t start = (expansion->first_row + head * expansion->head_rows) * matrix->columns;
        for (size_t output = 0; output < outputs; output++)
            for (size_t input = 0; input < inputs; input++)
                sk_read_floats(
                    out++, matrix->data, matrix->type,
                    start + (as_stored ? output * inputs + input : input * outputs + output), 1);
    }
}

/* Multiplies each of heads [size, heads, rows] by its own matrix, or by that one's transpose. */
static ggml_tensor *expand(sk_gpu *gpu, const sk_latent_attention *op,
                           const sk_expansion *expansion, bool to_latents, ggml_tensor *heads) {
    ggml_context *context = gpu->context;
    size_t outputs = to_latents ? op->latent_size : expansion->size;
    sk_constant matrices = {{expansion, SK_VALUES_OF},
                            {sk_extent_of(heads, 0), outputs, op->heads},
                            &(head_matrices){expansion, to_latents},
                            fill_heads,
                            .halved =
                                expansion->matrix->type == SK_TYPE_F16 && !gpu->options.exact};
    ggml_tensor *products = sk_product(context, sk_gpu_constant(gpu, &gpu->own, &matrices),
                                       ggml_cont(context, sk_swap_outer(context, heads)));
    return ggml_cont(context, sk_swap_outer(context, products));
}

static saker_status attend(sk_backend *backend, const sk_latent_attention *op, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    ggml_context *context = gpu->context;
    sk_gpu_pool *pool = gpu->active_count ? plan(gpu, &op->entries) : NULL;
    if (!pool)
        return sk_gpu_status(gpu, error);
    ggml_tensor *queries = as_heads(gpu, op->queries, op->heads);
    ggml_tensor *rotary = sk_slice(context, queries, 0, op->keys.size, 2 * op->rope->pairs);
    ggml_tensor *absorbed =
        expand(gpu, op, &op->keys, true, sk_view(context, queries, 0, 0, op->keys.size));
    sk_gpu_softmax softmax = {.value_size = op->latent_size, .scale = op->scale};
    softmax.mask = op->sparse && gpu->choice ? gpu->choice : sk_gpu_mask(gpu, &pool, 1);
    for (size_t part = 0; part < SK_SIGHT_PARTS; part++) {
        if (!pool->plan.parts[part].columns)
            continue;
        sk_softmax_part *next = &softmax.parts[softmax.part_count++];
        queries = ggml_concat(context, absorbed, sk_gpu_turn(gpu, op->rope, part, rotary), 0);
        next->queries = sk_pad(context, queries, pool->padded_size);
        next->keys = next->values = sk_gpu_load(gpu, pool, op->entries.layer, SK_KEY_PLANE, part);
    }
    ggml_tensor *results = expand(gpu, op, &op->values, false, sk_gpu_weigh_values(gpu, &softmax));
    gpu->registers[SK_INNER] =
        sk_reshape(context, results, op->heads * op->values.size, gpu->active_count, 1, 1);
    return sk_gpu_status(gpu, error);
}

const sk_latent_ops sk_gpu_latent_ops = {remember, choose, attend};
