#include "text/tokenizer/image.h"

#include "base/hash.h"
#include "text/tokenizer/text_span.h"

static bool rises_to(const uint32_t *starts, uint32_t count, uint32_t end) {
    for (uint32_t i = 0; i < count; i++)
        if (starts[i] > starts[i + 1])
            return false;
    return starts[count] == end;
}

saker_status sk_image_open(sk_bytes bytes, sk_image *image, saker_error *error) {
    sk_image_header *header = &image->header;
    if (bytes.size < sizeof *header ||
        memcmp(bytes.data, SK_IMAGE_MAGIC, sizeof header->magic) != 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "not a stored tokenizer");
    if ((uintptr_t)bytes.data % 8)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the stored tokenizer is not 8-byte aligned");
    memcpy(header, bytes.data, sizeof *header);
    if (header->version != SK_IMAGE_VERSION)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "the stored tokenizer has version %u, and this Saker reads version %d",
                       header->version, SK_IMAGE_VERSION);

    uint64_t count = header->token_count;
    uint64_t size = sizeof *header + (2 * (count + 1) + header->slot_count) * sizeof(uint32_t) +
                    (uint64_t)header->merge_count * sizeof(sk_merge) + count +
                    header->spellings_size + header->pipeline_size;
    if (size != bytes.size || count > SK_IMAGE_MAX_TOKENS || !header->slot_count ||
        (header->slot_count & (header->slot_count - 1)))
        return sk_fail(error, SAKER_ERROR_FORMAT, "the stored tokenizer is cut off or damaged");

    image->spelling_starts = (const uint32_t *)(bytes.data + sizeof *header);
    image->merge_starts = image->spelling_starts + count + 1;
    image->slots = image->merge_starts + count + 1;
    image->merges = (const sk_merge *)(image->slots + header->slot_count);
    image->flags = (const uint8_t *)(image->merges + header->merge_count);
    image->spellings = (const char *)(image->flags + count);
    image->pipeline = image->spellings + header->spellings_size;
    if (!rises_to(image->spelling_starts, header->token_count, header->spellings_size) ||
        !rises_to(image->merge_starts, header->token_count, header->merge_count))
        return sk_fail(error, SAKER_ERROR_FORMAT, "the stored tokenizer's offsets are damaged");
    return SAKER_OK;
}

saker_token sk_image_find(const sk_image *image, sk_bytes spelling, unsigned flags) {
    uint64_t hash = sk_hash(0, spelling.data, spelling.size);
    for (unsigned probe = 0; probe < SK_IMAGE_MAX_PROBES; probe++) {
        uint32_t slot = image->slots[(hash + probe) & (image->header.slot_count - 1)];
        if (slot >= image->header.token_count)
            break;
        saker_token token = (saker_token)slot;
        if (sk_same_text(sk_image_spelling(image, token), spelling))
            return sk_image_has(image, token, flags) ? token : -1;
    }
    return -1;
}

const sk_merge *sk_image_merge(const sk_image *image, saker_token left, saker_token right) {
    const sk_merge *merge = image->merges + image->merge_starts[left];
    uint32_t count = image->merge_starts[left + 1] - image->merge_starts[left];
    if (!count)
        return NULL;
    for (; count > 1; count -= count / 2)
        merge += merge[count / 2].right <= (uint32_t)right ? count / 2 : 0;
    bool found = merge->right == (uint32_t)right && merge->result < image->header.token_count;
    return found ? merge : NULL;
}
