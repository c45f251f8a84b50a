/* What only libFuzzer calls: half of its mutations become edits of JSON. */
#include <string.h>

#include "json_edits.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    sk_buffer edited = {0};
    bool fits = seed % 2 && fuzz_edit_json((sk_bytes){(const char *)data, size}, seed, &edited) &&
                edited.size <= room;
    if (fits)
        memcpy(data, edited.data, edited.size);
    size = fits ? edited.size : LLVMFuzzerMutate(data, size, room);
    sk_buffer_free(&edited);
    return size;
}
