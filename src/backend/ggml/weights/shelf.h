/* Tensors on the device that never change and go all at once, found by what they are copies of. */
#ifndef SK_BACKEND_GGML_WEIGHTS_SHELF_H
#define SK_BACKEND_GGML_WEIGHTS_SHELF_H

#include "backend/ggml/device.h"
#include "base/arena.h"

/* One thing in main memory may have several tensors. */
typedef enum sk_aspect {
    SK_VALUES_OF,
    SK_COLUMN_SCALES_OF,
    SK_BIAS_OF,
    SK_DOWN_FOR,
    SK_UP_FOR
} sk_aspect;

typedef struct sk_label {
    const void *source;
    sk_aspect aspect;
} sk_label;

/* Starts as {0}. */
typedef struct sk_shelf {
    struct sk_shelved *table; /* [capacity], which is a power of two, with open addressing */
    size_t count, capacity;
    sk_arena arena;                 /* the tensors' descriptions */
    ggml_backend_buffer_t *buffers; /* [buffer_count] */
    size_t buffer_count, buffer_capacity;
    ggml_backend_buffer_t slab; /* the one that small tensors go into */
    size_t slab_used;
    uint64_t guest, last_step; /* of a shelf that is not the model's own */
} sk_shelf;

/* NULL if there is none. */
ggml_tensor *sk_shelf_find(const sk_shelf *shelf, sk_label label);

/* Copies `values` into a new tensor of this description. */
saker_status sk_shelf_add(sk_shelf *shelf, const sk_device *device, sk_label label,
                          const ggml_tensor *description, const void *values, saker_error *error);

void sk_shelf_free(sk_shelf *shelf);

#endif
