/* Checking and stepping through UTF-8. */
#ifndef SK_BASE_UTF8_H
#define SK_BASE_UTF8_H

#include "base/buffer.h"

/* The length of the longest prefix that is whole, valid characters. */
size_t sk_utf8_valid_prefix(const char *text, size_t size);

/* Fails with the offset of the first bad byte. */
saker_status sk_utf8_check(const char *text, size_t size, saker_error *error);

/* The size of the character that `lead` starts, in valid text. */
static inline size_t sk_utf8_width(char lead) {
    unsigned char byte = (unsigned char)lead;
    return byte < 0xc0 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}

#endif
