/* One safetensors file: the size of a JSON header in 8 bytes, that header, then the data. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "format/mlx.h"
#include "format/reader.h"

enum { MAX_HEADER_BYTES = 100000000 }; /* the format's own limit */

typedef struct dtype {
    const char *name;
    size_t bits;
    sk_type type;
} dtype;

static const dtype dtypes[] = {
    {"BF16", 16, SK_TYPE_BF16},    {"F16", 16, SK_TYPE_F16},      {"F32", 32, SK_TYPE_F32},
    {"U32", 32, SK_TYPE_U32},      {"F64", 64, SK_TYPE_OTHER},    {"C64", 64, SK_TYPE_OTHER},
    {"I64", 64, SK_TYPE_I64},      {"U64", 64, SK_TYPE_OTHER},    {"I32", 32, SK_TYPE_OTHER},
    {"I16", 16, SK_TYPE_OTHER},    {"U16", 16, SK_TYPE_OTHER},    {"I8", 8, SK_TYPE_OTHER},
    {"U8", 8, SK_TYPE_OTHER},      {"BOOL", 8, SK_TYPE_OTHER},    {"F8_E4M3", 8, SK_TYPE_OTHER},
    {"F8_E5M2", 8, SK_TYPE_OTHER}, {"F8_E8M0", 8, SK_TYPE_OTHER}, {"F6_E2M3", 6, SK_TYPE_OTHER},
    {"F6_E3M2", 6, SK_TYPE_OTHER}, {"F4", 4, SK_TYPE_OTHER},
};

static saker_status read_dtype(const json_object *entry, const dtype **found, saker_error *error) {
    const char *name = "";
    SK_TRY(sk_json_string(entry, "dtype", &name, error));
    for (*found = dtypes; *found < dtypes + SK_COUNT(dtypes); ++*found)
        if (strcmp((*found)->name, name) == 0)
            return SAKER_OK;
    return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "unknown dtype \"%.60s\"", name);
}

static saker_status read_entry(const json_object *entry, sk_bytes data, sk_tensor *tensor,
                               saker_error *error) {
    size_t offsets[2];
    int offset_count;
    const dtype *element;
    SK_TRY(sk_reader_sizes(entry, "shape", SK_MAX_RANK, tensor->shape, &tensor->rank, error));
    SK_TRY(sk_reader_sizes(entry, "data_offsets", 2, offsets, &offset_count, error));
    SK_TRY(read_dtype(entry, &element, error));
    if (offset_count != 2 || offsets[0] > offsets[1])
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"data_offsets\" must be a start and an end");
    tensor->type = element->type;
    tensor->type_name = element->name;
    tensor->size = offsets[1] - offsets[0];
    SK_TRY(sk_reader_check_size(tensor, element->bits, error));
    if (offsets[1] > data.size)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "it ends %zu bytes past the end of the file, which is cut off",
                       offsets[1] - data.size);
    tensor->data = data.data + offsets[0];
    return SAKER_OK;
}

static int compare_places(const void *left, const void *right) {
    const sk_tensor *a = left, *b = right;
    if (a->data != b->data)
        return a->data < b->data ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

/* The format has every byte in exactly one tensor. That catches shifted offsets, and a resumed
 * download that appended what it already had. */
static saker_status check_coverage(sk_tensor *tensors, size_t count, sk_bytes data,
                                   saker_error *error) {
    qsort(tensors, count, sizeof *tensors, compare_places);
    size_t covered = 0;
    for (size_t i = 0; i < count; covered += tensors[i++].size)
        if (tensors[i].data != data.data + covered)
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "tensor %.200s does not start where the one before it ends",
                           tensors[i].name);
    if (covered < data.size)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%zu stray bytes follow the last tensor",
                       data.size - covered);
    return SAKER_OK;
}

static saker_status read_tensors(sk_checkpoint *checkpoint, const char *path, json_object *header,
                                 sk_bytes data, saker_error *error) {
    size_t first = checkpoint->tensor_count;
    json_object_object_foreach(header, name, entry) {
        if (strcmp(name, "__metadata__") == 0)
            continue;
        sk_tensor tensor = {.name = name, .path = path};
        SK_TRY(sk_error_context(read_entry(entry, data, &tensor, error), error, "tensor %.200s",
                                name));
        sk_mlx_fold_heads(&tensor);
        SK_TRY(sk_reader_add_tensor(checkpoint, &tensor, error));
    }
    if (checkpoint->tensor_count == first)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the file holds no tensors");
    return check_coverage(checkpoint->tensors + first, checkpoint->tensor_count - first, data,
                          error);
}

static saker_status read_file(sk_checkpoint *checkpoint, const char *path, const sk_mapping *file,
                              saker_error *error) {
    uint64_t header_size;
    if (file->size <= sizeof header_size)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the file is %s",
                       file->size ? "cut off before its header" : "empty");
    memcpy(&header_size, file->data, sizeof header_size);
    sk_bytes rest = {file->data + sizeof header_size, file->size - sizeof header_size};
    if (header_size > MAX_HEADER_BYTES || rest.data[0] != '{')
        return sk_fail(error, SAKER_ERROR_FORMAT, "not a safetensors file");
    if (header_size > rest.size)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "the file is cut off inside its header of %" PRIu64 " bytes", header_size);
    json_object *header;
    SK_TRY(sk_json_parse((sk_bytes){rest.data, header_size}, "header", &header, error));
    sk_bytes data = {rest.data + header_size, rest.size - header_size};
    saker_status status = read_tensors(checkpoint, path, header, data, error);
    json_object_put(header);
    checkpoint->weights_identity =
        sk_hash(checkpoint->weights_identity ^ file->identity, rest.data, header_size);
    return status;
}

saker_status sk_read_safetensors(sk_checkpoint *checkpoint, const char *path, saker_error *error) {
    sk_mapping file;
    SK_TRY(sk_reader_map(checkpoint, path, &file, error));
    return sk_error_context(read_file(checkpoint, path, &file, error), error, "%s", path);
}
