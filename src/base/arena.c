#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

enum { BLOCK_SIZE = 32 * 1024 };

typedef struct sk_arena_block {
    struct sk_arena_block *older;
    size_t used, capacity;
    alignas(max_align_t) char data[];
} block;

void *sk_arena_alloc(sk_arena *arena, size_t count, size_t element_size) {
    size_t size;
    if (__builtin_mul_overflow(count, element_size, &size) || size > SIZE_MAX / 4)
        return NULL;
    size = SK_ROUND_UP(size, alignof(max_align_t));
    block *newest = arena->newest;
    if (!newest || newest->capacity - newest->used < size) {
        size_t capacity = SK_MAX(size, (size_t)BLOCK_SIZE);
        newest = calloc(1, sizeof *newest + capacity);
        if (!newest)
            return NULL;
        newest->older = arena->newest;
        newest->capacity = capacity;
        arena->newest = newest;
        arena->total += capacity;
    }
    newest->used += size;
    return newest->data + newest->used - size;
}

char *sk_arena_copy(sk_arena *arena, const void *data, size_t size) {
    char *copy = sk_arena_alloc(arena, size + 1, 1);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

void sk_arena_free(sk_arena *arena) {
    for (block *next = arena->newest, *older; next; next = older) {
        older = next->older;
        free(next);
    }
    *arena = (sk_arena){0};
}
