#include "format/gguf/header.h"

#include <inttypes.h>

#include "base/half.h"
#include "base/number.h"

enum { MAX_ENTRIES = 1 << 16, MAX_KEY_SIZE = 1023, MAX_METADATA_BYTES = 1 << 30 };

/* In `values`, a list stands as these three numbers. */
enum { LIST_TYPE, LIST_COUNT, LIST_OFFSET, LIST_FIELDS };

/* By type; 0 for strings and lists. */
static const size_t value_sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

static sk_bytes take(sk_gguf_cursor *cursor, uint64_t size) {
    cursor->overran |= size > cursor->rest.size;
    sk_bytes taken = {cursor->rest.data, cursor->overran ? 0 : size};
    cursor->rest = (sk_bytes){taken.data + taken.size, cursor->rest.size - taken.size};
    return taken;
}

uint64_t sk_gguf_take_number(sk_gguf_cursor *cursor, size_t size) {
    uint64_t number = 0;
    if (take(cursor, size).size)
        memcpy(&number, cursor->rest.data - size, size);
    return number;
}

sk_bytes sk_gguf_take_string(sk_gguf_cursor *cursor) {
    return take(cursor, sk_gguf_take_number(cursor, 8));
}

static json_object *take_scalar(sk_gguf_cursor *cursor, uint64_t type) {
    if (type == SK_GGUF_STRING) {
        sk_bytes text = sk_gguf_take_string(cursor);
        return json_object_new_string_len(text.data, (int)text.size);
    }
    uint64_t bits = sk_gguf_take_number(cursor, value_sizes[type]);
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    switch (type) {
    case SK_GGUF_I8: return json_object_new_int((int8_t)bits);
    case SK_GGUF_I16: return json_object_new_int((int16_t)bits);
    case SK_GGUF_I32: return json_object_new_int((int32_t)bits);
    case SK_GGUF_F32: return json_object_new_double(sk_float_from_bits((uint32_t)bits));
    case SK_GGUF_F64: return json_object_new_double(wide);
    case SK_GGUF_BOOL: return json_object_new_boolean(bits != 0);
    default: return json_object_new_int64((int64_t)bits);
    }
}

static json_object *skip_list(sk_gguf_cursor *cursor, uint64_t type, const char *file) {
    uint64_t count = sk_gguf_take_number(cursor, 8);
    int64_t fields[LIST_FIELDS] = {(int64_t)type, (int64_t)count, cursor->rest.data - file};
    cursor->overran |= count > cursor->rest.size;
    take(cursor, count * value_sizes[type]);
    for (uint64_t i = 0; type == SK_GGUF_STRING && i < count && !cursor->overran; i++)
        sk_gguf_take_string(cursor);

    json_object *list = json_object_new_array();
    for (size_t i = 0; list && i < LIST_FIELDS; i++) {
        json_object *field = json_object_new_int64(fields[i]);
        if (!field || json_object_array_add(list, field) != 0) {
            json_object_put(field);
            json_object_put(list);
            return NULL;
        }
    }
    return list;
}

static saker_status read_entry(sk_gguf_cursor *cursor, sk_gguf_header *header, saker_error *error) {
    sk_bytes name = sk_gguf_take_string(cursor);
    char key[MAX_KEY_SIZE + 1] = "";
    if (name.size > MAX_KEY_SIZE)
        return sk_fail(error, SAKER_ERROR_LIMIT, "a metadata key is over the limit of %d bytes",
                       MAX_KEY_SIZE);
    memcpy(key, name.data, name.size);
    uint64_t type = sk_gguf_take_number(cursor, 4);
    bool is_list = type == SK_GGUF_LIST;
    if (is_list)
        type = sk_gguf_take_number(cursor, 4);
    if (type >= SK_COUNT(value_sizes) || type == SK_GGUF_LIST)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"%.100s\" holds values of the unusable type %" PRIu64, key, type);
    if (sk_json_get(header->values, key))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"%.100s\" is given twice", key);
    json_object *value =
        is_list ? skip_list(cursor, type, header->bytes.data) : take_scalar(cursor, type);
    return sk_json_put(header->values, key, value, error);
}

bool sk_is_gguf(sk_bytes file) {
    return file.size >= 4 && memcmp(file.data, "GGUF", 4) == 0;
}

saker_status sk_gguf_read_header(sk_bytes file, sk_gguf_header *header, saker_error *error) {
    if (!sk_is_gguf(file))
        return sk_fail(error, SAKER_ERROR_FORMAT, "not a GGUF file");
    sk_gguf_cursor cursor = {{file.data + 4, SK_MIN(file.size, MAX_METADATA_BYTES) - 4}, false};
    uint64_t version = sk_gguf_take_number(&cursor, 4);
    if (!cursor.overran && version != 2 && version != 3)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "GGUF version %" PRIu64 " is not supported, only little-endian 2 and 3",
                       version);
    *header = (sk_gguf_header){file, sk_gguf_take_number(&cursor, 8), json_object_new_object()};
    if (!header->values)
        return sk_fail_memory(error);
    uint64_t count = sk_gguf_take_number(&cursor, 8);
    if (count > MAX_ENTRIES)
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "its %" PRIu64 " metadata entries are over the limit of %d", count,
                       MAX_ENTRIES);
    for (uint64_t i = 0; i < count && !cursor.overran; i++)
        SK_TRY(read_entry(&cursor, header, error));
    if (cursor.overran)
        return sk_fail(error, SAKER_ERROR_FORMAT, "its metadata is cut off or damaged%s",
                       file.size > MAX_METADATA_BYTES ? ", or over the limit of 1 GiB" : "");
    header->bytes.size = (size_t)(cursor.rest.data - file.data);
    return SAKER_OK;
}

static size_t list_field(const json_object *list, size_t field) {
    return (size_t)json_object_get_int64(json_object_array_get_idx(list, field));
}

saker_status sk_gguf_find_list(const sk_gguf_header *header, const char *key,
                               sk_gguf_value_type item_type, sk_gguf_list *list,
                               saker_error *error) {
    *list = (sk_gguf_list){.items.rest.data = ""};
    const json_object *found = sk_json_get(header->values, key);
    if (!found)
        return SAKER_OK;
    if (!json_object_is_type(found, json_type_array) || list_field(found, LIST_TYPE) != item_type)
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" must be a list of the GGUF value type %d",
                       key, item_type);
    size_t offset = list_field(found, LIST_OFFSET);
    list->count = list_field(found, LIST_COUNT);
    list->items.rest = (sk_bytes){header->bytes.data + offset, header->bytes.size - offset};
    return SAKER_OK;
}

saker_status sk_gguf_find_tokens(const sk_gguf_header *header, sk_gguf_list *spellings,
                                 sk_gguf_list *types, saker_error *error) {
    SK_TRY(sk_gguf_find_list(header, "tokenizer.ggml.tokens", SK_GGUF_STRING, spellings, error));
    SK_TRY(sk_gguf_find_list(header, "tokenizer.ggml.token_type", SK_GGUF_I32, types, error));
    if (types->count && types->count != spellings->count)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"tokenizer.ggml.token_type\" has %zu types for %zu tokens", types->count,
                       spellings->count);
    return SAKER_OK;
}
