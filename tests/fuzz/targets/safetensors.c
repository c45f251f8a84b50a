/* The input: a byte of flags, config.json, the index of files or nothing, then the header of a
 * safetensors file, which an index calls "a". Tensors that it gives no place get one, so that a
 * changed shape or type still reaches the model's code. */
#include <stdlib.h>
#include <string.h>

#include "models.h"

/* Every type has its bits first among the digits of its name. */
static size_t bytes_of(const json_object *entry) {
    const char *type = json_object_get_string(sk_json_get(entry, "dtype"));
    const char *digits = type ? strpbrk(type, "123456789") : NULL;
    return digits ? fuzz_element_count(entry) * (strtoul(digits, NULL, 10) % 128) / 8 : 0;
}

/* Returns the size of the data. */
static size_t place_tensors(json_object *header) {
    size_t size = 0;
    json_object_object_foreach(header, name, entry) {
        (void)name;
        if (!sk_json_get(entry, "dtype") || sk_json_get(entry, "data_offsets"))
            continue;
        json_object *offsets = json_object_new_array();
        json_object_array_add(offsets, json_object_new_uint64(size));
        size += bytes_of(entry);
        json_object_array_add(offsets, json_object_new_uint64(size));
        json_object_object_add(entry, "data_offsets", offsets);
    }
    return size;
}

static void assemble(sk_bytes text, uint32_t flags, sk_buffer *file) {
    json_object *header = NULL;
    size_t data_size = 0;
    if (fuzz_ok(sk_json_parse(text, "the header", &header, &fuzz_error))) {
        data_size = place_tensors(header);
        text.data = json_object_to_json_string_length(header, JSON_C_TO_STRING_PLAIN, &text.size);
    }
    sk_buffer_append(file, &(uint64_t){text.size}, sizeof(uint64_t));
    sk_buffer_append(file, text.data, text.size);
    fuzz_add_weights(file, data_size, flags);
    json_object_put(header);
}

void fuzz_safetensors(sk_bytes input) {
    uint32_t flags = fuzz_take_number(&input, 1);
    fuzz_write("model/config.json", fuzz_take_part(&input));
    sk_bytes index = fuzz_take_part(&input);
    if (index.size)
        fuzz_write("model/model.safetensors.index.json", index);
    sk_buffer file = {0};
    if (!(flags & FUZZ_VERBATIM))
        assemble(input, flags, &file);
    fuzz_write(index.size ? "model/a" : "model/model.safetensors",
               file.size ? (sk_bytes){file.data, file.size} : input);
    sk_buffer_free(&file);
    fuzz_use_model(fuzz_scratch("model").text, flags);
    fuzz_remove("model");
}
