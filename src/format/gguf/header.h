/* The start of a GGUF file: its counts and metadata. The list of tensors follows. */
#ifndef SK_FORMAT_GGUF_HEADER_H
#define SK_FORMAT_GGUF_HEADER_H

#include "base/json.h"

/* Reads little-endian values in turn. Past the end it gives zeros, and remembers that. */
typedef struct sk_gguf_cursor {
    sk_bytes rest;
    bool overran;
} sk_gguf_cursor;

uint64_t sk_gguf_take_number(sk_gguf_cursor *cursor, size_t size); /* of at most 8 bytes */
sk_bytes sk_gguf_take_string(sk_gguf_cursor *cursor);

/* Starts as {0}; release `values` with json_object_put. */
typedef struct sk_gguf_header {
    sk_bytes bytes; /* up to the end of the metadata; borrowed */
    uint64_t tensor_count;
    json_object *values; /* by key; a list's items stay in the bytes, for sk_gguf_find_list */
} sk_gguf_header;

bool sk_is_gguf(sk_bytes file);
saker_status sk_gguf_read_header(sk_bytes file, sk_gguf_header *header, saker_error *error);

/* The types of value that are not told apart by their size alone, by the format's numbers. */
typedef enum sk_gguf_value_type {
    SK_GGUF_I8 = 1,
    SK_GGUF_I16 = 3,
    SK_GGUF_I32 = 5,
    SK_GGUF_F32 = 6,
    SK_GGUF_BOOL = 7,
    SK_GGUF_STRING = 8,
    SK_GGUF_LIST = 9,
    SK_GGUF_F64 = 12,
} sk_gguf_value_type;

typedef struct sk_gguf_list {
    size_t count;
    sk_gguf_cursor items;
} sk_gguf_list;

/* A list that is absent is empty. */
saker_status sk_gguf_find_list(const sk_gguf_header *header, const char *key,
                               sk_gguf_value_type item_type, sk_gguf_list *list,
                               saker_error *error);

/* The values of tokenizer.ggml.token_type. */
enum {
    SK_GGUF_TOKEN_NORMAL = 1,
    SK_GGUF_TOKEN_UNKNOWN,
    SK_GGUF_TOKEN_CONTROL,
    SK_GGUF_TOKEN_USER_DEFINED,
    SK_GGUF_TOKEN_UNUSED,
};

/* Finds the tokens' spellings, and their types, which are as many or none. */
saker_status sk_gguf_find_tokens(const sk_gguf_header *header, sk_gguf_list *spellings,
                                 sk_gguf_list *types, saker_error *error);

#endif
