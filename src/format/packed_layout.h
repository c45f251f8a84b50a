/* What the packed file's reader and writer agree on. docs/formats.md describes the whole. */
#ifndef SK_FORMAT_PACKED_LAYOUT_H
#define SK_FORMAT_PACKED_LAYOUT_H

#include <stdint.h>

#include "format/encoding.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are little-endian");

#define SK_PACKED_MAGIC "\x89SAKER\r\n"
#define SK_PACKED_VERSION 1
#define SK_PACKED_ALIGNMENT 64

typedef struct sk_packed_header {
    char magic[8];
    uint32_t version;
    char zeros[52];
} sk_packed_header;

/* Stands in the header's place in a file that is still being written, and can be taken up again. */
#define SK_PARTIAL_MAGIC "\x89SKPAR\r\n"

typedef struct sk_partial_header {
    char magic[8];
    uint64_t version;
    uint64_t key;  /* covers all that the contents depend on */
    uint64_t size; /* this much is on the disk, and ends with a tensor */
    char zeros[32];
} sk_partial_header;

/* Ends the file, right after the directory, so that the file can be written in one pass. */
typedef struct sk_packed_trailer {
    uint64_t directory_size;
    uint64_t directory_checksum;
    char magic[8];
} sk_packed_trailer;

/* NULL for a type that a packed file cannot hold. */
static inline const char *sk_packed_type_name(sk_type type) {
    switch (type) {
    case SK_TYPE_F32: return "F32";
    case SK_TYPE_F16: return "F16";
    case SK_TYPE_BF16: return "BF16";
    case SK_TYPE_PACKED: return "PACKED";
    case SK_TYPE_I64: return "I64";
    default: return NULL;
    }
}

#endif
