/* Finding any of many phrases in a text that grows, whatever its letter case: an Aho-Corasick
 * automaton over case-folded UTF-8. Immutable: the caller keeps the state. */
#ifndef SK_DECODE_PHRASES_H
#define SK_DECODE_PHRASES_H

#include "base/buffer.h"

typedef struct sk_phrases sk_phrases;

/* Checks the strings, and does not need them afterwards. */
saker_status sk_phrases_create(const char *const *strings, size_t count, sk_phrases **phrases,
                               saker_error *error);
void sk_phrases_free(sk_phrases *phrases);

/* Starts as {0}. A plain value, so a copy is a snapshot. Offsets count bytes of folded text. */
typedef struct sk_phrase_scan {
    uint32_t node;
    size_t offset; /* how much was read */
    size_t start; /* where the phrase that was found begins; else the earliest that one still may */
} sk_phrase_scan;

/* Reads on through whole, valid characters. Returns true, and stops, where a phrase ends; of
 * several that end there, the longest counts. */
bool sk_phrases_scan(const sk_phrases *phrases, sk_bytes text, sk_phrase_scan *scan);

#endif
