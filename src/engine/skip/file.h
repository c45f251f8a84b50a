/* A predictor's file: linear, ReLU, linear in safetensors, as docs/formats.md describes it.
 *
 * x is relu(x) - relu(-x), so twice `width` inner units can stand for a linear map. Ours are
 * written that way, and such units are folded back into one matrix when they are read. */
#ifndef SK_ENGINE_SKIP_FILE_H
#define SK_ENGINE_SKIP_FILE_H

#include "model/predictor.h"

enum { FIRST, FIRST_BIAS, SECOND, SECOND_BIAS, TENSORS };
enum { FORMAT_VERSION = 1, MAX_INNER = 1 << 20 };

static const char *const tensor_names[TENSORS] = {"net.layers.0.weight", "net.layers.0.bias",
                                                  "net.layers.2.weight", "net.layers.2.bias"};

static inline float element(const void *data, sk_type type, size_t index) {
    float value;
    sk_read_floats(&value, data, type, index, 1);
    return value;
}

/* What the first layer has in a unit that passes x or -x on. */
static inline float passing_weight(size_t unit, size_t column, size_t width) {
    return unit == column ? 1.0f : unit == width + column ? -1.0f : 0.0f;
}

#endif
