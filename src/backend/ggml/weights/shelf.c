#include "backend/ggml/weights/shelf.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/number.h"

/* Drivers allow only some thousand allocations, so small tensors share them. */
enum { SLAB_BYTES = 8 << 20, MOST_SHARING_BYTES = SLAB_BYTES / 4, LEAST_CAPACITY = 64 };

typedef struct sk_shelved {
    sk_label label;
    ggml_tensor *tensor; /* NULL in an empty place */
} shelved;

static shelved *find_place(shelved *table, size_t capacity, sk_label label) {
    for (size_t i = sk_mix((uintptr_t)label.source + label.aspect);; i++) {
        shelved *place = &table[i & (capacity - 1)];
        if (!place->tensor ||
            (place->label.source == label.source && place->label.aspect == label.aspect))
            return place;
    }
}

ggml_tensor *sk_shelf_find(const sk_shelf *shelf, sk_label label) {
    return shelf->count ? find_place(shelf->table, shelf->capacity, label)->tensor : NULL;
}

static bool make_room(sk_shelf *shelf) {
    if (2 * shelf->count < shelf->capacity)
        return true;
    size_t capacity = SK_MAX(2 * shelf->capacity, (size_t)LEAST_CAPACITY);
    shelved *table = calloc(capacity, sizeof *table);
    if (!table)
        return false;
    for (size_t i = 0; i < shelf->capacity; i++)
        if (shelf->table[i].tensor)
            *find_place(table, capacity, shelf->table[i].label) = shelf->table[i];
    free(shelf->table);
    shelf->table = table;
    shelf->capacity = capacity;
    return true;
}

static saker_status add_buffer(sk_shelf *shelf, const sk_device *device, size_t bytes,
                               ggml_backend_buffer_t *buffer, saker_error *error) {
    if (!SK_RESERVE(shelf->buffers, shelf->buffer_capacity, shelf->buffer_count + 1))
        return sk_fail_memory(error);
    SK_TRY(sk_device_allocate(device, bytes, buffer, error));
    ggml_backend_buffer_set_usage(*buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    shelf->buffers[shelf->buffer_count++] = *buffer;
    return SAKER_OK;
}

static saker_status give_memory(sk_shelf *shelf, const sk_device *device, ggml_tensor *tensor,
                                saker_error *error) {
    size_t alignment = ggml_backend_buft_get_alignment(device->memory), offset = 0;
    size_t bytes = ggml_backend_buft_get_alloc_size(device->memory, tensor);
    ggml_backend_buffer_t buffer = shelf->slab;
    bytes = SK_ROUND_UP(bytes, alignment);
    if (bytes > MOST_SHARING_BYTES) {
        SK_TRY(add_buffer(shelf, device, bytes, &buffer, error));
    } else {
        if (buffer && shelf->slab_used + bytes <= SLAB_BYTES)
            offset = shelf->slab_used;
        else
            SK_TRY(add_buffer(shelf, device, SLAB_BYTES, &buffer, error));
        shelf->slab = buffer;
        shelf->slab_used = offset + bytes;
    }
    char *address = (char *)ggml_backend_buffer_get_base(buffer) + offset;
    if (ggml_backend_tensor_alloc(buffer, tensor, address) != GGML_STATUS_SUCCESS)
        return sk_fail_memory(error);
    return SAKER_OK;
}

saker_status sk_shelf_add(sk_shelf *shelf, const sk_device *device, sk_label label,
                          const ggml_tensor *description, const void *values, saker_error *error) {
    ggml_tensor *tensor = sk_arena_alloc(&shelf->arena, 1, sizeof *tensor);
    if (!tensor || !make_room(shelf))
        return sk_fail_memory(error);
    *tensor = *description;
    SK_TRY(give_memory(shelf, device, tensor, error));
    ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
    *find_place(shelf->table, shelf->capacity, label) = (shelved){label, tensor};
    shelf->count++;
    return SAKER_OK;
}

void sk_shelf_free(sk_shelf *shelf) {
    for (size_t i = 0; i < shelf->buffer_count; i++)
        ggml_backend_buffer_free(shelf->buffers[i]);
    free(shelf->buffers);
    free(shelf->table);
    sk_arena_free(&shelf->arena);
    *shelf = (sk_shelf){0};
}
