/* Makes one of the library's allocations fail. For one file of a test_*_memory program. */
#ifndef TESTS_FAILING_ALLOCATIONS_H
#define TESTS_FAILING_ALLOCATIONS_H

#include <stddef.h>

static size_t allocations, failing; /* counted from 1 */

/* NOLINTBEGIN: the linker dictates these names. */
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
void *__wrap_malloc(size_t), *__wrap_calloc(size_t, size_t), *__wrap_realloc(void *, size_t);

void *__wrap_malloc(size_t size) {
    return ++allocations == failing ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return ++allocations == failing ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size) {
    return ++allocations == failing ? NULL : __real_realloc(memory, size);
}
/* NOLINTEND */

#endif
