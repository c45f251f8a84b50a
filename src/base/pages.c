#include "base/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/number.h"

void sk_pages_prefer_huge(void *data, size_t size) {
#ifdef MADV_HUGEPAGE
    madvise(data, size, MADV_HUGEPAGE);
#else
    (void)data;
    (void)size;
#endif
}

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer guards heap blocks only. */
static sk_pages allocate(size_t size) {
    void *data = calloc(1, size);
    return (sk_pages){data, data ? size : 0};
}

static void release(sk_pages pages) {
    free(pages.data);
}
#else
static sk_pages allocate(size_t size) {
    size = SK_ROUND_UP(size, (size_t)sysconf(_SC_PAGESIZE));
    size_t slack = size >= SK_HUGE_PAGE ? SK_HUGE_PAGE : 0; /* room to start on a huge page */
    char *data =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return (sk_pages){0};
    if (slack) {
        size_t lead = -(uintptr_t)data % SK_HUGE_PAGE;
        if (lead)
            munmap(data, lead);
        data += lead;
        munmap(data + size, slack - lead);
        sk_pages_prefer_huge(data, size);
    }
    return (sk_pages){data, size};
}

static void release(sk_pages pages) {
    if (pages.data)
        munmap(pages.data, pages.size);
}
#endif

bool sk_pages_reserve(sk_pages *pages, size_t size) {
    if (size > pages->size) {
        release(*pages);
        *pages = allocate(size);
    }
    return size <= pages->size;
}

void sk_pages_free(sk_pages *pages) {
    release(*pages);
    *pages = (sk_pages){0};
}
