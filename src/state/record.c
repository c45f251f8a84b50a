#include "state/record.h"

#include <stdlib.h>
#include <string.h>

static size_t pages_size(size_t length) {
    return sk_page_count(length) * sizeof(sk_file_ref);
}

sk_record *sk_record_create(const saker_token *tokens, size_t length) {
    sk_record *record = calloc(1, sizeof *record + pages_size(length) + length * sizeof *tokens);
    if (!record)
        return NULL;
    record->length = length;
    record->tokens = memcpy(record->pages + sk_page_count(length), tokens, length * sizeof *tokens);
    return record;
}

size_t sk_record_encoded_size(size_t length) {
    return sizeof(uint64_t) + pages_size(length) + length * sizeof(saker_token);
}

void sk_record_encode(const sk_record *record, sk_buffer *bytes) {
    uint64_t length = record->length;
    sk_buffer_append(bytes, &length, sizeof length);
    sk_buffer_append(bytes, record->pages, pages_size(length));
    sk_buffer_append(bytes, record->tokens, length * sizeof *record->tokens);
}

saker_status sk_record_decode(sk_bytes bytes, sk_record **record, saker_error *error) {
    uint64_t length = 0;
    memcpy(&length, bytes.data, SK_MIN(bytes.size, sizeof length));
    if (length > SAKER_MAX_SEQUENCE_LENGTH || bytes.size != sk_record_encoded_size(length))
        return sk_fail(error, SAKER_ERROR_FORMAT, "its size does not fit its count of tokens");
    const char *pages = bytes.data + sizeof length;
    *record = sk_record_create((const saker_token *)(pages + pages_size(length)), length);
    if (!*record)
        return sk_fail_memory(error);
    memcpy((*record)->pages, pages, pages_size(length));
    return SAKER_OK;
}
