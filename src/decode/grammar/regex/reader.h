/* Reading a pattern: the cursor, and the parts that stand for one character. */
#ifndef SK_DECODE_GRAMMAR_REGEX_READER_H
#define SK_DECODE_GRAMMAR_REGEX_READER_H

#include "decode/grammar/rules.h"

typedef struct sk_regex_reader {
    sk_builder *builder;
    sk_bytes pattern;
    size_t offset;
} sk_regex_reader;

/* The byte that lies `ahead` of the cursor; -1 at the end, or after a failure. */
int sk_regex_peek(const sk_regex_reader *reader, size_t ahead);

/* Moves past `text` if it comes next. */
bool sk_regex_skip(sk_regex_reader *reader, const char *text);

/* Each fails at the cursor. */
void sk_regex_malformed(sk_regex_reader *reader, const char *problem);
void sk_regex_unsupported(sk_regex_reader *reader, const char *construct);

/* Reads a character, an escape, a dot or a class in brackets. */
sk_rule sk_regex_read_set(sk_regex_reader *reader);

#endif
