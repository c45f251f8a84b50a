/* The input: a byte of flags, config.json, the directory of a packed file, then a tokenizer's
 * image. The directory gets the attachments, and the sizes and places, that it lacks. All
 * checksums are made right. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "format/checkpoint.h"
#include "format/packed_layout.h"
#include "models.h"

static int number(const json_object *object, const char *key) {
    return json_object_get_int(sk_json_get(object, key));
}

static sk_type type_of(const json_object *object, const char *key) {
    const char *name = json_object_get_string(sk_json_get(object, key));
    for (sk_type type = 0; name && type < SK_TYPE_OTHER; type++)
        if (sk_packed_type_name(type) && strcmp(sk_packed_type_name(type), name) == 0)
            return type;
    return SK_TYPE_F32;
}

static size_t bytes_of(const json_object *entry) {
    if (type_of(entry, "type") != SK_TYPE_PACKED)
        return fuzz_element_count(entry) * sk_type_size(type_of(entry, "type"));
    const json_object *fields = sk_json_get(entry, "encoding");
    sk_encoding encoding = {
        .bits = number(fields, "bits"),
        .group = number(fields, "group"),
        .subgroup = number(fields, "subgroup"),
        .scale_type = type_of(fields, "scale_type"),
        .has_bias = number(fields, "bias"),
        .has_column_scales = number(fields, "column_scales"),
        .has_codebook = number(fields, "codebook"),
        .rotated = number(fields, "rotated"),
    };
    if (sk_layout_index(&encoding) < 0 || !sk_type_is_float(encoding.scale_type))
        return 0;
    return sk_packed_bytes(&encoding, fuzz_side(entry, 0), fuzz_side(entry, 1));
}

static void place(json_object *entry, size_t size, sk_buffer *file) {
    fuzz_add_weights(file, -file->size % SK_PACKED_ALIGNMENT, FUZZ_ZEROS);
    json_object_object_add(entry, "offset", json_object_new_uint64(file->size));
    json_object_object_add(entry, "size", json_object_new_uint64(size));
}

static void attach(json_object *all, const char *name, sk_bytes bytes, sk_buffer *file) {
    char checksum[17];
    snprintf(checksum, sizeof checksum, "%016" PRIx64, sk_hash(0, bytes.data, bytes.size));
    json_object *entry = json_object_new_object();
    json_object_object_add(entry, "checksum", json_object_new_string(checksum));
    json_object_object_add(all, name, entry);
    place(entry, bytes.size, file);
    sk_buffer_append(file, bytes.data, bytes.size);
}

static void add_tensors(json_object *tensors, uint32_t flags, sk_buffer *file) {
    json_object_object_foreach(tensors, name, entry) {
        (void)name;
        if (sk_json_get(entry, "type") && !sk_json_get(entry, "offset") &&
            file->size < FUZZ_MAX_WEIGHTS) {
            place(entry, bytes_of(entry), file);
            fuzz_add_weights(file, bytes_of(entry), flags);
        }
    }
}

static void assemble(sk_bytes input, uint32_t flags, sk_buffer *file) {
    sk_packed_header header = {.version = SK_PACKED_VERSION};
    memcpy(header.magic, SK_PACKED_MAGIC, sizeof header.magic);
    sk_buffer_append(file, &header, sizeof header);
    sk_bytes config = fuzz_take_part(&input), text = fuzz_take_part(&input);
    json_object *directory = NULL;
    if (fuzz_ok(sk_json_parse(text, "the directory", &directory, &fuzz_error))) {
        json_object *attachments = sk_json_get(directory, "attachments");
        json_object *tensors = sk_json_get(directory, "tensors");
        if (json_object_is_type(attachments, json_type_object)) {
            attach(attachments, "config.json", config, file);
            attach(attachments, SK_TOKENIZER_IMAGE, input, file);
        }
        if (json_object_is_type(tensors, json_type_object))
            add_tensors(tensors, flags, file);
        text.data =
            json_object_to_json_string_length(directory, JSON_C_TO_STRING_PLAIN, &text.size);
    }
    sk_packed_trailer trailer = {.directory_size = text.size};
    memcpy(trailer.magic, SK_PACKED_MAGIC, sizeof trailer.magic);
    sk_buffer_append(file, text.data, text.size);
    sk_buffer_append(file, &trailer, sizeof trailer);
    json_object_put(directory);
}

static void seal(sk_buffer *file) {
    sk_packed_trailer trailer;
    if (file->size < sizeof trailer)
        return;
    size_t end = file->size - sizeof trailer;
    memcpy(&trailer, file->data + end, sizeof trailer);
    size_t size = SK_MIN(trailer.directory_size, end);
    trailer.directory_checksum = sk_hash(0, file->data + end - size, size);
    memcpy(file->data + end, &trailer, sizeof trailer);
}

void fuzz_packed(sk_bytes input) {
    uint32_t flags = fuzz_take_number(&input, 1);
    sk_buffer file = {0};
    if (flags & FUZZ_VERBATIM)
        sk_buffer_append(&file, input.data, input.size);
    else
        assemble(input, flags, &file);
    seal(&file);
    fuzz_use_model(fuzz_write("model.saker", (sk_bytes){file.data, file.size}).text, flags);
    sk_buffer_free(&file);
}
