#include "base/utf8.h"

#include <utf8proc.h>

size_t sk_utf8_valid_prefix(const char *text, size_t size) {
    const uint8_t *bytes = (const uint8_t *)text;
    size_t done = 0;
    while (done < size) {
        int32_t code_point;
        utf8proc_ssize_t left = (utf8proc_ssize_t)(size - done);
        utf8proc_ssize_t width =
            bytes[done] < 0x80 ? 1 : utf8proc_iterate(bytes + done, left, &code_point);
        if (width <= 0)
            break;
        done += (size_t)width;
    }
    return done;
}

saker_status sk_utf8_check(const char *text, size_t size, saker_error *error) {
    size_t valid = sk_utf8_valid_prefix(text, size);
    if (valid < size)
        return sk_fail(error, SAKER_ERROR_FORMAT, "the text is not UTF-8 at byte %zu", valid);
    return SAKER_OK;
}
