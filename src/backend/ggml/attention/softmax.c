/* Scores, their softmax and the weighted values: in ggml's fused kernel where the device has one
 * that fits, and else as two products. */
#include "backend/ggml/attention/pool.h"
#include "backend/ggml/shapes.h"

/* The first `size` of each head of a part's keys or values: [size, columns, heads]. */
static ggml_tensor *by_head(ggml_context *context, const sk_softmax_part *part, ggml_tensor *rows,
                            size_t size) {
    int64_t padded = part->queries->ne[0];
    return ggml_view_3d(context, rows, (int64_t)size, rows->ne[1], rows->ne[0] / padded,
                        rows->nb[1], ggml_row_size(rows->type, padded), 0);
}

static ggml_tensor *fuse(ggml_context *context, const sk_gpu_softmax *softmax) {
    const sk_softmax_part *part = softmax->parts;
    size_t block = (size_t)ggml_blck_size(part->values->type);
    ggml_tensor *mask = softmax->mask;
    if (mask->type != GGML_TYPE_F16) {
        int missing = (int)(SK_ROUND_UP(mask->ne[1], SK_MASK_ROWS) - mask->ne[1]);
        mask = ggml_cast(context, missing ? ggml_pad(context, mask, 0, missing, 0, 0) : mask,
                         GGML_TYPE_F16);
    }
    ggml_tensor *results = ggml_flash_attn_ext(
        context, sk_swap_outer(context, part->queries),
        by_head(context, part, part->keys, sk_extent_of(part->queries, 0)),
        by_head(context, part, part->values, SK_ROUND_UP(softmax->value_size, block)), mask,
        softmax->scale, 0, 0);
    return sk_summed_in_f32(results);
}

static ggml_tensor *unquantized(ggml_context *context, ggml_tensor *rows) {
    return ggml_is_quantized(rows->type) ? ggml_cast(context, rows, GGML_TYPE_F32) : rows;
}

/* Leaves keys [size, columns, heads] and values [columns, value size, heads]. */
static void arrange(ggml_context *context, sk_softmax_part *part, size_t value_size) {
    ggml_tensor *keys = unquantized(context, part->keys);
    ggml_tensor *values = part->values == part->keys ? keys : unquantized(context, part->values);
    part->keys = by_head(context, part, keys, sk_extent_of(part->queries, 0));
    if (!ggml_is_contiguous(part->keys) && keys->type == GGML_TYPE_F32)
        part->keys = ggml_cont(context, part->keys); /* or Vulkan would, and into f16 */
    part->values = sk_transposed(context, by_head(context, part, values, value_size));
}

/* From [columns, rows, heads]. The heads that share a matrix go through it as more rows. */
static ggml_tensor *multiply_heads(ggml_context *context, ggml_tensor *matrices, ggml_tensor *x) {
    int64_t rows = x->ne[1], heads = x->ne[2], count = matrices->ne[2];
    x = ggml_reshape_3d(context, x, x->ne[0], rows * heads / count, count);
    return ggml_reshape_3d(context, sk_product(context, matrices, x), matrices->ne[1], rows, heads);
}

static ggml_tensor *weigh_rows(ggml_context *context, const sk_gpu_softmax *softmax, size_t first,
                               size_t rows) {
    const sk_softmax_part *end = softmax->parts + softmax->part_count;
    ggml_tensor *scores = NULL, *sum = NULL;
    for (const sk_softmax_part *part = softmax->parts; part < end; part++) {
        ggml_tensor *queries = sk_view(context, part->queries, 2, first, rows);
        queries = ggml_cont(context, sk_swap_outer(context, queries));
        scores = sk_append(context, scores, multiply_heads(context, part->keys, queries), 0);
    }
    ggml_tensor *weights = ggml_soft_max_ext(
        context, scores, sk_view(context, softmax->mask, 1, first, rows), softmax->scale, 0);
    size_t column = 0;
    for (const sk_softmax_part *part = softmax->parts; part < end; part++) {
        size_t columns = sk_extent_of(part->keys, 1);
        ggml_tensor *share =
            multiply_heads(context, part->values, sk_slice(context, weights, 0, column, columns));
        sum = sum ? ggml_add(context, sum, share) : share;
        column += columns;
    }
    return ggml_cont(context, sk_swap_outer(context, sum));
}

static ggml_tensor *weigh_in_steps(sk_gpu *gpu, sk_gpu_softmax softmax) {
    ggml_context *context = gpu->context;
    size_t heads = sk_extent_of(softmax.parts->queries, 1), count = gpu->active_count;
    size_t most_rows = sk_rows_scored_together(heads * sk_extent_of(softmax.mask, 0));
    for (size_t i = 0; i < softmax.part_count; i++)
        arrange(context, &softmax.parts[i], softmax.value_size);
    ggml_tensor *results = NULL;
    for (size_t first = 0; first < count; first += most_rows) {
        if (!sk_gpu_ok(gpu))
            return ggml_new_tensor_3d(context, GGML_TYPE_F32, (int64_t)softmax.value_size,
                                      (int64_t)heads, (int64_t)count);
        ggml_tensor *more = weigh_rows(context, &softmax, first, SK_MIN(most_rows, count - first));
        results = sk_append(context, results, more, 2);
    }
    return results;
}

ggml_tensor *sk_gpu_weigh_values(sk_gpu *gpu, const sk_gpu_softmax *softmax) {
    if (softmax->part_count > 1 || gpu->options.exact ||
        !sk_device_supports(&gpu->device, fuse(sk_device_sketch(&gpu->device), softmax)))
        return weigh_in_steps(gpu, *softmax);
    return sk_slice(gpu->context, fuse(gpu->context, softmax), 0, 0, softmax->value_size);
}
