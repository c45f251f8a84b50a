#include "cli/table/encoding.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { REPLACEMENT = 0xFFFD };

/* Bytes 0x80 to 0x9F. All others are their own code points. */
static const uint16_t windows_1252[32] = {
    0x20AC,      REPLACEMENT, 0x201A, 0x0192, 0x201E, 0x2026,      0x2020, 0x2021,
    0x02C6,      0x2030,      0x0160, 0x2039, 0x0152, REPLACEMENT, 0x017D, REPLACEMENT,
    REPLACEMENT, 0x2018,      0x2019, 0x201C, 0x201D, 0x2022,      0x2013, 0x2014,
    0x02DC,      0x2122,      0x0161, 0x203A, 0x0153, REPLACEMENT, 0x017E, 0x0178,
};

/* The size of the UTF-8 character at `at`, or 0 if there is none. */
static size_t read_utf8(const cli_text *text, size_t at, int32_t *point) {
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text->data + at,
                                             (utf8proc_ssize_t)(text->length - at), point);
    return size > 0 ? (size_t)size : 0;
}

static saker_status rewrite(cli_text *text, cli_encoding encoding, bool *damaged,
                            saker_error *error) {
    cli_text original = *text;
    *text = (cli_text){0};
    saker_status status = SAKER_OK;
    for (size_t at = 0; at < original.length && status == SAKER_OK;) {
        int32_t point = (unsigned char)original.data[at];
        size_t size = encoding == CLI_UNICODE ? read_utf8(&original, at, &point) : 0;
        if (encoding == CLI_UNICODE && !size)
            point = REPLACEMENT;
        else if (!size && point >= 0x80 && point < 0xA0)
            point = windows_1252[point - 0x80];
        *damaged |= point == REPLACEMENT;
        at += size ? size : 1;
        utf8proc_uint8_t bytes[4];
        size = (size_t)utf8proc_encode_char(point, bytes);
        status = cli_text_append(text, (const char *)bytes, size, "a row", error);
    }
    free(original.data);
    return status;
}

saker_status cli_make_utf8(cli_text *text, cli_encoding *encoding, bool *damaged,
                           saker_error *error) {
    size_t wide = 0, invalid = 0;
    for (size_t at = 0; at < text->length;) {
        int32_t point;
        size_t size = read_utf8(text, at, &point);
        wide += size > 1;
        invalid += size == 0;
        at += size ? size : 1;
    }
    if (*encoding == CLI_ASCII && wide + invalid > 0)
        *encoding = wide >= invalid ? CLI_UNICODE : CLI_WINDOWS_1252;
    *damaged = false;
    return invalid ? rewrite(text, *encoding, damaged, error) : SAKER_OK;
}
