#include "decode/grammar/spelling.h"

#include <string.h>

#include "base/bits.h"
#include "base/number.h"

typedef enum phase {
    UTF8_2 = 1, /* in a character of two bytes; the next two follow in order */
    UTF8_3,
    UTF8_4,
    UTF8_ANY, /* in a character that is in the set however it goes on */
    BACKSLASH,
    HEX,           /* in the digits of \uXXXX */
    LOW_SURROGATE, /* in the second \uXXXX of a pair */
} phase;

/* A progress, unpacked. */
typedef struct partial {
    phase phase;
    uint32_t left;   /* bytes still to come */
    uint32_t lowest; /* the character, if all its missing bits were zero */
} partial;

/* What a JSON string cannot hold as it is: control characters, the quote and the backslash. */
static const uint64_t needs_escape[2] = {0xffffffffu | (uint64_t)1 << '"',
                                         (uint64_t)1 << ('\\' - 64)};

static uint32_t pack(partial part) {
    return part.left ? (uint32_t)part.phase << 28 | part.left << 24 | part.lowest
                     : SK_BETWEEN_CHARACTERS;
}

static partial unpack(uint32_t progress) {
    return (partial){(phase)(progress >> 28), progress >> 24 & 0xf, progress & 0xffffff};
}

static uint32_t check_utf8(const sk_charset *set, partial part) {
    static const uint32_t first_of_width[] = {
        [UTF8_2] = 0x80, [UTF8_3] = 0x800, [UTF8_4] = 0x10000};
    uint32_t first = first_of_width[part.phase];
    uint32_t highest = part.lowest + (1u << 6 * part.left) - 1;
    /* Forgetting which character it is lets many prefixes share a state. */
    if (part.lowest >= first && sk_charset_has_all(set, part.lowest, highest))
        return pack((partial){UTF8_ANY, part.left, 0});
    return sk_charset_has_any(set, SK_MAX(part.lowest, first), highest) ? pack(part)
                                                                        : SK_MISSPELLED;
}

/* Sets of printable ASCII get no optional escapes: a date reads better without them. */
static bool has_escapes(const sk_charset *set) {
    return set->is_broad || sk_bit_get(set->ascii, '"') || sk_bit_get(set->ascii, '\\');
}

static uint32_t spell_first(const sk_charset *set, bool in_json, uint8_t byte) {
    if (in_json && byte == '\\')
        return has_escapes(set) ? pack((partial){BACKSLASH, 1, 0}) : SK_MISSPELLED;
    if (byte < 0x80)
        return sk_bit_get(set->ascii, byte) && !(in_json && sk_bit_get(needs_escape, byte))
                   ? SK_BETWEEN_CHARACTERS
                   : SK_MISSPELLED;
    if (byte < 0xc2 || byte > 0xf4)
        return SK_MISSPELLED;
    uint32_t left = byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
    return check_utf8(
        set, (partial){(phase)(UTF8_2 + left - 1), left, (byte & 0x3fu >> left) << 6 * left});
}

static uint32_t spell_continuation(const sk_charset *set, partial part, uint8_t byte) {
    if ((byte & 0xc0) != 0x80)
        return SK_MISSPELLED;
    part.left--;
    if (part.phase == UTF8_ANY)
        return pack(part);
    part.lowest += (byte & 0x3fu) << 6 * part.left;
    return check_utf8(set, part);
}

static uint32_t spell_escape(const sk_charset *set, uint8_t byte) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (byte == 'u')
        return set->is_broad ? pack((partial){HEX, 4, 0}) : SK_MISSPELLED;
    const char *letter = memchr(letters, byte, sizeof letters - 1);
    return letter && sk_bit_get(set->ascii, (size_t)meanings[letter - letters])
               ? SK_BETWEEN_CHARACTERS
               : SK_MISSPELLED;
}

static uint32_t first_of_pair(uint32_t high_surrogate) {
    return 0x10000 + ((high_surrogate - 0xd800) << 10);
}

static uint32_t spell_hex(const sk_charset *set, partial part, uint8_t byte) {
    int digit = sk_hex_value(byte);
    if (digit < 0)
        return SK_MISSPELLED;
    part.left--;
    part.lowest += (uint32_t)digit << 4 * part.left;
    uint32_t highest = part.lowest + (1u << 4 * part.left) - 1;
    if (sk_charset_has_any(set, part.lowest, highest))
        return pack(part);
    uint32_t low = SK_MAX(part.lowest, 0xd800), high = SK_MIN(highest, 0xdbff);
    if (low > high || !sk_charset_has_any(set, first_of_pair(low), first_of_pair(high) + 0x3ff))
        return SK_MISSPELLED;
    return pack(part.left ? part : (partial){LOW_SURROGATE, 6, first_of_pair(low)});
}

static uint32_t spell_low_surrogate(const sk_charset *set, partial part, uint8_t byte) {
    int digit = sk_hex_value(byte);
    switch (--part.left) {
    case 5: return byte == '\\' ? pack(part) : SK_MISSPELLED;
    case 4: return byte == 'u' ? pack(part) : SK_MISSPELLED;
    case 3: return digit == 0xd ? pack(part) : SK_MISSPELLED;
    case 2: digit -= 0xc; break;
    default: break;
    }
    if (digit < 0)
        return SK_MISSPELLED;
    part.lowest += (uint32_t)digit << 4 * part.left;
    return sk_charset_has_any(set, part.lowest, part.lowest + (1u << 4 * part.left) - 1)
               ? pack(part)
               : SK_MISSPELLED;
}

uint32_t sk_spell(const sk_charset *set, bool in_json, uint32_t progress, uint8_t byte) {
    if (progress == SK_BETWEEN_CHARACTERS)
        return spell_first(set, in_json, byte);
    partial part = unpack(progress);
    switch (part.phase) {
    case BACKSLASH: return spell_escape(set, byte);
    case HEX: return spell_hex(set, part, byte);
    case LOW_SURROGATE: return spell_low_surrogate(set, part, byte);
    default: return spell_continuation(set, part, byte);
    }
}

void sk_spell_next_bytes(const sk_charset *set, bool in_json, uint32_t progress, uint64_t *bytes) {
    if (progress == SK_BETWEEN_CHARACTERS) {
        for (size_t i = 0; i < 2; i++)
            bytes[i] |= set->ascii[i] & ~(in_json ? needs_escape[i] : 0);
        if (in_json && has_escapes(set))
            sk_bit_set(bytes, '\\');
        bytes[3] |= set->has_wide ? UINT64_MAX : 0;
    } else if (unpack(progress).phase <= UTF8_ANY) {
        bytes[2] = UINT64_MAX;
    } else {
        bytes[0] |= UINT64_MAX << ' ';
        bytes[1] = UINT64_MAX;
    }
}

sk_kinds sk_spell_plain_kinds(const sk_charset *set, bool in_json) {
    sk_kinds kinds = set->kinds;
    if (in_json) {
        kinds.bits[0] &= ~(needs_escape[0] >> SK_KIND_FIRST_ASCII << SK_KIND_FIRST_ASCII);
        kinds.bits[1] &= ~needs_escape[1];
    }
    return kinds;
}
