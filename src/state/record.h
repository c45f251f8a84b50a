/* What is saved of one sequence: its tokens, and the names of the files that hold its pages. */
#ifndef SK_STATE_RECORD_H
#define SK_STATE_RECORD_H

#include "state/prefix_tree.h"
#include "state/store.h"

/* A file of an archive. */
typedef struct sk_file_ref {
    uint64_t serial; /* its name; 0 for no file */
    uint64_t bytes, checksum;
} sk_file_ref;

/* One allocation, to be freed with free. */
typedef struct sk_record {
    sk_file_ref file;
    uint64_t adapter; /* as in sk_prefix */
    size_t length;
    saker_token *tokens; /* [length] */
    sk_file_ref pages[]; /* [sk_page_count(length)] */
} sk_record;

/* Copies the tokens, and names no files. NULL if memory ran out. */
sk_record *sk_record_create(sk_prefix list);

static inline sk_prefix sk_record_prefix(const sk_record *record) {
    return (sk_prefix){record->tokens, record->length, record->adapter};
}

size_t sk_record_encoded_size(const sk_record *record);
void sk_record_encode(const sk_record *record, sk_buffer *bytes);
saker_status sk_record_decode(sk_bytes bytes, sk_record **record, saker_error *error);

/* Whether `record`, which may be NULL, has that file as that page. */
static inline bool sk_record_uses(const sk_record *record, size_t page, uint64_t serial) {
    return record && page < sk_page_count(record->length) && record->pages[page].serial == serial;
}

#endif
