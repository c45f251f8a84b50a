/* GPT-2's alphabet, in which each byte is spelled as one visible character. Bytes that are visible
 * in Latin-1 stand for themselves; the others take the characters from U+0100 on, in order. */
#ifndef SK_TEXT_TOKENIZER_BYTE_LEVEL_H
#define SK_TEXT_TOKENIZER_BYTE_LEVEL_H

#include <stdint.h>

enum { SK_BYTE_ALPHABET_END = 0x144 };

static inline int32_t sk_byte_to_character(uint8_t byte) {
    if (byte <= 0x20)
        return 0x100 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121 + byte - 0x7f;
    return byte == 0xad ? 0x143 : byte;
}

/* Returns -1 for a character outside the alphabet. */
static inline int sk_character_to_byte(int32_t character) {
    int byte = character < 0x100   ? character
               : character < 0x121 ? character - 0x100
               : character < 0x143 ? character - 0x121 + 0x7f
                                   : 0xad;
    return sk_byte_to_character((uint8_t)byte) == character ? byte : -1;
}

#endif
