/* The input: a byte of flags, the size of the weights in three, then a GGUF file without them. A
 * second magic starts the second part of a split model. */
#include <string.h>

#include "models.h"

#define MAGIC "GGUF\3\0\0\0"

static fuzz_path write_part(const char *name, sk_bytes start, size_t weights, uint32_t flags) {
    sk_buffer file = {0};
    sk_buffer_append(&file, start.data, start.size);
    fuzz_add_weights(&file, flags & FUZZ_VERBATIM ? 0 : weights, flags);
    fuzz_path path = fuzz_write(name, (sk_bytes){file.data, file.size});
    sk_buffer_free(&file);
    return path;
}

void fuzz_gguf(sk_bytes input) {
    uint32_t flags = fuzz_take_number(&input, 1), weights = fuzz_take_number(&input, 3);
    const char *second =
        input.size ? memmem(input.data + 1, input.size - 1, MAGIC, sizeof MAGIC - 1) : NULL;
    size_t size = second ? (size_t)(second - input.data) : input.size;
    if (second)
        write_part("model/m-00002-of-00002.gguf", (sk_bytes){second, input.size - size}, weights,
                   flags);
    fuzz_path first =
        write_part("model/m-00001-of-00002.gguf", (sk_bytes){input.data, size}, weights, flags);
    fuzz_use_model(first.text, flags);
    fuzz_remove("model");
}
