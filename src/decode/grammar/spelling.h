/* How one character of a set is written: in UTF-8, and inside a JSON string also by an escape.
 * Bytes are taken one at a time, and only if they still lead to a character of the set. */
#ifndef SK_DECODE_GRAMMAR_SPELLING_H
#define SK_DECODE_GRAMMAR_SPELLING_H

#include "decode/grammar/charset.h"

/* How far a character has come. All other values are parts of one. */
enum { SK_BETWEEN_CHARACTERS = 0, SK_MISSPELLED = 1 };

/* The progress after one more byte. */
uint32_t sk_spell(const sk_charset *set, bool in_json, uint32_t progress, uint8_t byte);

/* Adds to `bytes`, [4], all that sk_spell would take next, and perhaps a few more. */
void sk_spell_next_bytes(const sk_charset *set, bool in_json, uint32_t progress, uint64_t *bytes);

/* The kinds of which the set has every character, and that need no escape. */
sk_kinds sk_spell_plain_kinds(const sk_charset *set, bool in_json);

#endif
