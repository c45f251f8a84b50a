/* Rotary position embedding from tables, since ggml's own computes its angles in f32. A head whose
 * pairs are its halves [x, y] becomes [x, y] x [cos, cos] + [y, x] x [-sin, sin]. */
#include "backend/angles.h"
#include "backend/ggml/attention/pool.h"
#include "backend/ggml/shapes.h"

static sk_turn_tables make_tables(sk_gpu *gpu, const sk_rope *rope, bool for_sinks) {
    size_t pairs = rope->pairs, size = 2 * pairs, rows = gpu->active_count;
    ggml_tensor *both;
    float *cosines = sk_gpu_input(gpu, GGML_TYPE_F32, size, 2 * rows, &both);
    for (size_t i = 0; cosines && i < rows; i++, cosines += size) {
        const sk_batch_row *row = sk_gpu_row(gpu, i);
        float *sines = cosines + rows * size;
        sk_fill_turns(rope, for_sinks ? row->timeline->window - 1 : row->position, cosines);
        for (size_t k = 0; k < pairs; k++) {
            sines[pairs + k] = cosines[pairs + k];
            sines[k] = -cosines[pairs + k];
            cosines[pairs + k] = cosines[k];
        }
    }
    both = sk_reshape(gpu->context, both, size, 1, rows, 2);
    return (sk_turn_tables){rope, for_sinks, sk_slice(gpu->context, both, 3, 0, 1),
                            sk_slice(gpu->context, both, 3, 1, 1)};
}

static sk_turn_tables find_tables(sk_gpu *gpu, const sk_rope *rope, bool for_sinks) {
    sk_shared_inputs *shared = &gpu->shared;
    for (size_t i = 0; i < shared->turn_count; i++)
        if (shared->turns[i].rope == rope && shared->turns[i].for_sinks == for_sinks)
            return shared->turns[i];
    sk_turn_tables tables = make_tables(gpu, rope, for_sinks);
    if (shared->turn_count < SK_COUNT(shared->turns))
        shared->turns[shared->turn_count++] = tables;
    return tables;
}

static ggml_tensor *part_pairs(ggml_context *context, ggml_tensor *x) {
    ggml_tensor *pairs = ggml_reshape_4d(context, x, 2, x->ne[0] / 2, x->ne[1], x->ne[2]);
    return ggml_reshape_3d(context, sk_transposed(context, pairs), x->ne[0], x->ne[1], x->ne[2]);
}

ggml_tensor *sk_gpu_turn(sk_gpu *gpu, const sk_rope *rope, size_t part, ggml_tensor *heads) {
    ggml_context *context = gpu->context;
    size_t pairs = rope->pairs, rest = sk_extent_of(heads, 0) - 2 * pairs;
    if (!pairs)
        return heads;
    sk_turn_tables tables = find_tables(gpu, rope, part == SK_SINK_PART);
    ggml_tensor *x = sk_slice(context, heads, 0, 0, 2 * pairs);
    if (rope->adjacent_pairs)
        x = part_pairs(context, x);
    ggml_tensor *second = sk_view(context, x, 0, pairs, pairs);
    ggml_tensor *swapped = ggml_concat(context, second, sk_view(context, x, 0, 0, pairs), 0);
    swapped = ggml_mul(context, swapped, tables.sines);
    x = ggml_add(context, ggml_mul(context, x, tables.cosines), swapped);
    return rest ? ggml_concat(context, x, sk_view(context, heads, 0, 2 * pairs, rest), 0) : x;
}
