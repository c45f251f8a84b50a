/* Threads that read in the background. Fetches are begun in order, and each extent is one read. */
#ifndef SK_BACKEND_STREAMING_FETCHER_H
#define SK_BACKEND_STREAMING_FETCHER_H

#include "base/disk.h"

enum { SK_MAX_EXTENTS = 3 };

/* Whole blocks of a file. */
typedef struct sk_extent {
    const sk_disk_file *file;
    uint64_t offset;
    size_t size;
} sk_extent;

typedef struct sk_fetch {
    sk_extent extents[SK_MAX_EXTENTS]; /* [extent_count], none empty */
    size_t extent_count;
    char *into; /* gets them one after another */
    bool failed;
    struct sk_fetch *next; /* the fetcher's */
} sk_fetch;

size_t sk_fetch_size(const sk_fetch *fetch);

/* For one thread at a time. */
typedef struct sk_fetcher sk_fetcher;

saker_status sk_fetcher_create(size_t usual_size, sk_fetcher **created, saker_error *error);
void sk_fetcher_free(sk_fetcher *fetcher); /* waits for the reads under way */

/* The fetch is lent until it is collected. */
void sk_fetcher_start(sk_fetcher *fetcher, sk_fetch *fetch);

/* Gives a fetch that has ended, or NULL if none has; with `wait`, only if none is under way. If one
 * fails, so do all that are waiting, and `error` gets the first reason with each. */
sk_fetch *sk_fetcher_collect(sk_fetcher *fetcher, bool wait, saker_error *error);

#endif
