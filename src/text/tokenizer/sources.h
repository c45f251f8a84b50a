/* The kinds of file that an image is made from. `name` starts the error message. */
#ifndef SK_TEXT_TOKENIZER_SOURCES_H
#define SK_TEXT_TOKENIZER_SOURCES_H

#include <string.h>

#include "text/tokenizer/image.h"

saker_status sk_image_from_json(sk_bytes json, const char *name, sk_buffer *image,
                                saker_error *error);
saker_status sk_image_from_gguf(sk_bytes file, const char *name, sk_buffer *image,
                                saker_error *error);

/* Reads two tokens with one space between them. */
static inline bool sk_merge_from_line(sk_bytes line, sk_merge_source *merge) {
    const char *space = memchr(line.data, ' ', line.size);
    if (!space)
        return false;
    size_t size = (size_t)(space - line.data);
    *merge =
        (sk_merge_source){.left = {line.data, size}, .right = {space + 1, line.size - size - 1}};
    return !memchr(merge->right.data, ' ', merge->right.size);
}

#endif
