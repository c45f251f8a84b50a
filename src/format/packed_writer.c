#include "format/packed_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/utf8.h"
#include "format/packed_layout.h"

/* The directory is printed here, not by json-c, so that its bytes do not vary with that library's
 * version. */
struct sk_packed_writer {
    sk_file_writer file;
    sk_buffer directory;   /* up to the last tensor */
    sk_buffer attachments; /* the members of that object */
    size_t tensor_count;
};

/* A path need not be UTF-8, so a stray byte becomes U+FFFD. */
static void append_string(sk_buffer *json, const char *text) {
    sk_buffer_append_text(json, "\"");
    for (size_t left = strlen(text), width; left > 0; text += width, left -= width) {
        width = SK_MIN(sk_utf8_width(*text), left);
        if (sk_utf8_valid_prefix(text, width) < width) {
            sk_buffer_append_text(json, "\\ufffd");
            width = 1;
        } else if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') {
            sk_buffer_printf(json, "\\u%04x", (unsigned)*text);
        } else {
            sk_buffer_append(json, text, width);
        }
    }
    sk_buffer_append_text(json, "\"");
}

/* Writes the data, and starts its member of the directory, leaving the braces open. */
static saker_status add_data(sk_packed_writer *writer, sk_buffer *json, bool first,
                             const char *name, sk_bytes data, saker_error *error) {
    static const char zeros[SK_PACKED_ALIGNMENT];
    sk_buffer_append_text(json, first ? "\n" : ",\n");
    append_string(json, name);
    sk_buffer_printf(json, ":{\"offset\":%" PRIu64 ",\"size\":%zu", writer->file.size, data.size);
    SK_TRY(sk_file_write(&writer->file, data.data, data.size, error));
    return sk_file_write(&writer->file, zeros, SK_ROUND_UP(data.size, sizeof zeros) - data.size,
                         error);
}

saker_status sk_packed_create(const char *path, const char *source, const char *variant,
                              sk_packed_writer **writer, saker_error *error) {
    *writer = NULL;
    sk_packed_writer *created = calloc(1, sizeof *created);
    if (!created)
        return sk_fail_memory(error);
    sk_buffer_append_text(&created->directory, "{\"source\":");
    append_string(&created->directory, source ? source : "");
    sk_buffer_append_text(&created->directory, ",\"variant\":");
    append_string(&created->directory, variant ? variant : "");
    sk_buffer_append_text(&created->directory, ",\"tensors\":{");

    sk_packed_header header = {.version = SK_PACKED_VERSION};
    memcpy(header.magic, SK_PACKED_MAGIC, sizeof header.magic);
    saker_status status = sk_file_create(path, &created->file, error);
    if (status == SAKER_OK)
        status = sk_file_write(&created->file, &header, sizeof header, error);
    if (status == SAKER_OK)
        *writer = created;
    else
        sk_packed_close(created);
    return status;
}

/* What is false is left out, so that a release from before a field reads files that do not use
 * it. */
static void append_encoding(sk_buffer *json, const sk_encoding *encoding) {
    sk_buffer_printf(json, ",\"encoding\":{\"bits\":%d,\"group\":%d,\"scale_type\":\"%s\"%s%s%s%s",
                     encoding->bits, encoding->group, sk_packed_type_name(encoding->scale_type),
                     encoding->has_bias ? ",\"bias\":true" : "",
                     encoding->has_column_scales ? ",\"column_scales\":true" : "",
                     encoding->rotated ? ",\"rotated\":true" : "",
                     encoding->has_codebook ? ",\"codebook\":true" : "");
    if (encoding->subgroup)
        sk_buffer_printf(json, ",\"subgroup\":%d", encoding->subgroup);
    sk_buffer_append_text(json, "}");
}

saker_status sk_packed_add_tensor(sk_packed_writer *writer, const sk_tensor *tensor,
                                  saker_error *error) {
    bool packed = tensor->type == SK_TYPE_PACKED;
    if (packed ? !sk_type_is_float(tensor->encoding.scale_type)
               : !sk_packed_type_name(tensor->type))
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "tensor %s has a type that a packed file cannot hold", tensor->name);
    sk_buffer *json = &writer->directory;
    SK_TRY(add_data(writer, json, writer->tensor_count++ == 0, tensor->name,
                    (sk_bytes){tensor->data, tensor->size}, error));
    sk_buffer_printf(json, ",\"type\":\"%s\",\"shape\":[", sk_packed_type_name(tensor->type));
    for (int axis = 0; axis < tensor->rank; axis++)
        sk_buffer_printf(json, "%s%zu", axis ? "," : "", tensor->shape[axis]);
    sk_buffer_append_text(json, "]");
    if (packed)
        append_encoding(json, &tensor->encoding);
    sk_buffer_append_text(json, "}");
    return sk_buffer_status(json, error);
}

saker_status sk_packed_add_attachment(sk_packed_writer *writer, const char *name, sk_bytes bytes,
                                      saker_error *error) {
    sk_buffer *json = &writer->attachments;
    SK_TRY(add_data(writer, json, json->size == 0, name, bytes, error));
    sk_buffer_printf(json, ",\"checksum\":\"%016" PRIx64 "\"}", sk_hash(0, bytes.data, bytes.size));
    return sk_buffer_status(json, error);
}

saker_status sk_packed_commit(sk_packed_writer *writer, saker_error *error) {
    sk_buffer *json = &writer->directory;
    sk_buffer_append_text(json, "},\"attachments\":{");
    sk_buffer_append(json, writer->attachments.data, writer->attachments.size);
    sk_buffer_append_text(json, "}}");
    sk_packed_trailer trailer = {.directory_size = json->size,
                                 .directory_checksum = sk_hash(0, json->data, json->size)};
    memcpy(trailer.magic, SK_PACKED_MAGIC, sizeof trailer.magic);
    sk_buffer_append(json, &trailer, sizeof trailer);
    SK_TRY(sk_buffer_status(json, error));
    SK_TRY(sk_file_write(&writer->file, json->data, json->size, error));
    return sk_file_commit(&writer->file, error);
}

void sk_packed_close(sk_packed_writer *writer) {
    if (!writer)
        return;
    sk_file_close(&writer->file);
    sk_buffer_free(&writer->directory);
    sk_buffer_free(&writer->attachments);
    free(writer);
}
