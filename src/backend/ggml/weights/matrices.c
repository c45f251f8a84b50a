/* Choosing the type that a matrix has on the device, and putting it there. */
#include <stdlib.h>
#include <string.h>

#include "backend/ggml/weights/convert.h"
#include "backend/ggml/weights/weights.h"

/* Matrices that become one tensor. */
typedef struct stack {
    const void *name; /* on the shelf */
    const sk_matrix *first;
    const sk_expert *experts; /* [count], or NULL for a lone matrix */
    size_t count, which;
} stack;

static const sk_matrix *member(const stack *self, size_t index) {
    return self->experts ? self->experts[index].matrices[self->which] : self->first;
}

static ggml_tensor describe(const sk_gpu *gpu, const stack *self, enum ggml_type type) {
    return sk_device_describe(&gpu->device, type, sk_converted_columns(self->first),
                              self->first->rows, self->count);
}

static bool transform_alike(const sk_matrix *a, const sk_matrix *b) {
    if (a->type != SK_TYPE_PACKED || b->type != SK_TYPE_PACKED)
        return a->type != SK_TYPE_PACKED && b->type != SK_TYPE_PACKED;
    return a->encoding.group == b->encoding.group && a->encoding.rotated == b->encoding.rotated &&
           a->encoding.has_column_scales == b->encoding.has_column_scales;
}

/* Of a few rows, since a device also refuses a tensor that is too large for it in any type. */
static bool device_multiplies(const sk_gpu *gpu, const stack *self, enum ggml_type type) {
    ggml_context *sketch = sk_device_sketch(&gpu->device);
    int64_t columns = (int64_t)sk_converted_columns(self->first);
    ggml_tensor *weights = ggml_new_tensor_2d(sketch, type, columns, SK_PANEL_ROWS);
    ggml_tensor *x = ggml_new_tensor_1d(sketch, GGML_TYPE_F32, columns);
    ggml_tensor *chosen = ggml_new_tensor_1d(sketch, GGML_TYPE_I32, 1);
    return sk_device_supports(&gpu->device, self->experts
                                                ? ggml_mul_mat_id(sketch, weights, x, chosen)
                                                : ggml_mul_mat(sketch, weights, x));
}

/* GGML_TYPE_COUNT if there is none. */
static enum ggml_type common_faithful_type(const sk_gpu *gpu, const stack *self) {
    enum ggml_type type = sk_faithful_type(self->first);
    for (size_t i = 1; i < self->count; i++)
        if (sk_faithful_type(member(self, i)) != type)
            return GGML_TYPE_COUNT;
    return type != GGML_TYPE_COUNT && device_multiplies(gpu, self, type) ? type : GGML_TYPE_COUNT;
}

/* With `*faithful` set, this clears it and places nothing if a weight would change. */
static saker_status place_as(sk_gpu *gpu, sk_shelf *shelf, const stack *self, enum ggml_type type,
                             bool *faithful, saker_error *error) {
    ggml_tensor shape = describe(gpu, self, type);
    sk_label label = {self->name, SK_VALUES_OF};
    if (*faithful && self->count == 1 && self->first->type != SK_TYPE_PACKED)
        return sk_shelf_add(shelf, &gpu->device, label, &shape, self->first->data, error);
    char *values = malloc(ggml_nbytes(&shape));
    if (!values)
        return sk_fail_memory(error);
    bool sound = true;
    for (size_t i = 0; sound && i < self->count; i++) {
        char *out = values + i * shape.nb[2];
        if (*faithful)
            sound = *faithful = sk_convert_faithfully(gpu->options.pool, member(self, i), out);
        else
            sk_convert_through_floats(gpu->options.pool, member(self, i), type, out);
    }
    saker_status status =
        sound ? sk_shelf_add(shelf, &gpu->device, label, &shape, values, error) : SAKER_OK;
    free(values);
    return status;
}

