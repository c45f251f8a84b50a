/* Large, zeroed blocks straight from the system, on huge pages where it has them. */
#ifndef SK_BASE_PAGES_H
#define SK_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>

#define SK_HUGE_PAGE ((size_t)2 << 20)

/* Starts as {0}. */
typedef struct sk_pages {
    void *data;
    size_t size;
} sk_pages;

/* Makes the block hold at least `size` bytes. If it must grow, its contents are lost. */
bool sk_pages_reserve(sk_pages *pages, size_t size);
void sk_pages_free(sk_pages *pages);

/* Asks for a mapping to be on huge pages, which spares a stream of reads its TLB misses. */
void sk_pages_prefer_huge(void *data, size_t size);

#endif
