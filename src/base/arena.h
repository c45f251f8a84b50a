/* Many allocations with one lifetime. */
#ifndef SK_BASE_ARENA_H
#define SK_BASE_ARENA_H

#include <stddef.h>

/* Starts as {0}. */
typedef struct sk_arena {
    struct sk_arena_block *newest;
    size_t total; /* bytes taken from malloc */
} sk_arena;

/* Returns `count` zeroed elements, aligned for any scalar type, or NULL. */
void *sk_arena_alloc(sk_arena *arena, size_t count, size_t element_size);

/* Returns a copy with a NUL after it, or NULL. */
char *sk_arena_copy(sk_arena *arena, const void *data, size_t size);

void sk_arena_free(sk_arena *arena);

#endif
