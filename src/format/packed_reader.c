/* Reading a packed-model file. Every version ever written stays readable. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "format/packed_layout.h"
#include "format/reader.h"

#define NEWER "; the file needs a newer release of Saker"

enum { MAX_SIDE = 1 << 28 }; /* of a packed matrix, so that its size cannot overflow */

/* A field that we do not know may change what the data means. `known` ends with NULL. */
static saker_status check_fields(json_object *object, const char *const *known,
                                 saker_error *error) {
    if (!json_object_is_type(object, json_type_object))
        return sk_fail(error, SAKER_ERROR_FORMAT, "expected an object with \"%s\"", known[0]);
    json_object_object_foreach(object, key, unused) {
        (void)unused;
        const char *const *field = known;
        while (*field && strcmp(*field, key) != 0)
            field++;
        if (!*field)
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "unknown field \"%.60s\"" NEWER, key);
    }
    return SAKER_OK;
}

/* `data` is the file up to its directory. */
static saker_status read_place(const json_object *entry, sk_bytes data, sk_bytes *place,
                               saker_error *error) {
    int64_t offset = 0, size = 0;
    SK_TRY(sk_json_int(entry, "offset", 0, (int64_t)data.size, &offset, error));
    SK_TRY(sk_json_int(entry, "size", 0, (int64_t)data.size - offset, &size, error));
    if (offset < (int64_t)sizeof(sk_packed_header) || offset % SK_PACKED_ALIGNMENT != 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"offset\" must be a positive multiple of %d",
                       SK_PACKED_ALIGNMENT);
    *place = (sk_bytes){data.data + offset, (size_t)size};
    return SAKER_OK;
}

static saker_status read_type(const json_object *entry, const char *key, sk_type *type,
                              saker_error *error) {
    const char *name = "";
    SK_TRY(sk_json_string(entry, key, &name, error));
    for (*type = 0; *type < SK_TYPE_OTHER; ++*type) {
        const char *known = sk_packed_type_name(*type);
        if (known && strcmp(known, name) == 0)
            return SAKER_OK;
    }
    return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "unknown %s \"%.60s\"" NEWER, key, name);
}

static saker_status read_encoding(json_object *entry, sk_encoding *encoding, saker_error *error) {
    static const char *const fields[] = {"bits",     "group",         "scale_type",
                                         "bias",     "column_scales", "rotated",
                                         "subgroup", "codebook",      NULL};
    int64_t bits = 0, group = 0, subgroup = 0;
    SK_TRY(check_fields(entry, fields, error));
    SK_TRY(sk_json_int(entry, "bits", 0, INT32_MAX, &bits, error));
    SK_TRY(sk_json_int(entry, "group", 0, INT32_MAX, &group, error));
    SK_TRY(read_type(entry, "scale_type", &encoding->scale_type, error));
    SK_TRY(sk_json_bool(entry, "bias", &encoding->has_bias, error));
    SK_TRY(sk_json_bool(entry, "column_scales", &encoding->has_column_scales, error));
    SK_TRY(sk_json_bool(entry, "rotated", &encoding->rotated, error));
    SK_TRY(sk_json_int(entry, "subgroup", 0, INT32_MAX, &subgroup, error));
    SK_TRY(sk_json_bool(entry, "codebook", &encoding->has_codebook, error));
    encoding->subgroup = (int)subgroup;
    encoding->bits = (int)bits;
    encoding->group = (int)group;
    if (sk_layout_index(encoding) < 0 || !sk_type_is_float(encoding->scale_type))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "unknown encoding of %d bits in groups of %d with %s scales" NEWER,
                       encoding->bits, encoding->group, sk_packed_type_name(encoding->scale_type));
    return SAKER_OK;
}

static saker_status check_matrix(const sk_tensor *tensor, saker_error *error) {
    if (tensor->rank != 2 || tensor->shape[0] > MAX_SIDE || tensor->shape[1] > MAX_SIDE)
        return sk_fail(error, SAKER_ERROR_FORMAT, "a packed matrix has two sides of at most %d",
                       MAX_SIDE);
    size_t needed = sk_packed_bytes(&tensor->encoding, tensor->shape[0], tensor->shape[1]);
    if (needed != tensor->size)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "its shape and encoding need %zu bytes, but it has %zu", needed,
                       tensor->size);
    return SAKER_OK;
}

static saker_status read_tensor(sk_checkpoint *checkpoint, const char *name, json_object *entry,
                                sk_bytes data, saker_error *error) {
    static const char *const fields[] = {"offset", "size", "type", "shape", "encoding", NULL};
    sk_tensor tensor = {.name = name, .path = checkpoint->path};
    sk_bytes place;
    SK_TRY(check_fields(entry, fields, error));
    SK_TRY(read_place(entry, data, &place, error));
    SK_TRY(read_type(entry, "type", &tensor.type, error));
    SK_TRY(sk_reader_sizes(entry, "shape", SK_MAX_RANK, tensor.shape, &tensor.rank, error));
    tensor.type_name = sk_packed_type_name(tensor.type);
    tensor.data = place.data;
    tensor.size = place.size;
    if (tensor.type == SK_TYPE_PACKED) {
        SK_TRY(read_encoding(sk_json_get(entry, "encoding"), &tensor.encoding, error));
        SK_TRY(check_matrix(&tensor, error));
    } else {
        SK_TRY(sk_reader_check_size(&tensor, 8 * sk_type_size(tensor.type), error));
    }
    return sk_reader_add_tensor(checkpoint, &tensor, error);
}