static saker_status place_weights(sk_gpu *gpu, sk_shelf *shelf, const stack *self,
                                  saker_error *error) {
    enum ggml_type type = gpu->options.exact ? GGML_TYPE_COUNT : common_faithful_type(gpu, self);
    bool faithful = type != GGML_TYPE_COUNT;
    if (faithful)
        SK_TRY(place_as(gpu, shelf, self, type, &faithful, error));
    if (faithful)
        return SAKER_OK;
    bool rounded = self->first->type == SK_TYPE_PACKED && !gpu->options.exact;
    SK_TRY(place_as(gpu, shelf, self, rounded ? GGML_TYPE_Q8_0 : GGML_TYPE_F32, &faithful, error));
    gpu->base.rounded_matrices += rounded ? self->count : 0;
    return SAKER_OK;
}

static saker_status place_column_scales(sk_gpu *gpu, sk_shelf *shelf, const stack *self,
                                        saker_error *error) {
    size_t columns = sk_converted_columns(self->first), bytes = columns * sizeof(float);
    char *values = malloc(self->count * bytes);
    if (!values)
        return sk_fail_memory(error);
    bool agree = true;
    for (size_t i = 0; i < self->count; i++) {
        memcpy(values + i * bytes, sk_column_scales(member(self, i)), bytes);
        agree &= memcmp(values + i * bytes, values, bytes) == 0;
    }
    ggml_tensor shape =
        sk_device_describe(&gpu->device, GGML_TYPE_F32, columns, agree ? 1 : self->count, 1);
    saker_status status = sk_shelf_add(
        shelf, &gpu->device, (sk_label){self->name, SK_COLUMN_SCALES_OF}, &shape, values, error);
    free(values);
    return status;
}

/* The weights come last, so where they are, all is. */
static saker_status place(sk_gpu *gpu, sk_shelf *shelf, const stack *self, saker_error *error) {
    if (sk_shelf_find(shelf, (sk_label){self->name, SK_VALUES_OF}))
        return SAKER_OK;
    for (size_t i = 1; i < self->count; i++)
        if (!transform_alike(self->first, member(self, i)))
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                           "on a GPU, a layer's experts must all be quantized in the same way");
    if (sk_column_scales(self->first) &&
        !sk_shelf_find(shelf, (sk_label){self->name, SK_COLUMN_SCALES_OF}))
        SK_TRY(place_column_scales(gpu, shelf, self, error));
    return place_weights(gpu, shelf, self, error);
}

static sk_gpu_matrix find(sk_gpu *gpu, sk_shelf *shelf, const stack *self) {
    if (sk_gpu_ok(gpu) && place(gpu, shelf, self, &gpu->failure) == SAKER_OK)
        return (sk_gpu_matrix){self->first,
                               sk_shelf_find(shelf, (sk_label){self->name, SK_VALUES_OF}),
                               sk_shelf_find(shelf, (sk_label){self->name, SK_COLUMN_SCALES_OF})};
    ggml_tensor shape = describe(gpu, self, GGML_TYPE_F32);
    return (sk_gpu_matrix){self->first, .weights = ggml_dup_tensor(gpu->context, &shape)};
}

static stack lone(const sk_matrix *matrix) {
    return (stack){matrix, matrix, .count = 1};
}

static stack of_experts(const sk_mixture *mixture, size_t which) {
    const sk_matrix *const *first = &mixture->experts->matrices[which];
    return (stack){first, *first, mixture->experts, (size_t)mixture->routing.experts, which};
}

sk_gpu_matrix sk_gpu_find_matrix(sk_gpu *gpu, uint64_t guest, const sk_matrix *matrix) {
    stack self = lone(matrix);
    return find(gpu, sk_gpu_shelf(gpu, guest), &self);
}

sk_gpu_matrix sk_gpu_find_experts(sk_gpu *gpu, const sk_mixture *mixture, size_t which) {
    stack self = of_experts(mixture, which);
    return find(gpu, &gpu->own, &self);
}

saker_status sk_gpu_place_matrix(sk_backend *backend, const sk_matrix *matrix, saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    stack self = lone(matrix);
    return place(gpu, &gpu->own, &self, error);
}

saker_status sk_gpu_place_experts(sk_backend *backend, const sk_mixture *mixture,
                                  saker_error *error) {
    sk_gpu *gpu = (sk_gpu *)backend;
    for (size_t which = 0; which < SK_EXPERT_MATRICES; which++) {
        stack self = of_experts(mixture, which);
        SK_TRY(place(gpu, &gpu->own, &self, error));
    }
    return SAKER_OK;
}
