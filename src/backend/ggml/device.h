/* The device, and tensors that stay in its memory. */
#ifndef SK_BACKEND_GGML_DEVICE_H
#define SK_BACKEND_GGML_DEVICE_H

#include <ggml-backend.h>
#include <ggml.h>

#include "base/error.h"

typedef struct ggml_tensor ggml_tensor;
typedef struct ggml_context ggml_context;

/* Starts as {0}. */
typedef struct sk_device {
    ggml_backend_dev_t handle;
    ggml_backend_t queue;
    ggml_backend_buffer_type_t memory;
    ggml_context *sketches;
    void *sketch_memory;
} sk_device;

/* Takes the first discrete GPU, or else an integrated one. Close it even if this fails. */
saker_status sk_device_open(sk_device *device, saker_error *error);
void sk_device_close(sk_device *device);

/* An emptied context for a few dozen tensors that are only described, and never computed. */
ggml_context *sk_device_sketch(const sk_device *device);

static inline bool sk_device_supports(const sk_device *device, const ggml_tensor *operation) {
    return ggml_backend_dev_supports_op(device->handle, operation);
}

/* A tensor that has no memory yet. */
ggml_tensor sk_device_describe(const sk_device *device, enum ggml_type type, size_t columns,
                               size_t rows, size_t count);

saker_status sk_device_allocate(const sk_device *device, size_t bytes,
                                ggml_backend_buffer_t *buffer, saker_error *error);

/* Gives a described tensor a buffer of its own, for ggml_backend_buffer_free. */
saker_status sk_device_place(const sk_device *device, ggml_tensor *tensor, saker_error *error);

/* Between two tensors of the same type and width. */
void sk_device_copy_rows(const sk_device *device, ggml_tensor *to, size_t to_row, ggml_tensor *from,
                         size_t from_row, size_t count);

#endif
