/* Choosing the best of some scores, on the device. */
#ifndef SK_BACKEND_GGML_RANKS_H
#define SK_BACKEND_GGML_RANKS_H

#include "backend/ggml/shapes.h"

/* The places of the `count` highest of merits [size, rows], from the highest on: [count, rows]. */
static inline ggml_tensor *sk_best(ggml_context *context, ggml_tensor *merits, size_t count) {
    return sk_view(context, ggml_argsort(context, merits, GGML_SORT_ORDER_DESC), 0, 0, count);
}

/* Each row's values at such places: [1, count, rows]. */
static inline ggml_tensor *sk_values_at(ggml_context *context, ggml_tensor *values,
                                        ggml_tensor *places) {
    return ggml_get_rows(context, ggml_reshape_3d(context, values, 1, values->ne[0], values->ne[1]),
                         places);
}

/* Zero for the `count` highest of finite merits [size, rows] and for their equals, and a vast
 * negative number for the rest. */
static inline ggml_tensor *sk_bar_all_but(ggml_context *context, ggml_tensor *merits,
                                          size_t count) {
    ggml_tensor *best = sk_values_at(context, merits, sk_best(context, merits, count));
    ggml_tensor *least =
        ggml_cont_2d(context, sk_view(context, best, 1, count - 1, 1), 1, merits->ne[1]);
    ggml_tensor *shortfall = ggml_scale(context, ggml_sub(context, merits, least), -1);
    return ggml_scale(context, ggml_relu(context, shortfall), -1e30f);
}

#endif
