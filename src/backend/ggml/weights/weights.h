/* Weights as a graph names them. Each goes to the device when it is first asked for. */
#ifndef SK_BACKEND_GGML_WEIGHTS_WEIGHTS_H
#define SK_BACKEND_GGML_WEIGHTS_WEIGHTS_H

#include "backend/ggml/internal.h"

/* The model's own for a `guest` of 0 (see sk_projection), and after a failure. */
sk_shelf *sk_gpu_shelf(sk_gpu *gpu, uint64_t guest);

/* Fills the floats of a tensor of this shape. */
typedef void sk_fill_fn(const void *source, const ggml_tensor *shape, float *out);

typedef struct sk_constant {
    sk_label label;
    size_t shape[3];
    const void *source;
    sk_fill_fn *fill; /* NULL if the source is those floats */
    bool halved;      /* every value is exact in f16, and is kept so */
} sk_constant;

ggml_tensor *sk_gpu_constant(sk_gpu *gpu, sk_shelf *shelf, const sk_constant *constant);

/* Of the model's own. */
ggml_tensor *sk_gpu_vector(sk_gpu *gpu, const float *values, size_t size);

/* A matrix, or the same matrix of all of a mixture's experts. */
typedef struct sk_gpu_matrix {
    const sk_matrix *first;
    ggml_tensor *weights;       /* [converted columns, rows, count] */
    ggml_tensor *column_scales; /* [converted columns, count or if they all agree 1], or NULL */
} sk_gpu_matrix;

sk_gpu_matrix sk_gpu_find_matrix(sk_gpu *gpu, uint64_t guest, const sk_matrix *matrix);
sk_gpu_matrix sk_gpu_find_experts(sk_gpu *gpu, const sk_mixture *mixture, size_t which);

saker_status sk_gpu_place_matrix(sk_backend *backend, const sk_matrix *matrix, saker_error *error);
saker_status sk_gpu_place_experts(sk_backend *backend, const sk_mixture *mixture,
                                  saker_error *error);

/* transform.c */

/* Whether one transformed input serves both. */
bool sk_gpu_transform_alike(const sk_gpu_matrix *a, const sk_gpu_matrix *b);

/* Gives x the padding, column scales and rotation that the matrix expects. For experts, x is
 * [columns, chosen or 1, rows] and `chosen` is their numbers, [chosen, rows]. */
ggml_tensor *sk_gpu_transform(sk_gpu *gpu, const sk_gpu_matrix *matrix, ggml_tensor *x,
                              ggml_tensor *chosen);

#endif
