/* The cache folder, which keeps packed files that are slow to make. */
#ifndef SK_FORMAT_CACHE_H
#define SK_FORMAT_CACHE_H

#include "format/packed_writer.h"

/* Appends its path. It may not exist yet. */
saker_status sk_cache_folder(sk_buffer *folder, saker_error *error);

typedef struct sk_cache_request {
    const char *source;  /* absolute path of what the file is made from */
    const char *variant; /* such as "4 bits"; one file is kept for a source and variant */
    uint64_t key;        /* covers all that the contents depend on */
    sk_checkpoint_parts parts;

    /* Adds the contents. The cache creates and commits the file. */
    saker_status (*fill)(void *context, sk_packed_writer *writer, saker_error *error);
    /* Optional. Polled while another process makes the same file; true stops the wait. */
    bool (*on_wait)(void *context);
    void *context;
} sk_cache_request;

/* Opens the kept file, first making it if it is missing or damaged. If several processes ask at
 * once, one makes it and the others wait. */
saker_status sk_cache_get(const sk_cache_request *request, sk_checkpoint **checkpoint,
                          saker_error *error);

/* Only opens it. Succeeds with a NULL checkpoint if it is missing or damaged. */
saker_status sk_cache_find(const sk_cache_request *request, sk_checkpoint **checkpoint,
                           saker_error *error);

#endif
