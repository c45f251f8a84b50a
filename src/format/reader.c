#include "format/reader.h"

#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "format/fp8.h"
#include "format/mlx.h"

static bool opens_with(const sk_mapping *file, const char *text) {
    size_t start = 0, size = strlen(text);
    while (start < SK_MIN(file->size, 64) && file->data[start] &&
           strchr(" \t\r\n", file->data[start]))
        start++;
    return file->size - start >= size && strncasecmp(file->data + start, text, size) == 0;
}

saker_status sk_reader_keep(sk_checkpoint *checkpoint, const char *path, sk_mapping *mapping,
                            saker_error *error) {
    if (!SK_RESERVE(checkpoint->mappings, checkpoint->mapping_capacity,
                    checkpoint->mapping_count + 1)) {
        sk_file_unmap(mapping);
        return sk_fail_memory(error);
    }
    checkpoint->mappings[checkpoint->mapping_count++] = *mapping;
    if (opens_with(mapping, "version https://git-lfs"))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "%s is a Git LFS pointer, not the file itself; run git lfs pull", path);
    if (opens_with(mapping, "<!doctype html") || opens_with(mapping, "<html"))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "%s is an HTML page, not the file itself; download it again", path);
    return SAKER_OK;
}

saker_status sk_reader_map(sk_checkpoint *checkpoint, const char *path, sk_mapping *mapping,
                           saker_error *error) {
    SK_TRY(sk_file_map(path, mapping, error));
    return sk_reader_keep(checkpoint, path, mapping, error);
}

saker_status sk_reader_add_tensor(sk_checkpoint *checkpoint, const sk_tensor *tensor,
                                  saker_error *error) {
    sk_tensor added = *tensor;
    added.name = sk_arena_copy(&checkpoint->arena, tensor->name, strlen(tensor->name));
    if (!added.name ||
        !SK_RESERVE(checkpoint->tensors, checkpoint->tensor_capacity, checkpoint->tensor_count + 1))
        return sk_fail_memory(error);
    checkpoint->tensors[checkpoint->tensor_count++] = added;
    return SAKER_OK;
}

saker_status sk_reader_add_attachment(sk_checkpoint *checkpoint, const sk_attachment *attachment,
                                      saker_error *error) {
    sk_attachment added = *attachment;
    added.name = sk_arena_copy(&checkpoint->arena, attachment->name, strlen(attachment->name));
    if (!added.name || !SK_RESERVE(checkpoint->attachments, checkpoint->attachment_capacity,
                                   checkpoint->attachment_count + 1))
        return sk_fail_memory(error);
    const sk_attachment *old = sk_checkpoint_attachment(checkpoint, added.name);
    size_t index = old ? (size_t)(old - checkpoint->attachments) : checkpoint->attachment_count++;
    checkpoint->attachments[index] = added;
    return SAKER_OK;
}

static saker_status check_quantization(const json_object *config, saker_error *error) {
    const char *method = NULL;
    if (!sk_json_get(config, "quantization"))
        SK_TRY(sk_json_string(sk_json_get(config, "quantization_config"), "quant_method", &method,
                              error));
    if (method && strcmp(method, "fp8") == 0)
        return sk_fp8_check_config(config, error);
    if (method)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "weights quantized by the method \"%.60s\" are not supported; use the "
                       "model's float, FP8 or MLX version",
                       method);
    return sk_mlx_check_config(config, error);
}

saker_status sk_reader_parse_config(sk_checkpoint *checkpoint, saker_error *error) {
    const sk_attachment *file = sk_checkpoint_attachment(checkpoint, "config.json");
    if (!file)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s has no config.json", checkpoint->path);
    SK_TRY(sk_json_parse(file->bytes, file->path, &checkpoint->config, error));
    return sk_error_context(check_quantization(checkpoint->config, error), error, "%s", file->path);
}

saker_status sk_reader_sizes(const json_object *entry, const char *key, int most, size_t *sizes,
                             int *count, saker_error *error) {
    json_object *list = sk_json_get(entry, key);
    if (!json_object_is_type(list, json_type_array) ||
        json_object_array_length(list) > (size_t)most)
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" must be a list of at most %d numbers",
                       key, most);
    *count = (int)json_object_array_length(list);
    for (int i = 0; i < *count; i++) {
        json_object *item = json_object_array_get_idx(list, (size_t)i);
        if (!json_object_is_type(item, json_type_int) || json_object_get_int64(item) < 0)
            return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" holds %.60s, which is not a size",
                           key, json_object_to_json_string(item));
        sizes[i] = (size_t)json_object_get_int64(item);
    }
    return SAKER_OK;
}

saker_status sk_reader_check_size(const sk_tensor *tensor, size_t bits, saker_error *error) {
    for (int axis = 0; axis < tensor->rank; axis++)
        if (__builtin_mul_overflow(bits, tensor->shape[axis], &bits))
            return sk_fail(error, SAKER_ERROR_FORMAT, "its shape is too large for any file");
    if (bits % 8 != 0 || bits / 8 != tensor->size)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "its shape and type need %zu bytes, but it has %zu", bits / 8, tensor->size);
    return SAKER_OK;
}
