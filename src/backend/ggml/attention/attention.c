/* Attention over keys and values. */
#include "backend/ggml/attention/pool.h"
#include "backend/ggml/shapes.h"

/* From a register's columns `first` on. */
static ggml_tensor *take_heads(sk_gpu *gpu, sk_register name, size_t first, sk_kv_shape shape) {
    ggml_tensor *rows =
        sk_slice(gpu->context, gpu->registers[name], 0, first, shape.heads * shape.head_size);
    return sk_reshape(gpu->context, rows, shape.head_size, shape.heads, gpu->active_count, 1);
}

saker_status sk_gpu_remember(sk_backend *backend, const sk_attention *op, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    sk_gpu_pool *pool = sk_gpu_plan(gpu, op->pool, op->state);
    if (!pool)
        return sk_gpu_status(gpu, error);
    sk_kv_shape shape = pool->shape;
    size_t first_value = op->values == op->keys ? shape.heads * shape.head_size : 0;
    ggml_tensor *keys = sk_gpu_normalize(gpu, &op->key_norm, take_heads(gpu, op->keys, 0, shape));
    sk_gpu_store(gpu, pool, op->pool_layer, SK_KEY_PLANE,
                 sk_gpu_turn(gpu, op->rope, SK_WINDOW_PART, keys));
    sk_gpu_store(gpu, pool, op->pool_layer, SK_VALUE_PLANE,
                 take_heads(gpu, op->values, first_value, shape));
    return sk_gpu_status(gpu, error);
}

static void add_parts(sk_gpu *gpu, const sk_attention *op, ggml_tensor *queries,
                      sk_gpu_softmax *softmax) {
    const sk_gpu_pool *pool = (const sk_gpu_pool *)op->pool;
    queries = sk_gpu_normalize(gpu, &op->query_norm, queries);
    if (op->scale != softmax->scale)
        queries = ggml_scale(gpu->context, queries, op->scale / softmax->scale);
    for (size_t part = 0; part < SK_SIGHT_PARTS; part++) {
        if (!pool->plan.parts[part].columns)
            continue;
        sk_softmax_part *next = &softmax->parts[softmax->part_count++];
        next->queries =
            sk_pad(gpu->context, sk_gpu_turn(gpu, op->rope, part, queries), pool->padded_size);
        next->keys = sk_gpu_load(gpu, pool, op->pool_layer, SK_KEY_PLANE, part);
        next->values = sk_gpu_load(gpu, pool, op->pool_layer, SK_VALUE_PLANE, part);
    }
}

saker_status sk_gpu_attend(sk_backend *backend, const sk_attention *op, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    ggml_context *context = gpu->context;
    if (op->also && op->also->also)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "a softmax on a GPU is limited to %d pools",
                       SK_MAX_SOFTMAX_POOLS);
    sk_gpu_pool *pools[SK_MAX_SOFTMAX_POOLS];
    size_t count = 0, rows = gpu->active_count;
    for (const sk_attention *next = op; rows && next; next = next->also)
        pools[count++] = sk_gpu_plan(gpu, next->pool, next->state);
    if (!rows || !pools[count - 1])
        return sk_gpu_status(gpu, error);

    size_t size = ((const sk_gpu_pool *)op->pool)->shape.head_size;
    ggml_tensor *heads = sk_reshape(context, gpu->registers[SK_QUERIES],
                                    op->gated ? 2 * size : size, op->heads, rows, 1);
    ggml_tensor *queries = sk_slice(context, heads, 0, 0, size);
    sk_gpu_softmax softmax = {
        .value_size = size, .mask = sk_gpu_mask(gpu, pools, count), .scale = op->scale};
    for (const sk_attention *next = op; next; next = next->also)
        add_parts(gpu, next, queries, &softmax);
    ggml_tensor *results = sk_gpu_weigh_values(gpu, &softmax);
    if (op->gated)
        results = ggml_mul(context, results,
                           ggml_sigmoid(context, sk_slice(context, heads, 0, size, size)));
    gpu->registers[SK_INNER] = sk_reshape(context, results, op->heads * size, rows, 1, 1);
    return sk_gpu_status(gpu, error);
}
