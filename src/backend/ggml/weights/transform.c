/* What a packed matrix expects to have been done to its input. */
#include "backend/ggml/shapes.h"
#include "backend/ggml/weights/weights.h"

static bool is_rotated(const sk_matrix *matrix) {
    return matrix->type == SK_TYPE_PACKED && matrix->encoding.rotated;
}

static bool differs_by_expert(const sk_gpu_matrix *matrix) {
    return matrix->column_scales && matrix->column_scales->ne[1] > 1;
}

bool sk_gpu_transform_alike(const sk_gpu_matrix *a, const sk_gpu_matrix *b) {
    if (a->weights->ne[0] != b->weights->ne[0] || is_rotated(a->first) != is_rotated(b->first) ||
        a->first->encoding.group != b->first->encoding.group || differs_by_expert(a) ||
        differs_by_expert(b))
        return false;
    return sk_same_column_scales(a->first, b->first);
}

static void fill_hadamard(const void *source, const ggml_tensor *shape, float *out) {
    (void)source;
    for (size_t row = 0, size = sk_extent_of(shape, 0); row < size; row++) {
        out[row * size + row] = 1;
        sk_hadamard(out + row * size, size);
    }
}

static ggml_tensor *rotate(sk_gpu *gpu, ggml_tensor *x, size_t size) {
    static const char names[SK_MAX_GROUP + 1]; /* an address for each size */
    sk_constant hadamard = {{&names[size], SK_VALUES_OF}, {size, size, 1}, .fill = fill_hadamard};
    ggml_tensor *groups = sk_reshape(gpu->context, x, size, (size_t)ggml_nelements(x) / size, 1, 1);
    groups = sk_product(gpu->context, sk_gpu_constant(gpu, &gpu->own, &hadamard), groups);
    return ggml_reshape_3d(gpu->context, groups, x->ne[0], x->ne[1], x->ne[2]);
}

ggml_tensor *sk_gpu_transform(sk_gpu *gpu, const sk_gpu_matrix *matrix, ggml_tensor *x,
                              ggml_tensor *chosen) {
    ggml_context *context = gpu->context;
    x = sk_pad(context, x, sk_extent_of(matrix->weights, 0));
    if (differs_by_expert(matrix)) {
        ggml_tensor *list = ggml_cont_1d(context, chosen, ggml_nelements(chosen));
        ggml_tensor *scales = ggml_get_rows(context, matrix->column_scales, list);
        x = ggml_mul(context,
                     ggml_reshape_3d(context, scales, x->ne[0], chosen->ne[0], chosen->ne[1]), x);
    } else if (matrix->column_scales) {
        x = ggml_mul(context, x, matrix->column_scales);
    }
    return is_rotated(matrix->first) ? rotate(gpu, x, (size_t)matrix->first->encoding.group) : x;
}
