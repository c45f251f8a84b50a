#include "format/packed_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file_writer.h"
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
    uint64_t offset; /* of what is added next; below the file's size while that is passed over */
    uint64_t tensors_end; /* of the last whole one */
    bool broken;          /* a write has failed */

    sk_partial_header partial; /* of a resumable file, as it is on the disk */
    double synced_at;
};

/* The most work that a kill loses, besides the tensor in hand. */
static const double seconds_between_syncs = 5;

static const sk_packed_header finished_header = {SK_PACKED_MAGIC, .version = SK_PACKED_VERSION};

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
    sk_buffer_printf(json, ":{\"offset\":%" PRIu64 ",\"size\":%zu", writer->offset, data.size);
    size_t padded = SK_ROUND_UP(data.size, sizeof zeros);
    bool present = sk_packed_has_next(writer, padded);
    writer->offset += padded;
    if (present)
        return SAKER_OK;
    if (writer->offset - padded != writer->file.size)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s is damaged, and is now removed; try again",
                       writer->file.temporary_path);
    writer->broken = true;
    SK_TRY(sk_file_write(&writer->file, data.data, data.size, error));
    SK_TRY(sk_file_write(&writer->file, zeros, padded - data.size, error));
    writer->broken = false;
    return SAKER_OK;
}

static sk_packed_writer *allocate(const char *source, const char *variant) {
    sk_packed_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    sk_buffer_append_text(&writer->directory, "{\"source\":");
    append_string(&writer->directory, source ? source : "");
    sk_buffer_append_text(&writer->directory, ",\"variant\":");
    append_string(&writer->directory, variant ? variant : "");
    sk_buffer_append_text(&writer->directory, ",\"tensors\":{");
    writer->offset = sizeof(sk_packed_header);
    return writer;
}

static saker_status hand_over(saker_status status, sk_packed_writer **writer) {
    if (status != SAKER_OK) {
        sk_packed_close(*writer);
        *writer = NULL;
    }
    return status;
}

saker_status sk_packed_create(const char *path, const char *source, const char *variant,
                              sk_packed_writer **writer, saker_error *error) {
    if (!(*writer = allocate(source, variant)))
        return sk_fail_memory(error);
    saker_status status = sk_file_create(path, &(*writer)->file, error);
    if (status == SAKER_OK)
        status = sk_file_write(&(*writer)->file, &finished_header, sizeof finished_header, error);
    return hand_over(status, writer);
}

/* Only once all that it vouches for is on the disk. */
static saker_status replace_header(sk_packed_writer *writer, const void *header,
                                   saker_error *error) {
    writer->broken = true;
    SK_TRY(sk_file_sync(&writer->file, error));
    if (pwrite(writer->file.descriptor, header, sizeof(sk_packed_header), 0) !=
        sizeof(sk_packed_header))
        return sk_fail_file(error, writer->file.path, "write");
    writer->broken = false;
    writer->synced_at = sk_seconds();
    return SAKER_OK;
}

static saker_status record_progress(sk_packed_writer *writer, saker_error *error) {
    sk_partial_header header = writer->partial;
    header.size = SK_MAX(header.size, writer->tensors_end);
    SK_TRY(replace_header(writer, &header, error));
    writer->partial = header;
    return SAKER_OK;
}

/* A file of that name that is not ours is never overwritten. */
static saker_status take_up(sk_packed_writer *writer, uint64_t key, saker_error *error) {
    sk_file_writer *file = &writer->file;
    sk_partial_header found = {0};
    off_t size = lseek(file->descriptor, 0, SEEK_END);
    if (size < 0 || pread(file->descriptor, &found, sizeof found, 0) < 0) {
        file->kept = true;
        return sk_fail_file(error, file->temporary_path, "read");
    }
    bool is_partial = memcmp(found.magic, SK_PARTIAL_MAGIC, sizeof found.magic) == 0;
    if (size && !is_partial && memcmp(found.magic, SK_PACKED_MAGIC, sizeof found.magic) != 0) {
        file->kept = true;
        return sk_fail(error, SAKER_ERROR_IO, "%s is in the way; move it, or choose another name",
                       file->temporary_path);
    }
    writer->partial =
        (sk_partial_header){SK_PARTIAL_MAGIC, SK_PACKED_VERSION, key, .size = sizeof found};
    if (is_partial && found.version == SK_PACKED_VERSION && found.key == key &&
        found.size >= sizeof found && found.size <= (uint64_t)size)
        writer->partial.size = found.size;
    SK_TRY(record_progress(writer, error));
    return sk_file_cut(file, writer->partial.size, error);
}

saker_status sk_packed_resume(const char *path, uint64_t key, sk_packed_writer **writer,
                              saker_error *error) {
    if (!(*writer = allocate("", "")))
        return sk_fail_memory(error);
    saker_status status = sk_file_create_resumable(path, &(*writer)->file, error);
    return hand_over(status == SAKER_OK ? take_up(*writer, key, error) : status, writer);
}

bool sk_packed_has_next(const sk_packed_writer *writer, size_t size) {
    return writer->offset + size <= writer->file.size;
}

saker_status sk_packed_read_next(const sk_packed_writer *writer, void *data, size_t size,
                                 saker_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(writer->file.descriptor, (char *)data + done,
                              SK_MIN(size - done, (size_t)1 << 30), (off_t)(writer->offset + done));
        if (count <= 0)
            return sk_fail_file(error, writer->file.temporary_path, "read");
        done += (size_t)count;
    }
    return SAKER_OK;
}

bool sk_packed_set_aside(sk_packed_writer *writer) {
    if (!writer->broken)
        record_progress(writer, NULL); /* if that fails, the last record holds */
    return writer->file.kept = writer->partial.size > sizeof writer->partial;
}

saker_status sk_packed_expect(const sk_packed_writer *writer, uint64_t bytes, saker_error *error) {
    uint64_t rest = bytes / 1000 + (1 << 20); /* for the directory and the attachments, mostly */
    return sk_file_require_room(&writer->file, bytes + rest, error);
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
    writer->tensors_end = writer->offset;
    if (writer->file.resumable && sk_seconds() > writer->synced_at + seconds_between_syncs)
        SK_TRY(record_progress(writer, error));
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
    writer->broken = true;
    SK_TRY(sk_file_write(&writer->file, json->data, json->size, error));
    if (writer->file.resumable)
        SK_TRY(replace_header(writer, &finished_header, error));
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
