/* One file of saved state: a header, a payload and a checksum. docs/formats.md describes it. */
#ifndef SK_STATE_STATE_FILE_H
#define SK_STATE_STATE_FILE_H

#include "base/file.h"

enum { SK_STATE_FILE_OVERHEAD = 32 }; /* bytes around the payload */

typedef enum sk_state_kind {
    SK_STATE_RECORD = 1,
    SK_STATE_PAGE = 2,
    SK_STATE_USAGE = 3
} sk_state_kind;

typedef struct sk_state_file {
    sk_mapping mapping; /* for the caller to unmap, also after a failure */
    sk_bytes payload;   /* 8-byte aligned */
    uint64_t checksum;
} sk_state_file;

/* The status is SAKER_ERROR_FORMAT for a damaged file, and SAKER_ERROR_UNSUPPORTED for one that may
 * be sound but has another key or a later version. */
saker_status sk_state_file_read(const char *path, sk_state_kind kind, uint64_t key,
                                sk_state_file *file, saker_error *error);

/* That of the file which sk_state_file_write would make. */
uint64_t sk_state_file_checksum(sk_state_kind kind, uint64_t key, sk_bytes payload);

/* The file appears whole or not at all, and only its owner can read it. Nothing waits for the disk:
 * what a power cut tears fails its checksum, and is computed again. */
saker_status sk_state_file_write(const char *path, sk_state_kind kind, uint64_t key,
                                 sk_bytes payload, uint64_t *checksum, saker_error *error);

#endif
