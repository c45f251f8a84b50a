#include "state/record.h"

#include <stdlib.h>
#include <string.h>

static size_t pages_size(size_t length) {
    return sk_page_count(length) * sizeof(sk_file_ref);
}

sk_record *sk_record_create(sk_prefix list) {
    size_t length = list.length, token_bytes = length * sizeof *list.tokens;
    sk_record *record = calloc(1, sizeof *record + pages_size(length) + token_bytes);
    if (!record)
        return NULL;
    record->adapter = list.adapter;
    record->length = length;
    record->tokens = memcpy(record->pages + sk_page_count(length), list.tokens, token_bytes);
    return record;
}

static size_t size_without_adapter(size_t length) {
    return sizeof(uint64_t) + pages_size(length) + length * sizeof(saker_token);
}

size_t sk_record_encoded_size(const sk_record *record) {
    return size_without_adapter(record->length) + (record->adapter ? sizeof record->adapter : 0);
}

void sk_record_encode(const sk_record *record, sk_buffer *bytes) {
    uint64_t length = record->length;
    sk_buffer_append(bytes, &length, sizeof length);
    sk_buffer_append(bytes, record->pages, pages_size(length));
    sk_buffer_append(bytes, record->tokens, length * sizeof *record->tokens);
    if (record->adapter)
        sk_buffer_append(bytes, &record->adapter, sizeof record->adapter);
}

saker_status sk_record_decode(sk_bytes bytes, sk_record **record, saker_error *error) {
    uint64_t length = 0, adapter = 0;
    memcpy(&length, bytes.data, SK_MIN(bytes.size, sizeof length));
    size_t size = size_without_adapter(SK_MIN(length, SAKER_MAX_SEQUENCE_LENGTH));
    if (bytes.size == size + sizeof adapter)
        memcpy(&adapter, bytes.data + size, sizeof adapter);
    if (length > SAKER_MAX_SEQUENCE_LENGTH || (bytes.size != size && !adapter))
        return sk_fail(error, SAKER_ERROR_FORMAT, "its size does not fit its count of tokens");
    const char *pages = bytes.data + sizeof length;
    *record = sk_record_create(
        (sk_prefix){(const saker_token *)(pages + pages_size(length)), length, adapter});
    if (!*record)
        return sk_fail_memory(error);
    memcpy((*record)->pages, pages, pages_size(length));
    return SAKER_OK;
}
