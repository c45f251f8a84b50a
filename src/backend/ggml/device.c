#include "backend/ggml/device.h"

#include <pthread.h>
#include <stdlib.h>

#include "backend/gpu.h"

enum { SKETCHES = 64 };

static pthread_once_t search = PTHREAD_ONCE_INIT;
static ggml_backend_dev_t found;

static void discard_message(enum ggml_log_level level, const char *text, void *user) {
    (void)level;
    (void)text;
    (void)user;
}

/* Integrated GPUs have a type of their own only in later releases. */
static ggml_backend_dev_t choose_device(void) {
    ggml_backend_dev_t chosen = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU);
    for (size_t i = 0; !chosen && i < ggml_backend_dev_count(); i++) {
        enum ggml_backend_dev_type type = ggml_backend_dev_type(ggml_backend_dev_get(i));
        if (type != GGML_BACKEND_DEVICE_TYPE_CPU && type != GGML_BACKEND_DEVICE_TYPE_ACCEL)
            chosen = ggml_backend_dev_get(i);
    }
    return chosen;
}

/* ggml_backend_load_all would also run any module that lies in the working directory. */
static void find_device(void) {
    ggml_log_set(discard_message, NULL);
    if (!choose_device())
        ggml_backend_load_all_from_path(SK_GGML_MODULES);
    found = choose_device();
}

saker_status sk_gpu_find(saker_error *error) {
    pthread_once(&search, find_device);
    if (!found)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "ggml found no usable GPU: it needs a driver, and its back end for Metal, "
                       "CUDA, SYCL or Vulkan, linked in or in %s",
                       SK_GGML_MODULES);
    return SAKER_OK;
}

saker_status sk_device_open(sk_device *device, saker_error *error) {
    SK_TRY(sk_gpu_find(error));
    size_t bytes = SKETCHES * ggml_tensor_overhead();
    device->sketch_memory = malloc(bytes);
    if (!device->sketch_memory)
        return sk_fail_memory(error);
    device->sketches = ggml_init((struct ggml_init_params){bytes, device->sketch_memory, true});
    device->handle = found;
    device->queue = ggml_backend_dev_init(found, NULL);
    if (!device->queue)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "ggml cannot start the GPU %s",
                       ggml_backend_dev_description(found));
    device->memory = ggml_backend_dev_buffer_type(found);
    return SAKER_OK;
}

void sk_device_close(sk_device *device) {
    ggml_backend_free(device->queue);
    ggml_free(device->sketches);
    free(device->sketch_memory);
}

ggml_context *sk_device_sketch(const sk_device *device) {
    ggml_reset(device->sketches);
    return device->sketches;
}

ggml_tensor sk_device_describe(const sk_device *device, enum ggml_type type, size_t columns,
                               size_t rows, size_t count) {
    return *ggml_new_tensor_3d(sk_device_sketch(device), type, (int64_t)columns, (int64_t)rows,
                               (int64_t)count);
}

static saker_status refuse_bytes(size_t bytes, saker_error *error) {
    return sk_fail(error, SAKER_ERROR_MEMORY, "out of GPU memory for %zu more bytes", bytes);
}

saker_status sk_device_allocate(const sk_device *device, size_t bytes,
                                ggml_backend_buffer_t *buffer, saker_error *error) {
    *buffer = ggml_backend_buft_alloc_buffer(device->memory, bytes);
    return *buffer ? SAKER_OK : refuse_bytes(bytes, error);
}

saker_status sk_device_place(const sk_device *device, ggml_tensor *tensor, saker_error *error) {
    size_t bytes = ggml_backend_buft_get_alloc_size(device->memory, tensor);
    ggml_backend_buffer_t buffer;
    SK_TRY(sk_device_allocate(device, bytes, &buffer, error));
    if (ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer)) ==
        GGML_STATUS_SUCCESS)
        return SAKER_OK;
    ggml_backend_buffer_free(buffer);
    return refuse_bytes(bytes, error);
}

static ggml_tensor *view_rows(ggml_context *context, ggml_tensor *tensor, size_t first,
                              size_t count) {
    ggml_tensor *view = ggml_view_2d(context, tensor, tensor->ne[0], (int64_t)count, tensor->nb[1],
                                     first * tensor->nb[1]);
    ggml_backend_view_init(view);
    return view;
}

void sk_device_copy_rows(const sk_device *device, ggml_tensor *to, size_t to_row, ggml_tensor *from,
                         size_t from_row, size_t count) {
    ggml_context *context = sk_device_sketch(device);
    ggml_backend_tensor_copy(view_rows(context, from, from_row, count),
                             view_rows(context, to, to_row, count));
}
