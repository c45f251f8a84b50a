/* Regular expressions as tokenizers write them, for Oniguruma, run by PCRE2. */
#ifndef SK_TEXT_TOKENIZER_REGEX_H
#define SK_TEXT_TOKENIZER_REGEX_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/buffer.h"

/* Members of a character class: Unicode's Alphabetic, marks, decimal digits and connectors. */
#define SK_REGEX_WORD                                                                              \
    "\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{24b6}-\\x{24e9}\\x{1f130}-\\x{1f149}"                    \
    "\\x{1f150}-\\x{1f169}\\x{1f170}-\\x{1f189}"

/* The same in the regex crate, which Hugging Face uses for its fixed patterns. */
#define SK_REGEX_RUST_WORD SK_REGEX_WORD "\\x{200c}\\x{200d}"

/* Immutable once compiled. Starts as {0}. */
typedef struct sk_regex {
    pcre2_code *code;
    bool has_machine_code;
} sk_regex;

/* The pattern is UTF-8, with a NUL after it. A `verbatim` one matches just its own text. */
saker_status sk_regex_compile(sk_bytes pattern, bool verbatim, sk_regex *regex, saker_error *error);
void sk_regex_free(sk_regex *regex);

/* Appends the PCRE2 pattern of the same meaning, or names the construct that has none. */
saker_status sk_regex_translate(sk_bytes pattern, sk_buffer *translated, saker_error *error);

/* One thread's memory for matching. Starts as {0}. */
typedef struct sk_matcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack; /* made when a match outgrows PCRE2's own */
    size_t stack_size;
} sk_matcher;

void sk_matcher_free(sk_matcher *matcher);

/* The latest in a run of matches. Starts as {0}. */
typedef struct sk_match {
    size_t start, end;
    bool found;
} sk_match;

/* Moves `match` on to the next one in `text`, which is valid UTF-8. Once there is none, `found`
 * is false and both offsets are the text's size. */
saker_status sk_regex_next(const sk_regex *regex, sk_matcher *matcher, sk_bytes text,
                           sk_match *match, saker_error *error);

#endif
