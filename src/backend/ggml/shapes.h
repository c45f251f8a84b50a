/* Short forms of ggml's operations on shapes and products. */
#ifndef SK_BACKEND_GGML_SHAPES_H
#define SK_BACKEND_GGML_SHAPES_H

#include "backend/ggml/device.h"

static inline size_t sk_extent_of(const ggml_tensor *x, int axis) {
    return (size_t)x->ne[axis];
}

static inline ggml_tensor *sk_reshape(ggml_context *context, ggml_tensor *x, size_t a, size_t b,
                                      size_t c, size_t d) {
    return ggml_reshape_4d(context, x, (int64_t)a, (int64_t)b, (int64_t)c, (int64_t)d);
}

/* `count` places along an axis, where they lie. Few operations take one that starts anywhere. */
static inline ggml_tensor *sk_view(ggml_context *context, ggml_tensor *x, int axis, size_t first,
                                   size_t count) {
    if (count == sk_extent_of(x, axis))
        return x;
    int64_t shape[] = {x->ne[0], x->ne[1], x->ne[2], x->ne[3]};
    shape[axis] = (int64_t)count;
    return ggml_view_4d(context, x, shape[0], shape[1], shape[2], shape[3], x->nb[1], x->nb[2],
                        x->nb[3], first * x->nb[axis]);
}

/* The same as a copy, unless that is all of x. */
static inline ggml_tensor *sk_slice(ggml_context *context, ggml_tensor *x, int axis, size_t first,
                                    size_t count) {
    ggml_tensor *view = sk_view(context, x, axis, first, count);
    return view == x ? x : ggml_cont(context, view);
}

/* `x` may be NULL. */
static inline ggml_tensor *sk_append(ggml_context *context, ggml_tensor *x, ggml_tensor *more,
                                     int axis) {
    return x ? ggml_concat(context, x, more, axis) : more;
}

/* Fills the first axis up to `size` with zeros. */
static inline ggml_tensor *sk_pad(ggml_context *context, ggml_tensor *x, size_t size) {
    int missing = (int)((int64_t)size - x->ne[0]);
    return missing ? ggml_pad(context, x, missing, 0, 0, 0) : x;
}

/* Exchanges the second and the third axis, as a view. */
static inline ggml_tensor *sk_swap_outer(ggml_context *context, ggml_tensor *x) {
    return ggml_permute(context, x, 0, 2, 1, 3);
}

static inline ggml_tensor *sk_transposed(ggml_context *context, ggml_tensor *x) {
    return ggml_cont(context, ggml_transpose(context, x));
}

/* Of a product or of fused attention. Left to themselves, some devices would sum in 16 bits. */
static inline ggml_tensor *sk_summed_in_f32(ggml_tensor *x) {
#if SK_GGML_HAS_PREC_SET_ACC
    ggml_prec_set_acc(x, GGML_PREC_F32);
#else
    (x->op == GGML_OP_MUL_MAT ? ggml_mul_mat_set_prec
                              : ggml_flash_attn_ext_set_prec)(x, GGML_PREC_F32);
#endif
    return x;
}

static inline ggml_tensor *sk_product(ggml_context *context, ggml_tensor *matrix, ggml_tensor *x) {
    return sk_summed_in_f32(ggml_mul_mat(context, matrix, x));
}

#endif
