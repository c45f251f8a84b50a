/* Regular expressions as JSON Schema has them (ECMA-262, by code points), turned into rules. */
#ifndef SK_DECODE_GRAMMAR_REGEX_REGEX_H
#define SK_DECODE_GRAMMAR_REGEX_REGEX_H

#include "decode/grammar/rules.h"

/* The texts in which the pattern, which is UTF-8, finds a match; as a rule made of characters. */
sk_rule sk_build_regex(sk_builder *builder, sk_bytes pattern);

/* The pattern of a JSON Schema format such as "date"; NULL for one that is only an annotation. */
const char *sk_format_pattern(const char *format);

#endif