static saker_status read_attachment(sk_checkpoint *checkpoint, const char *name, json_object *entry,
                                    sk_bytes data, saker_error *error) {
    static const char *const fields[] = {"offset", "size", "checksum", NULL};
    sk_attachment attachment = {.name = name};
    const char *stored = "";
    SK_TRY(check_fields(entry, fields, error));
    SK_TRY(read_place(entry, data, &attachment.bytes, error));
    SK_TRY(sk_json_string(entry, "checksum", &stored, error));
    attachment.identity = sk_hash(0, attachment.bytes.data, attachment.bytes.size);
    char computed[17];
    snprintf(computed, sizeof computed, "%016" PRIx64, attachment.identity);
    if (strcmp(stored, computed) != 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "it is damaged: its checksum does not match");

    size_t path_size = strlen(checkpoint->path) + strlen(name) + sizeof " ()";
    char *path = sk_arena_alloc(&checkpoint->arena, path_size, 1);
    if (!path)
        return sk_fail_memory(error);
    snprintf(path, path_size, "%s (%s)", checkpoint->path, name);
    attachment.path = path;
    return sk_reader_add_attachment(checkpoint, &attachment, error);
}

typedef saker_status entry_reader(sk_checkpoint *checkpoint, const char *name, json_object *entry,
                                  sk_bytes data, saker_error *error);

static saker_status read_entries(sk_checkpoint *checkpoint, const json_object *directory,
                                 const char *key, entry_reader *read_entry, sk_bytes data,
                                 saker_error *error) {
    json_object *entries = sk_json_get(directory, key);
    if (!json_object_is_type(entries, json_type_object))
        return sk_fail(error, SAKER_ERROR_FORMAT, "the directory has no \"%s\"", key);
    json_object_object_foreach(entries, name, entry) {
        SK_TRY(sk_error_context(read_entry(checkpoint, name, entry, data, error), error, "%.200s",
                                name));
    }
    return SAKER_OK;
}

static saker_status read_label(sk_checkpoint *checkpoint, const json_object *directory,
                               const char *key, const char **label, saker_error *error) {
    const char *text = "";
    SK_TRY(sk_json_string(directory, key, &text, error));
    *label = sk_arena_copy(&checkpoint->arena, text, strlen(text));
    return *label ? SAKER_OK : sk_fail_memory(error);
}

static saker_status read_directory(sk_checkpoint *checkpoint, const json_object *directory,
                                   sk_bytes data, sk_checkpoint_parts parts, saker_error *error) {
    SK_TRY(read_label(checkpoint, directory, "source", &checkpoint->source, error));
    SK_TRY(read_label(checkpoint, directory, "variant", &checkpoint->variant, error));
    SK_TRY(read_entries(checkpoint, directory, "attachments", read_attachment, data, error));
    if (parts == SK_ATTACHMENTS_ONLY)
        return SAKER_OK;
    return read_entries(checkpoint, directory, "tensors", read_tensor, data, error);
}

static saker_status find_directory(const sk_mapping *file, sk_bytes *directory,
                                   saker_error *error) {
    sk_packed_header header;
    sk_packed_trailer trailer;
    if (file->size < sizeof header + sizeof trailer)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the file is cut off");
    memcpy(&header, file->data, sizeof header);
    if (header.version != SK_PACKED_VERSION)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "unknown format version %" PRIu32 NEWER,
                       header.version);
    size_t end = file->size - sizeof trailer;
    memcpy(&trailer, file->data + end, sizeof trailer);
    if (memcmp(trailer.magic, SK_PACKED_MAGIC, sizeof trailer.magic) != 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the file is cut off, or its end is damaged");
    size_t size = trailer.directory_size;
    if (size > end - sizeof header ||
        sk_hash(0, file->data + end - size, size) != trailer.directory_checksum)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "the directory is damaged: its checksum does not match");
    *directory = (sk_bytes){file->data + end - size, size};
    return SAKER_OK;
}

bool sk_is_packed_file(const sk_mapping *file) {
    size_t size = strlen(SK_PACKED_MAGIC);
    return file->size >= size && memcmp(file->data, SK_PACKED_MAGIC, size) == 0;
}

saker_status sk_read_packed(sk_checkpoint *checkpoint, const sk_mapping *file,
                            sk_checkpoint_parts parts, saker_error *error) {
    sk_bytes text;
    json_object *directory;
    SK_TRY(find_directory(file, &text, error));
    SK_TRY(sk_json_parse(text, "directory", &directory, error));
    checkpoint->weights_identity = sk_hash(file->identity, text.data, text.size);
    sk_bytes data = {file->data, (size_t)(text.data - file->data)};
    saker_status status = read_directory(checkpoint, directory, data, parts, error);
    json_object_put(directory);
    return status;
}
