/* From our matrices to ggml's types. A packed matrix keeps the weights that its codes stand for, so
 * its input still needs its column scales and rotation. */
#ifndef SK_BACKEND_GGML_WEIGHTS_CONVERT_H
#define SK_BACKEND_GGML_WEIGHTS_CONVERT_H

#include <ggml.h>

#include "base/pool.h"
#include "kernel/matrix.h"

/* Its columns, filled up to whole groups. */
size_t sk_converted_columns(const sk_matrix *matrix);

/* The smallest type whose codes can stand for the matrix's, or else GGML_TYPE_COUNT. Whether it has
 * the scales too shows only in converting. */
enum ggml_type sk_faithful_type(const sk_matrix *matrix);

/* Fills `out` in that type. Returns false if a weight would change. */
bool sk_convert_faithfully(sk_pool *pool, const sk_matrix *matrix, void *out);

/* Fills `out` by way of floats, in GGML_TYPE_F32 or GGML_TYPE_Q8_0. */
void sk_convert_through_floats(sk_pool *pool, const sk_matrix *matrix, enum ggml_type type,
                               void *out);

#endif
