/* Sets of Unicode characters. */
#ifndef SK_DECODE_GRAMMAR_CHARSET_H
#define SK_DECODE_GRAMMAR_CHARSET_H

#include "decode/grammar/builder.h"
#include "text/tokenizer/token_index.h"

/* A set being made, of ranges in any order. Starts as {0}; free `items`. A failed allocation sets
 * `failed`. */
typedef struct sk_ranges {
    sk_range *items;
    size_t count, capacity;
    bool failed;
} sk_ranges;

void sk_ranges_add(sk_ranges *ranges, uint32_t low, uint32_t high);
void sk_ranges_add_all(sk_ranges *ranges, const sk_range *items, size_t count);
void sk_ranges_invert(sk_ranges *ranges);

/* Sorts and joins the ranges, and leaves out the surrogates, which are no characters. */
void sk_ranges_tidy(sk_ranges *ranges);

/* A finished set, with what matching asks of it most. */
typedef struct sk_charset {
    const sk_range *ranges; /* [count], tidy */
    size_t count;
    uint64_t ascii[2];
    sk_kinds kinds; /* those of which it has every character */
    bool has_wide;  /* some character is beyond ASCII */
    bool is_broad;  /* some character is not printable ASCII */
} sk_charset;

/* Borrows the ranges, which are tidy. */
sk_charset sk_charset_of(const sk_range *ranges, size_t count);

bool sk_charset_has_any(const sk_charset *set, uint32_t low, uint32_t high);
bool sk_charset_has_all(const sk_charset *set, uint32_t low, uint32_t high);

#endif
